project('highway', 'cpp', version: '1.0.3', license: 'Apache-2.0')
settings = subproject('tenon-settings').get_variable('for_size')

# Tenon has no kernels for SVE, and the library only has to tell which targets the CPU supports.
add_project_arguments(
  '-DHWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)',
  language: 'cpp',
)

headers = include_directories('.', is_system: true)
lib = static_library(
  'hwy',
  ['hwy/aligned_allocator.cc', 'hwy/per_target.cc', 'hwy/targets.cc'],
  include_directories: headers,
  kwargs: settings,
)
meson.override_dependency(
  'libhwy',
  declare_dependency(link_with: lib, include_directories: headers),
)
