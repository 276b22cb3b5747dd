project('cmocka', 'c', version: '1.1.7', license: 'Apache-2.0')
settings = subproject('tenon-settings').get_variable('for_size')

present = ['GCC_THREAD_LOCAL_STORAGE', 'INTTYPES_H', 'SIGNAL_H', 'STRINGS_H']
if host_machine.system() != 'windows'
  present += ['CLOCK_REALTIME', 'SIGLONGJMP', 'STRSIGNAL', 'STRUCT_TIMESPEC']
endif
foreach name : present
  add_project_arguments('-DHAVE_' + name, language: 'c')
endforeach

headers = include_directories('include', is_system: true)
lib = static_library('cmocka', 'src/cmocka.c', include_directories: headers, kwargs: settings)
meson.override_dependency(
  'cmocka',
  declare_dependency(link_with: lib, include_directories: headers),
)
