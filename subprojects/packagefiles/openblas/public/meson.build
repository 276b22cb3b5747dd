# cblas.h takes its types from the common.h beside it, which in the source tree is a private header.
configure_file(input: '../cblas.h', output: 'cblas.h', copy: true)
configure_file(input: '../openblas_config_template.h', output: 'common.h', copy: true)

# The folder is an argument, which partial_dependency(compile_args) keeps.
meson.override_dependency(
  'openblas',
  declare_dependency(compile_args: '-isystem' + meson.current_build_dir()),
)
