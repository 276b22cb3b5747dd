project('zlib', 'c', version: '1.3.2', license: 'Zlib')
settings = subproject('tenon-settings').get_variable('for_speed')

if host_machine.system() != 'windows'
  add_project_arguments('-DHAVE_UNISTD_H', '-DHAVE_HIDDEN', language: 'c')
endif

sources = []
foreach name : '''
  adler32 compress crc32 deflate gzclose gzlib gzread gzwrite inffast inflate inftrees trees uncompr
  zutil
'''.split()
  sources += name + '.c'
endforeach

headers = include_directories('.', is_system: true)
lib = static_library('z', sources, include_directories: headers, kwargs: settings)
meson.override_dependency('zlib', declare_dependency(link_with: lib, include_directories: headers))
