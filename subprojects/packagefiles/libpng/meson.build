project('libpng', 'c', version: '1.6.58', license: 'libpng-2.0')
settings = subproject('tenon-settings').get_variable('for_speed')

configure_file(input: 'scripts/pnglibconf.h.prebuilt', output: 'pnglibconf.h', copy: true)

sources = []
foreach name : '''
  png pngerror pngget pngmem pngpread pngread pngrio pngrtran pngrutil pngset pngtrans pngwio
  pngwrite pngwtran pngwutil
'''.split()
  sources += f'@name@.c'
endforeach
if host_machine.cpu_family() == 'aarch64'
  sources += ['arm/arm_init.c', 'arm/filter_neon_intrinsics.c', 'arm/palette_neon_intrinsics.c']
elif host_machine.cpu_family() == 'x86_64'
  sources += ['intel/intel_init.c', 'intel/filter_sse2_intrinsics.c']
  add_project_arguments('-DPNG_INTEL_SSE', language: 'c')
endif

headers = include_directories('.', is_system: true)
math = meson.get_compiler('c').find_library('m', required: false)
lib = static_library(
  'png',
  sources,
  include_directories: headers,
  dependencies: [dependency('zlib'), math],
  kwargs: settings,
)
meson.override_dependency(
  'libpng',
  declare_dependency(link_with: lib, include_directories: headers),
)
