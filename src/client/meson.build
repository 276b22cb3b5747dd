# What the command and the task libraries share, as clients of the public API.
client_includes = include_directories('..')
client = declare_dependency(
  link_with: static_library(
    'client',
    ['api.cpp', 'barrier.cpp', 'blueprint.cpp', 'json.cpp', 'staging.cpp', 'tensors.cpp', 'text.cpp'],
    include_directories: client_includes,
    dependencies: [tenon, fmt, json, os],
    gnu_symbol_visibility: 'inlineshidden',
    override_options: ['unity=on', 'unity_size=16'] + (get_option('optimization') == '2' ? ['optimization=1'] : []),
  ),
  include_directories: client_includes,
  # GCC 13 takes a reference from a temporary Entry for dangling, but it points into the whole file.
  compile_args: meson.get_compiler('cpp').get_supported_arguments('-Wno-dangling-reference'),
  dependencies: [tenon, fmt, json, os],
)
