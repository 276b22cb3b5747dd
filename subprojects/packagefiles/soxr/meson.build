project('soxr', 'c', version: '0.1.3', license: 'LGPL-2.1-or-later')
settings = subproject('tenon-settings').get_variable('for_speed')

# Only the single-precision engine, which serves qualities up to SOXR_HQ. Its transform is PFFFT,
# since the default one shares a table between threads and locks it only under OpenMP.
has_sse = host_machine.cpu_family() == 'x86_64'
config = configuration_data()
foreach name : '''
  HAVE_FENV_H HAVE_LRINT HAVE_STDBOOL_H HAVE_STDINT_H WITH_CR32 WITH_HI_PREC_CLOCK WITH_PFFFT
'''.split()
  config.set(name, 1)
endforeach
config.set10('WITH_CR32S', has_sse)
foreach name : '''
  AVCODEC_FOUND AVUTIL_FOUND HAVE_BIGENDIAN WITH_CR64 WITH_CR64S WITH_DEV_TRACE WITH_VR32
'''.split()
  config.set(name, 0)
endforeach
configure_file(output: 'soxr-config.h', configuration: config)
add_project_arguments('-DSOXR_LIB', language: 'c')
if not has_sse
  # The scalar transform calls the vector engine's allocator, though it needs no alignment.
  add_project_arguments('-D_soxr_simd32_aligned_malloc=malloc', '-D_soxr_simd32_aligned_free=free', language: 'c')
endif

sources = ['fft4g_float.c']
sources += has_sse ? ['src/cr32s.c', 'src/pffft32s.c', 'src/util32s.c'] : []
foreach name : '''
  cr cr32 data-io dbesi0 fft4g64 filter pffft32 soxr
'''.split()
  sources += f'src/@name@.c'
endforeach

# Its folder has headers with common names, such as filter.h.
configure_file(input: 'src/soxr.h', output: 'soxr.h', copy: true)
headers = include_directories('.', is_system: true)
math = meson.get_compiler('c').find_library('m', required: false)
lib = static_library(
  'soxr',
  sources,
  include_directories: headers,
  dependencies: math,
  kwargs: settings,
)
meson.override_dependency(
  'soxr',
  declare_dependency(link_with: lib, include_directories: headers),
)
