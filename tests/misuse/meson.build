if 'misuse' in left_out
  subdir_done()
endif

# The suite loads these itself: it finds functions by name, so the linker would drop them.
swept_libraries = []
swept_names = []
foreach name : ['onnx', 'mpi', 'segment', 'pretrained']
  if get_variable('tenon_' + name).found()
    swept_libraries += get_variable('libtenon_' + name)
    swept_names += name
  endif
endforeach
swept_paths = ''
foreach library : swept_libraries
  swept_paths += '"@0@",'.format(library.full_path())
endforeach

api_table = custom_target(
  output: 'api_table.c',
  depfile: 'api_table.d',
  command: [
    find_program('python3'),
    files('describe_api.py'),
    '@OUTPUT@',
    '@DEPFILE@',
    swept_names,
  ],
)

test(
  'misuse',
  executable(
    'test_misuse',
    [
      'arguments.c',
      'call.c',
      'chain.c',
      'extremes.c',
      'handles.c',
      'isolate.c',
      'options.c',
      'pretrained.c',
      'sweep.c',
      'test_misuse.c',
      'use.c',
      api_table,
    ],
    c_args: [test_args, '-D_GNU_SOURCE', '-DOPTIONAL_LIBRARIES=' + swept_paths],
    include_directories: include_directories('..'),
    dependencies: [test_dependencies, ffi],
    link_with: support,
    override_options: unoptimised,
  ),
  depends: [cuda_emulator, swept_libraries],
  protocol: 'tap',
  env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
  timeout: 300,
)
