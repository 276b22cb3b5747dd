project('ogg', 'c', version: '1.3.5', license: 'BSD-3-Clause')
settings = subproject('tenon-settings').get_variable('for_speed')

subdir('include/ogg')

sources = ['src/bitwise.c', 'src/framing.c']
headers = include_directories('include', is_system: true)
lib = static_library('ogg', sources, include_directories: headers, kwargs: settings)
meson.override_dependency(
  'ogg',
  declare_dependency(link_with: lib, include_directories: headers),
)
