project('protobuf', 'cpp', version: '3.21.12', license: 'BSD-3-Clause')
settings = subproject('tenon-settings').get_variable('for_size')

# What ONNX's schema needs of the lite runtime, which has no reflection and no text format. The last
# three include <windows.h>, whose macros would break the others.
names = '''
  arena arenastring arenaz_sampler extension_set generated_enum_util generated_message_util
  implicit_weak_message inlined_string_field message_lite parse_context repeated_field
  repeated_ptr_field wire_format_lite io/coded_stream io/zero_copy_stream
  io/zero_copy_stream_impl_lite io/strtod stubs/int128 stubs/status stubs/stringpiece
  stubs/stringprintf stubs/structurally_valid stubs/strutil
  stubs/common io/io_win32 io/zero_copy_stream_impl
'''.split()

# Meson's own unity build fails, because some sources leave the macros of port_def.inc defined.
includes = ''
foreach name : names
  includes += f'''#include <google/protobuf/@name@.cc>
#ifdef PROTOBUF_NAMESPACE
#include <google/protobuf/port_undef.inc>
#endif
'''
endforeach
source = configure_file(
  input: 'lite.cc.in',
  output: 'lite.cc',
  configuration: {'includes': includes},
)

headers = include_directories('src', is_system: true)
threads = dependency('threads')
lib = static_library(
  'protobuf-lite',
  source,
  include_directories: headers,
  dependencies: threads,
  kwargs: settings,
)
meson.override_dependency(
  'protobuf',
  declare_dependency(link_with: lib, include_directories: headers, dependencies: threads),
)
