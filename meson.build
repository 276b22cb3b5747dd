project(
  'tenon',
  'c',
  'cpp',
  version: '1.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: [
    'optimization=2',
    'debug=false',
    'c_std=c99',
    'cpp_std=c++20',
    'warning_level=3',
    # The wraps are for the archives. An ordinary build downloads nothing.
    'wrap_mode=nofallback',
  ],
)

public_headers = include_directories('include')
threads = dependency('threads')
math = meson.get_compiler('c').find_library('m', required: false)
fmt = dependency('fmt')
json = dependency('nlohmann_json')

# For the C++ targets, whose sources spend most of their time on the same headers.
batched = get_option('batches') ? ['unity=on', 'unity_size=48'] : []
if get_option('batches')
  # GCC takes the sources of a batch for headers, where file-local types would be a mistake.
  add_project_arguments(meson.get_compiler('cpp').get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')
endif

# How a public library is named and linked. Each exports only its C API.
system = host_machine.system()
self_contained = get_option('self_contained')
library_options = {'gnu_symbol_visibility': 'inlineshidden', 'install': true}
# The C++ run time, and the way to the libraries beside a library or below the command.
runtime_args = []
if system == 'windows'
  library_options += {'name_prefix': ''}
  runtime_args += '-static'
  # GCC spills vectors as if the stack were aligned for them, and Windows aligns it to 16 bytes.
  add_project_arguments('-Wa,-mbig-obj,-muse-unaligned-vector-move', language: 'cpp')
else
  library_options += {'version': '1.0.0'}
  if self_contained and system == 'darwin'
    runtime_args += ['-Wl,-rpath,@loader_path', '-Wl,-rpath,@loader_path/../lib']
  elif self_contained
    library_options += {'install_rpath': '$ORIGIN'}
    runtime_args += ['-static-libstdc++', '-static-libgcc', '-Wl,--enable-new-dtags']
  endif
endif
# The linker's arguments for a library whose version script is @0@.
export_args = {
  'darwin': '-Wl,-dead_strip',
  'windows': '-Wl,--export-all-symbols,--gc-sections,--version-script=@0@',
}.get(system, '-Wl,--gc-sections,--version-script=@0@')

subdir('include')
subdir('src')
import('pkgconfig').generate(libtenon, description: 'Neural networks behind a stable C ABI')
if system == 'linux' and not self_contained
  subdir('cuda')
endif
subdir('src/onnx')
subdir('src/mpi')
subdir('src/client')
subdir('src/segment')
subdir('src/pretrained')
subdir('cmake')

# As a subproject, Tenon is its libraries.
if meson.is_subproject()
  subdir_done()
endif

subdir('src/cli')
if self_contained
  alias_target('shipped', tenon_command)
endif
subdir('examples')
subdir('tests')
subdir('docs')
