if 'allocation' in left_out
  subdir_done()
endif

test(
  'allocation',
  executable(
    'test_allocation',
    ['allocator.cpp', 'driver.c', 'files.c', 'test_allocation.c', 'training.c'],
    c_args: [test_args, '-DSELF_CONTAINED=@0@'.format(self_contained.to_int()), tenon_onnx.found() ? '-DWITH_ONNX' : []],
    include_directories: '..',
    dependencies: [test_dependencies, tenon_onnx],
    link_with: support,
    override_options: unoptimised,
  ),
  depends: cuda_emulator,
  protocol: 'exitcode',
  timeout: 300,
)
