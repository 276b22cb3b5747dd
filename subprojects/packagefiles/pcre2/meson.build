project('pcre2', 'c', version: '10.48', license: 'BSD-3-Clause WITH PCRE2-exception')
settings = subproject('tenon-settings').get_variable('for_speed')

add_project_arguments('-DHAVE_CONFIG_H', '-DPCRE2_CODE_UNIT_WIDTH=8', language: 'c')
add_project_arguments('-DPCRE2_STATIC', '-DSUPPORT_PCRE2_8', '-DSUPPORT_UNICODE', language: 'c')
# On macOS, a program with the hardened runtime may only generate code if it has an entitlement.
if host_machine.system() != 'darwin'
  add_project_arguments('-DSUPPORT_JIT', language: 'c')
endif

configure_file(input: 'src/config.h.generic', output: 'config.h', copy: true)
configure_file(input: 'src/pcre2.h.generic', output: 'pcre2.h', copy: true)
sources = [configure_file(input: 'src/pcre2_chartables.c.dist', output: 'chartables.c', copy: true)]
foreach name : '''
  auto_possess chkdint compile compile_cgroup compile_class context error extuni find_bracket
  jit_compile match match_data newline ord2utf pattern_info script_run string_utils study tables
  ucd valid_utf xclass
'''.split()
  sources += f'src/pcre2_@name@.c'
endforeach

headers = include_directories('.', is_system: true)
lib = static_library(
  'pcre2-8',
  sources,
  include_directories: [headers, include_directories('src')],
  dependencies: dependency('threads'),
  kwargs: settings,
)
meson.override_dependency(
  'libpcre2-8',
  declare_dependency(link_with: lib, include_directories: headers, compile_args: '-DPCRE2_STATIC'),
)
