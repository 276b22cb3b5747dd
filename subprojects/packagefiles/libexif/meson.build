project('libexif', 'c', version: '0.6.26', license: 'LGPL-2.1-or-later')
settings = subproject('tenon-settings').get_variable('for_size')

# Without translations, for which it still wants a name.
config = {'GETTEXT_PACKAGE': '"libexif"'}
config += {host_machine.system() == 'windows' ? 'HAVE_LOCALTIME_S' : 'HAVE_LOCALTIME_R': 1}
configure_file(output: 'config.h', configuration: config)

sources = []
foreach name : '''
  byte-order content data entry format gps-ifd ifd loader log mem mnote-data tag utils
'''.split()
  sources += f'libexif/exif-@name@.c'
endforeach
foreach maker : ['apple', 'canon', 'fuji', 'olympus', 'pentax']
  foreach name : [f'exif-mnote-data-@maker@', f'mnote-@maker@-entry', f'mnote-@maker@-tag']
    sources += f'libexif/@maker@/@name@.c'
  endforeach
endforeach

headers = include_directories('.', is_system: true)
math = meson.get_compiler('c').find_library('m', required: false)
lib = static_library(
  'exif',
  sources,
  include_directories: headers,
  dependencies: math,
  kwargs: settings,
)
meson.override_dependency(
  'libexif',
  declare_dependency(link_with: lib, include_directories: headers),
)
