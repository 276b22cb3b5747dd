project('mpg123', 'c', version: '1.32.10', license: 'LGPL-2.1-only')
settings = subproject('tenon-settings').get_variable('for_size')

# libmpg123's portable decoder. Its functions keep their plain names, since off_t has 64 bits.
plain_names = '-DMPG123_NO_LARGENAME='
add_project_arguments(plain_names, '-DOPT_GENERIC', '-DREAL_IS_FLOAT', language: 'c')
config = configuration_data({'INDEX_SIZE': 1000, 'SIZEOF_OFF_T': 8})
foreach name : '''
  ACCURATE_ROUNDING FRAME_INDEX GAPLESS HAVE_DIRENT_H HAVE_INTTYPES_H HAVE_STRERROR HAVE_STRINGS_H
  HAVE_SYS_STAT_H HAVE_SYS_TYPES_H HAVE_UNISTD_H IEEE_FLOAT NO_CATCHSIGNAL USE_NEW_HUFFTABLE
'''.split()
  config.set(name, 1)
endforeach
configure_file(output: 'config.h', configuration: config)

sources = ['src/compat/compat.c', 'src/compat/compat_str.c']
foreach name : '''
  dct64 equalizer format frame icy icy2utf8 id3 index layer1 layer2 layer3 lfs_wrap libmpg123 ntom
  optimize parse readers stringbuf synth synth_8bit synth_real synth_s32 tabinit
'''.split()
  sources += f'src/libmpg123/@name@.c'
endforeach

headers = include_directories('src/include', is_system: true)
math = meson.get_compiler('c').find_library('m', required: false)
lib = static_library(
  'mpg123',
  sources,
  include_directories: [headers, include_directories('.')],
  dependencies: math,
  kwargs: settings,
)
meson.override_dependency(
  'libmpg123',
  declare_dependency(link_with: lib, include_directories: headers, compile_args: plain_names),
)
