if not tenon_onnx.found()
  subdir_done()
endif

foreach name : ['onnx', 'onnx_limits', 'onnx_training', 'cuda_onnx']
  if name in left_out
    continue
  endif
  test(
    name,
    executable(
      'test_' + name,
      ['test_@0@.c'.format(name), 'fixtures.c'],
      c_args: test_args,
      include_directories: '..',
      dependencies: [test_dependencies, tenon_onnx],
      link_with: support,
      override_options: unoptimised,
    ),
    depends: cuda_emulator,
    protocol: name.startswith('cuda_') ? 'exitcode' : 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    timeout: 300,
  )
endforeach
