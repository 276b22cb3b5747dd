project('dlpack', version: '1.0', license: 'Apache-2.0')

headers = include_directories('include', is_system: true)
meson.override_dependency('dlpack', declare_dependency(include_directories: headers))
