project('kissfft', version: '131.1.0', license: 'BSD-3-Clause')

# Only the C++ header. Its folder is an argument, which partial_dependency(compile_args) keeps.
configure_file(input: 'kissfft.hh', output: 'kissfft.hh', copy: true)
meson.override_dependency(
  'kissfft-float',
  declare_dependency(compile_args: '-isystem' + meson.current_build_dir()),
)
