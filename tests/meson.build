cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

suites = [
  'autograd/extension',
  'autograd/higher_order',
  'autograd/hooks',
  'autograd/in_place',
  'conformance/conformance_runner',
  'core/buffer',
  'core/handles',
  'core/prepared_weights',
  'core/shape',
  'core/tensor',
  'cpu/conv_kernels',
  'cpu/decoding',
  'cpu/few_filters',
  'cpu/int16',
  'cpu/int8',
  'cpu/recurrence',
  'cpu/vector_loops',
  'cpu/winograd',
  'cuda/cuda_composites',
  'cuda/cuda_copy',
  'cuda/cuda_device',
  'cuda/cuda_paths',
  'cuda/cuda_pointwise',
  'cuda/cuda_products',
  'cuda/cuda_training',
  'cuda/cuda_volumes',
  'examples/derivative_example',
  'examples/unet_example',
  'graph/control_flow',
  'io/file_faults',
  'io/file_limits',
  'io/files',
  'io/module_file',
  'io/paths',
  'io/posix_files',
  'io/releases',
  'io/training_state',
  'loading/data_loader',
  'nn/activation',
  'nn/attention',
  'nn/containers',
  'nn/conv',
  'nn/conv2d_backprop_input',
  'nn/dropout',
  'nn/embedding',
  'nn/lazy',
  'nn/linear',
  'nn/loss',
  'nn/margin_loss',
  'nn/module',
  'nn/norm',
  'nn/pad',
  'nn/parametrization',
  'nn/pool',
  'nn/quantize',
  'nn/rarer_layers',
  'nn/rearrange',
  'nn/rnn',
  'nn/sliding_window',
  'nn/transformer',
  'nn/upsample',
  'nn/user_module',
  'ops/bits',
  'ops/composites',
  'ops/detection',
  'ops/elementwise',
  'ops/fft',
  'ops/indexing',
  'ops/linalg',
  'ops/matmul',
  'ops/random',
  'ops/reduce',
  'ops/sort',
  'ops/subscript',
  'ops/trigonometry',
  'ops/view',
  'optim/lbfgs',
  'optim/lr_scheduler',
  'optim/optimizer',
  'program/growing_cache',
  'program/plan',
  'program/plan_fusion',
  'program/plan_memory',
  'program/plan_patterns',
  'program/profiler',
  'program/program',
  'program/staged_conv',
  'program/summary',
]
if tenon_pretrained.found()
  suites += 'examples/pretrained_example'
endif

# Suites that a build leaves out, each with its reason.
left_out = {}
if system != 'linux'
  left_out += {
    'allocation': 'it replaces the malloc of glibc',
    'file_faults': 'it replaces the system calls of Linux',
    'misuse': 'it forks for each call',
    'quota': 'it is about control groups',
    'process_state': 'it is about the signals, locales and symbols of glibc',
    'stack': 'it gives threads stacks of its own, with guard pages',
  }
endif
if system == 'windows'
  left_out += {'fork': 'Windows has no fork', 'posix_files': 'it is about named pipes, permission bits and rlimits'}
endif
ffi = dependency('libffi', required: get_option('tests').enabled() and not self_contained)
if not ffi.found()
  left_out = {'empty': 'it needs libffi', 'misuse': 'it needs libffi'} + left_out
endif
if not tenon_mpi.found()
  left_out += {'group': 'it needs MPI'}
endif
emulators = []
emulators += get_variable('cuda_emulator', [])
cuda_emulator = emulators
if emulators.length() == 0
  foreach path : suites + ['onnx/cuda_onnx']
    if path.contains('/cuda_')
      left_out += {path.split('/')[1]: 'it needs the CUDA emulator'}
    endif
  endforeach
endif
summary(left_out, section: 'Suites left out')
# For scripts/check-targets.
configure_file(output: 'left_out.txt', configuration: left_out)

conformance_sources = [
  'conformance/activation.cpp',
  'conformance/adapter.cpp',
  'conformance/case_file.cpp',
  'conformance/conv.cpp',
  'conformance/loss.cpp',
  'conformance/main.cpp',
  'conformance/optimizer.cpp',
  'conformance/run_case.cpp',
  'conformance/sequence.cpp',
  'conformance/sequential.cpp',
  'conformance/spatial.cpp',
]

# Test code spends its time in the library, so optimising it would only slow the build.
unoptimised = ['optimization=0']
data_folder = meson.current_source_dir() / 'data'
build_folder = meson.project_build_root()
runtime_paths = []
if self_contained
  # scripts/check-targets puts these suites into an unpacked archive, and runs them from its root.
  data_folder = 'tests/data'
  build_folder = '.'
  if system == 'darwin'
    runtime_paths += '-Wl,-rpath,@loader_path/../../lib'
  elif system == 'linux'
    runtime_paths += '-Wl,-rpath,$ORIGIN/../lib:$ORIGIN/../../lib'
  endif
endif
test_args = [
  '-D_XOPEN_SOURCE=700',
  '-DTEST_DATA="@0@"'.format(data_folder),
  '-DBUILD_FOLDER="@0@"'.format(build_folder),
  '-DHAS_CUDA_EMULATOR=@0@'.format(emulators.length()),
]
# The system's own extensions.
system_args = system == 'darwin' ? '-D_DARWIN_C_SOURCE' : '-D_GNU_SOURCE'
dl = system == 'windows' ? [] : dependency('dl')
runtime = declare_dependency(link_args: runtime_args + runtime_paths)
test_dependencies = [tenon, cmocka, math, threads, dl, dlpack, dependency('libzip'), runtime]

conformance = executable(
  'conformance',
  conformance_sources,
  dependencies: [tenon, json, dl, runtime],
  override_options: unoptimised + batched,
)

foreign_plugin = shared_module('foreign_plugin', 'fixtures/foreign_plugin.c', name_prefix: '')

support = static_library(
  'support',
  [
    'support/calls.c',
    'support/cuda.c',
    'support/files.c',
    'support/gradients.c',
    'support/modules.c',
    'support/tensors.c',
    'support' / (system == 'windows' ? 'windows' : 'posix') / 'system.c',
  ],
  c_args: [test_args, system_args],
  dependencies: test_dependencies,
)

foreach path : suites
  folder = path.split('/')[0]
  name = path.split('/')[1]
  if name in left_out
    continue
  endif
  # A suite that ends in _example runs an example, and may call the examples' support.
  of_example = name.endswith('_example')
  suite = executable(
    'test_' + name,
    folder / 'test_@0@.c'.format(name),
    c_args: test_args,
    dependencies: [test_dependencies, of_example ? example_support : []],
    link_with: support,
    override_options: unoptimised,
  )
  test(
    name,
    suite,
    depends: [of_example ? examples : conformance, foreign_plugin, cuda_emulator],
    # cmocka 1.1.5 writes a skipped test as one that Meson takes for failed.
    protocol: name.startswith('cuda_') ? 'exitcode' : 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    timeout: 300,
  )
endforeach

executable(
  'save_release',
  'fixtures/release_models.c',
  'fixtures/save_release.c',
  c_args: test_args,
  dependencies: test_dependencies,
  link_with: support,
  override_options: unoptimised,
)

if system == 'linux' and not self_contained
  subdir('bench')
endif
subdir('allocation')
subdir('onnx')
subdir('mpi')
subdir('pretrained')
subdir('segment')
subdir('cli')
subdir('misuse')
subdir('hosts')
