project('nifticlib', 'c', version: '3.0.1', license: 'LicenseRef-Public-Domain')
settings = subproject('tenon-settings').get_variable('for_size')

# Without zlib: Tenon reads the files itself, and takes only the headers' layouts and geometry.
headers = include_directories('nifti2', 'znzlib', is_system: true)
lib = static_library(
  'nifti2',
  ['nifti2/nifti2_io.c', 'znzlib/znzlib.c'],
  include_directories: headers,
  dependencies: meson.get_compiler('c').find_library('m', required: false),
  kwargs: settings,
)
meson.override_dependency(
  'nifti2',
  declare_dependency(link_with: lib, include_directories: headers),
)
