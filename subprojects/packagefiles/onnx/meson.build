project('onnx', 'cpp', version: '1.17.0', license: 'Apache-2.0')
settings = subproject('tenon-settings').get_variable('for_size')

# Only the schema, for protobuf's lite runtime. Generated code needs the runtime of its own release.
protobuf = dependency('protobuf', version: ['>= 3.21', '< 3.22'])
protoc = find_program('protoc', native: true, version: ['>= 3.21', '< 3.22'])
subdir('public/onnx')

headers = include_directories('public', is_system: true)
lib = static_library(
  'onnx_proto',
  schema,
  include_directories: headers,
  dependencies: protobuf,
  kwargs: settings,
)
meson.override_dependency(
  'onnx_proto',
  declare_dependency(
    sources: schema[1],
    link_with: lib,
    include_directories: headers,
    compile_args: ['-DONNX_ML', '-DONNX_NAMESPACE=onnx'],
    dependencies: protobuf,
  ),
)
