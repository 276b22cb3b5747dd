project('vorbis', 'c', version: '1.3.7', license: 'BSD-3-Clause')
settings = subproject('tenon-settings').get_variable('for_size')

# Without libvorbisenc and libvorbisfile.
sources = []
foreach name : '''
  analysis bitrate block codebook envelope floor0 floor1 info lookup lpc lsp mapping0 mdct psy
  registry res0 sharedbook smallft synthesis window
'''.split()
  sources += f'lib/@name@.c'
endforeach

headers = include_directories('include', is_system: true)
math = meson.get_compiler('c').find_library('m', required: false)
lib = static_library(
  'vorbis',
  sources,
  include_directories: headers,
  dependencies: [dependency('ogg'), math],
  kwargs: settings,
)
meson.override_dependency(
  'vorbis',
  declare_dependency(link_with: lib, include_directories: headers),
)
