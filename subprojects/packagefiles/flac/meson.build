project('flac', 'c', version: '1.5.0', license: 'BSD-3-Clause')
settings = subproject('tenon-settings').get_variable('for_size')

# libFLAC in portable C, without threads or Ogg, which libsndfile does not use.
static = '-DFLAC__NO_DLL'
add_project_arguments(static, '-DHAVE_CONFIG_H', language: 'c')
config = configuration_data({'CPU_IS_BIG_ENDIAN': 0, 'FLAC__HAS_OGG': 0, 'WORDS_BIGENDIAN': 0})
config.set_quoted('PACKAGE_VERSION', meson.project_version())
foreach name : '''
  ENABLE_64_BIT_WORDS FLAC__NO_ASM HAVE_BSWAP16 HAVE_BSWAP32 HAVE_FSEEKO HAVE_INTTYPES_H HAVE_LROUND
  HAVE_STDINT_H
'''.split()
  config.set(name, 1)
endforeach
configure_file(output: 'config.h', configuration: config)

sources = host_machine.system() == 'windows' ? ['src/share/win_utf8_io/win_utf8_io.c'] : []
foreach name : '''
  bitmath bitreader bitwriter cpu crc fixed float format lpc md5 memory metadata_object
  stream_decoder stream_encoder stream_encoder_framing window
'''.split()
  sources += f'src/libFLAC/@name@.c'
endforeach

headers = include_directories('include', is_system: true)
math = meson.get_compiler('c').find_library('m', required: false)
lib = static_library(
  'FLAC',
  sources,
  include_directories: [headers, include_directories('.', 'src/libFLAC/include')],
  dependencies: math,
  kwargs: settings,
)
meson.override_dependency(
  'flac',
  declare_dependency(link_with: lib, include_directories: headers, compile_args: static),
)
