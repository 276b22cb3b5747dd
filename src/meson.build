subdir('os')

# A folder lists in `small_sources` what runs once for a file, a layer or a step of training. That
# is compiled for size, and `sources` for speed.
sources = []
small_sources = []
foreach folder : ['core', 'cpu', 'cuda', 'ops', 'autograd', 'nn', 'graph', 'data', 'optim', 'program', 'io', 'capi']
  subdir(folder)
endforeach

# The kernels need a vector width that is fixed at compile time, which rules out SVE and RVV.
unused_targets = ['HWY_SSSE3', 'HWY_AVX3_DL', 'HWY_SVE', 'HWY_SVE2', 'HWY_SVE_256', 'HWY_SVE2_128', 'HWY_RVV']
foreach name, target : {'sse4': 'HWY_SSE4', 'avx2': 'HWY_AVX2', 'avx512': 'HWY_AVX3'}
  if name not in get_option('vector_targets')
    unused_targets += target
  endif
endforeach

# cpu/blas.cpp loads OpenBLAS on first use, so only its header is needed here.
openblas = dependency('openblas', include_type: 'system').partial_dependency(compile_args: true, includes: true)

# Fedora's plain library is serial, and its threaded one ends in "p". Alpine's version number is 3.
openblas_library = get_option('openblas_library')
if self_contained
  openblas_library = {
    'darwin': '@loader_path/libtenon_openblas.dylib',
    'windows': 'tenon_openblas.dll',
  }.get(system, '$ORIGIN/libtenon_openblas.so')
elif openblas_library == ''
  openblas_library = 'libopenblas.so.0'
  libdir = dependency('openblas').get_variable(pkgconfig: 'libdir', default_value: '')
  foreach name : ['libopenblasp.so.0', 'libopenblas.so.0', 'libopenblas.so.3']
    if libdir != '' and import('fs').exists(libdir / name)
      openblas_library = name
      break
    endif
  endforeach
endif
summary('OpenBLAS', openblas_library)

# It stands apart so that a static archive can replace it.
openblas_loader = static_library(
  'openblas_loader',
  'cpu/gemm/openblas.cpp',
  include_directories: public_headers,
  cpp_args: '-DTENON_OPENBLAS_LIBRARY="@0@"'.format(openblas_library),
  dependencies: fmt,
  gnu_symbol_visibility: 'inlineshidden',
)

# A file of vector kernels includes itself once for each target, so it cannot be part of a batch.
cpu_parts = [['cpu', cpu_sources, ['unity=off']]]
if get_option('batches')
  vector_sources = []
  scalar_sources = []
  foreach source : cpu_sources
    if import('fs').read(source).contains('<hwy/foreach_target.h>')
      vector_sources += source
    else
      scalar_sources += source
    endif
  endforeach
  cpu_parts = [['cpu_scalar', scalar_sources, batched], ['cpu', vector_sources, ['unity=off']]]
endif

# Its C++ form is one header.
kissfft = dependency('kissfft-float', include_type: 'system').partial_dependency(compile_args: true, includes: true)

# Debian's DLPack is a header with no pkg-config file.
dlpack = self_contained ? dependency('dlpack') : []

cpu_args = ['-DHWY_DISABLED_TARGETS=(@0@)'.format('|'.join(unused_targets)), '-fno-math-errno']
if get_option('b_sanitize').contains('address')
  # With this check, no vector could stay in a register.
  cpu_args += '-fno-sanitize-address-use-after-scope'
endif

cpu = []
foreach part : cpu_parts
  cpu += static_library(
    part[0],
    part[1],
    cpp_pch: 'pch/common.h',
    include_directories: public_headers,
    cpp_args: cpu_args,
    dependencies: [dependency('libhwy'), openblas, kissfft, fmt, threads],
    gnu_symbol_visibility: 'inlineshidden',
    # Kernels are optimised one level further than the rest.
    override_options: part[2] + {'0': ['optimization=1'], '2': ['optimization=3']}.get(get_option('optimization'), []),
  )
endforeach

build_id = custom_target(
  output: 'build_id.h',
  depfile: 'build_id.d',
  command: [find_program('build_id.py'), '@OUTPUT@', '@DEPFILE@'],
)

small = static_library(
  'small',
  small_sources,
  cpp_pch: 'pch/common.h',
  include_directories: public_headers,
  cpp_args: '-DTENON_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [dependency('libzip'), dlpack, fmt, json, os],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: batched + (get_option('optimization') in ['2', '3'] ? ['optimization=s'] : []),
)

version_script = meson.current_source_dir() / 'tenon.map'

libtenon = shared_library(
  'tenon',
  [sources, build_id],
  cpp_pch: 'pch/common.h',
  include_directories: public_headers,
  dependencies: [dependency('libzip'), dlpack, fmt, json, os],
  link_whole: [cpu, small, openblas_loader],
  # The thread pool's workers run this library's code until the process ends.
  link_args: [export_args.format(version_script), runtime_args, system == 'linux' ? '-Wl,-z,nodelete' : []],
  link_depends: version_script,
  override_options: batched,
  kwargs: library_options,
)

tenon = declare_dependency(link_with: libtenon, include_directories: public_headers)
meson.override_dependency('tenon', tenon)
