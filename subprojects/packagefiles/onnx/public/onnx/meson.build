configure_file(input: '../../onnx/onnx_pb.h', output: 'onnx_pb.h', copy: true)

schema = custom_target(
  input: '../../onnx/onnx-ml.proto',
  output: ['onnx-ml.pb.cc', 'onnx-ml.pb.h'],
  command: [
    protoc,
    '--proto_path=' + meson.project_source_root(),
    '--cpp_out=' + meson.project_build_root() / 'public',
    meson.project_source_root() / 'onnx/onnx-ml.proto',
  ],
)
