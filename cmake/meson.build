# The files that CMake's find_package reads.
package_folder = get_option('libdir') / 'cmake/tenon'
install_data('tenon-config.cmake', install_dir: package_folder, install_tag: 'devel')
configure_file(
  input: 'tenon-config-version.cmake.in',
  output: '@BASENAME@',
  format: 'cmake@',
  configuration: {'VERSION': meson.project_version(), 'MAJOR': meson.project_version().split('.')[0]},
  install_dir: package_folder,
  install_tag: 'devel',
)

# The way from the libraries to the headers. A folder outside the prefix is absolute.
to_prefix = get_option('prefix')
if not get_option('libdir').startswith('/')
  to_prefix = '.'
  foreach _ : get_option('libdir').split('/')
    to_prefix = to_prefix / '..'
  endforeach
endif

foreach name, part : {
  'tenon': tenon,
  'onnx': tenon_onnx,
  'mpi': tenon_mpi,
  'segment': tenon_segment,
  'pretrained': tenon_pretrained,
}
  if part.found()
    configure_file(
      input: 'target.cmake.in',
      output: name + '-target.cmake',
      format: 'cmake@',
      configuration: {
        'NAME': name,
        'LIBRARY': name == 'tenon' ? name : 'tenon_' + name,
        'NEEDS': name == 'tenon' ? '' : 'tenon::tenon',
        'RPATH': '@rpath',
        'HEADERS': to_prefix / get_option('includedir'),
      },
      install_dir: package_folder,
      install_tag: 'devel',
    )
  endif
endforeach
