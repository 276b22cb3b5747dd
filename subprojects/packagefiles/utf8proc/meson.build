project('utf8proc', 'c', version: '2.8.0', license: 'MIT AND Unicode-DFS-2015')
settings = subproject('tenon-settings').get_variable('for_speed')

static = '-DUTF8PROC_STATIC'
add_project_arguments(static, language: 'c')

headers = include_directories('.', is_system: true)
lib = static_library('utf8proc', 'utf8proc.c', kwargs: settings)
meson.override_dependency(
  'libutf8proc',
  declare_dependency(link_with: lib, include_directories: headers, compile_args: static),
)
