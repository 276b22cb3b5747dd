project('stb', 'c', version: '0.0.20220908', license: 'MIT OR Unlicense')
settings = subproject('tenon-settings').get_variable('for_speed')

# Only the writer of images, whose header is also its source.
add_project_arguments('-DSTB_IMAGE_WRITE_IMPLEMENTATION', language: 'c')
source = configure_file(input: 'stb_image_write.h', output: 'stb_image_write.c', copy: true)

headers = include_directories('.', is_system: true)
lib = static_library('stb', source, kwargs: settings)
meson.override_dependency('stb', declare_dependency(link_with: lib, include_directories: headers))
