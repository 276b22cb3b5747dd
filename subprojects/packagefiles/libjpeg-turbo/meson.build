project('libjpeg-turbo', 'c', version: '2.1.5', license: 'IJG AND BSD-3-Clause AND Zlib')
settings = subproject('tenon-settings').get_variable('for_speed')

# Only the decoder, in portable C. Its assembly for x86 needs NASM, and gives the same pixels.
config = {
  'BITS_IN_JSAMPLE': 8,
  'BUILD': 'tenon',
  'CMAKE_PROJECT_NAME': meson.project_name(),
  'D_ARITH_CODING_SUPPORTED': true,
  'HAVE_BUILTIN_CTZL': host_machine.system() != 'windows',
  'INLINE': 'inline __attribute__((always_inline))',
  'JPEG_LIB_VERSION': 62,
  'LIBJPEG_TURBO_VERSION_NUMBER': 2001005,
  'MEM_SRCDST_SUPPORTED': true,
  'SIZE_T': 8,
  'THREAD_LOCAL': '__thread',
  'VERSION': meson.project_version(),
  'COPYRIGHT_YEAR': '1991-2023',
}
foreach name : ['jconfig.h', 'jconfigint.h', 'jversion.h']
  configure_file(input: name + '.in', output: name, configuration: config, format: 'cmake@')
endforeach

sources = []
foreach name : '''
  jaricom jcomapi jdapimin jdapistd jdarith jdatasrc jdcoefct jdcolor jddctmgr jdhuff jdinput
  jdmainct jdmarker jdmaster jdmerge jdphuff jdpostct jdsample jerror jidctflt jidctfst jidctint
  jidctred jmemmgr jmemnobs jquant1 jquant2 jsimd_none jutils
'''.split()
  sources += f'@name@.c'
endforeach

headers = include_directories('.', is_system: true)
lib = static_library('jpeg', sources, include_directories: headers, kwargs: settings)
meson.override_dependency(
  'libjpeg',
  declare_dependency(link_with: lib, include_directories: headers),
)
