tenon_onnx = dependency('', required: false)

protobuf = dependency('protobuf', include_type: 'system', required: get_option('onnx'))
if self_contained
  onnx_schema = dependency('onnx_proto', required: get_option('onnx'))
else
  onnx_schema = meson.get_compiler('cpp').find_library('onnx_proto', required: get_option('onnx'))
endif
if not protobuf.found() or not onnx_schema.found()
  subdir_done()
endif

onnx_version_script = meson.current_source_dir() / 'tenon_onnx.map'

libtenon_onnx = shared_library(
  'tenon_onnx',
  [
    'assemble.cpp',
    'builder.cpp',
    'client.cpp',
    'constants.cpp',
    'draft.cpp',
    'file.cpp',
    'former_state.cpp',
    'import.cpp',
    'integer_products.cpp',
    'json.cpp',
    'layers.cpp',
    'measure.cpp',
    'merged_weights.cpp',
    'names.cpp',
    'onnx.cpp',
    'operators.cpp',
    'operators/attention.cpp',
    'operators/control.cpp',
    'operators/detection.cpp',
    'operators/elementwise.cpp',
    'operators/fused.cpp',
    'operators/index.cpp',
    'operators/layer.cpp',
    'operators/quantized.cpp',
    'operators/random.cpp',
    'operators/recurrent.cpp',
    'operators/sequence.cpp',
    'operators/shape.cpp',
    'operators/signal.cpp',
    'parse.cpp',
    'placement.cpp',
    'training.cpp',
    'translation.cpp',
  ],
  cpp_args: ['-DONNX_ML', '-DONNX_NAMESPACE=onnx'],
  include_directories: '..',
  dependencies: [tenon, fmt, os, protobuf, onnx_schema],
  link_args: [export_args.format(onnx_version_script), runtime_args],
  link_depends: onnx_version_script,
  # An import spends its time in protobuf and in copying weights.
  override_options: batched + (get_option('optimization') == '2' ? ['optimization=1'] : []),
  kwargs: library_options,
)

tenon_onnx = declare_dependency(link_with: libtenon_onnx, dependencies: tenon)
meson.override_dependency('tenon-onnx', tenon_onnx)

import('pkgconfig').generate(
  libtenon_onnx,
  name: 'tenon-onnx',
  filebase: 'tenon-onnx',
  description: 'Opens ONNX models as Tenon modules',
  requires: 'tenon',
)
