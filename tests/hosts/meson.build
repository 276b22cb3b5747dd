host_args = [test_args, '-D_GNU_SOURCE']
if get_option('optimization') == '0'
  host_args += '-DLIBRARY_IS_UNOPTIMISED'
endif
host_includes = include_directories('..')

workload = static_library(
  'workload',
  'workload.c',
  c_args: host_args,
  include_directories: host_includes,
  dependencies: test_dependencies,
  override_options: unoptimised,
)

host_suites = ['empty', 'fork', 'process_state', 'quota', 'stack', 'threads', 'wide_offsets']
host_programs = system == 'linux' ? ['large'] : []
foreach name : host_suites
  if name not in left_out
    host_programs += 'test_' + name
  endif
endforeach

foreach name : host_programs
  program = executable(
    name,
    name + '.c',
    c_args: host_args,
    include_directories: host_includes,
    dependencies: [test_dependencies, ffi],
    link_with: [workload, support],
    override_options: unoptimised,
  )
  if name.startswith('test_')
    test(name.substring(5), program, protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, timeout: 300)
  endif
endforeach
