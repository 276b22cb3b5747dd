wanted = get_option('examples')
zlib = dependency('zlib', required: wanted)
if not (zlib.found() and tenon_segment.found())
  example_support = disabler()
  examples = []
  subdir_done()
endif

example_args = ['-D_XOPEN_SOURCE=700']
# The suites run them from a folder beside an archive's libraries.
example_runtime = declare_dependency(
  link_args: runtime_args + (self_contained and system == 'linux' ? ['-Wl,-rpath,$ORIGIN/../lib'] : []),
)
# MinGW keeps its clocks in the library of threads.
example_dependencies = [tenon, math, threads, zlib, tenon_segment, example_runtime]
example_support = declare_dependency(
  link_with: static_library(
    'support',
    [
      'models/gan.c',
      'models/layers2d.c',
      'models/mlp.c',
      'models/oscillator.c',
      'models/unet.c',
      'support/example.c',
    ],
    c_args: example_args,
    dependencies: example_dependencies,
  ),
  include_directories: '.',
  compile_args: example_args,
  dependencies: example_dependencies,
)

# The U-Net trains on several ranks where the library for that is built.
team = tenon_mpi.found() ? declare_dependency(dependencies: tenon_mpi, compile_args: '-DHAVE_TENON_MPI') : []

examples = []
foreach name, files : {
  'exchange': ['exchange.c'],
  'fashion_mnist': ['fashion_mnist/main.c', 'fashion_mnist/dataset.c'],
  'first_model': ['first_model.c'],
  'gan': ['gan.c'],
  'guides': ['guides.c'],
  'oscillator': ['oscillator.c'],
  'regression': ['regression.c'],
  'segment': ['segment.c'],
  'unet': ['unet/main.c', 'unet/team.c'],
}
  examples += executable(name, files, dependencies: [example_support, name == 'unet' ? team : []])
endforeach
foreach name : tenon_pretrained.found() ? ['chat', 'classify', 'fine_tune', 'generate', 'minilm', 'search', 'transcribe'] : []
  examples += executable(name, name + '.c', dependencies: [example_support, tenon_pretrained])
endforeach
if tenon_mpi.found()
  examples += executable('data_parallel', 'data_parallel.c', dependencies: [example_support, tenon_mpi])
endif
