project('fmt', 'cpp', version: '9.1.0', license: 'MIT')
settings = subproject('tenon-settings').get_variable('for_speed')

headers = include_directories('include', is_system: true)
lib = static_library('fmt', 'src/format.cc', include_directories: headers, kwargs: settings)
meson.override_dependency('fmt', declare_dependency(link_with: lib, include_directories: headers))
