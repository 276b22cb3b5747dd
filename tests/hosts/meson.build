host_args = [test_args, system_args]
if get_option('optimization') == '0'
  host_args += '-DLIBRARY_IS_UNOPTIMISED'
endif
host_args += '-DCORE_LIBRARY="@0@"'.format(build_folder / (self_contained ? 'lib' : 'src') / 'libtenon.so')
host_args += '-DTENON_HAS_PRETRAINED=@0@'.format(tenon_pretrained.found().to_int())
host_includes = include_directories('..')

workload = static_library(
  'workload',
  'workload.c',
  c_args: host_args,
  include_directories: host_includes,
  dependencies: test_dependencies,
  override_options: unoptimised,
)

host_suites = ['empty', 'exit', 'float_mode', 'fork', 'process_state', 'quota', 'stack', 'threads', 'wide_offsets']
host_programs = ['large']
foreach name : host_suites
  if name not in left_out
    host_programs += 'test_' + name
  endif
endforeach

leaver = executable('leaver', 'leaver.c', dependencies: test_dependencies, override_options: unoptimised)

foreach name : host_programs
  program = executable(
    name,
    name + '.c',
    c_args: host_args,
    include_directories: host_includes,
    dependencies: [test_dependencies, ffi, tenon_pretrained],
    link_with: [workload, support],
    override_options: unoptimised,
  )
  if name.startswith('test_')
    test(name.substring(5), program, depends: leaver, protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, timeout: 300)
  endif
endforeach
