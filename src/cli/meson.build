cli11 = dependency('CLI11', include_type: 'system', required: get_option('cli'))
assert(tenon_segment.found() or not get_option('cli').enabled(), 'the command needs the option segment')
if not cli11.found() or not tenon_segment.found()
  subdir_done()
endif

tenon_command = executable(
  'tenon',
  [
    'arguments.cpp',
    'bench.cpp',
    'cases.cpp',
    'convert.cpp',
    'geometry.cpp',
    'info.cpp',
    'inputs.cpp',
    'inspect.cpp',
    'json.cpp',
    'main.cpp',
    'model.cpp',
    'named_files.cpp',
    'run.cpp',
    'segment.cpp',
    'source.cpp',
    'tables.cpp',
    'tasks.cpp',
    'terminal.cpp',
    'text.cpp',
    'text_inputs.cpp',
    'trial.cpp',
  ],
  cpp_args: [
    '-DTENON_HAS_ONNX=@0@'.format(tenon_onnx.found().to_int()),
    '-DTENON_HAS_PRETRAINED=@0@'.format(tenon_pretrained.found().to_int()),
  ],
  dependencies: [cli11, client, tenon_onnx, tenon_pretrained, tenon_segment, threads],
  override_options: ['optimization=0', 'unity=on', 'unity_size=32'],
  link_args: runtime_args,
  install: true,
  install_rpath: self_contained and system == 'linux' ? '$ORIGIN/../lib' : '',
)

install_man('tenon.1')
