project('libzip', 'c', version: '1.11.3', license: 'BSD-3-Clause')
settings = subproject('tenon-settings').get_variable('for_size')

# Stored and deflated entries only, without AES and the deprecated functions.
names = '''
  add_entry algorithm_deflate buffer close delete dir_add dirent discard entry error error_clear
  error_get error_strerror extra_field extra_field_api fclose file_add file_error_clear
  file_get_comment
  file_get_external_attributes file_get_offset file_rename file_replace file_set_comment
  file_set_encryption file_set_external_attributes file_set_mtime file_strerror fopen
  fopen_encrypted fopen_index fopen_index_encrypted fread fseek ftell get_archive_comment
  get_archive_flag get_encryption_implementation get_name get_num_entries hash io_util
  libzip_version memdup name_locate new open pkware progress set_archive_comment set_archive_flag
  set_default_password set_file_compression set_name source_accept_empty source_begin_write
  source_begin_write_cloning source_buffer source_call source_close source_commit_write
  source_compress source_crc source_error source_file_common source_file_stdio source_free
  source_function source_get_dostime source_get_file_attributes source_is_deleted source_layered
  source_open source_pass_to_lower_layer source_pkware_decode source_pkware_encode source_read
  source_remove source_rollback_write source_seek source_seek_write source_stat source_supports
  source_tell source_tell_write source_window source_write source_zip_new stat stat_index stat_init
  strerror string unchange unchange_all unchange_archive unchange_data utf-8
'''.split()

config = configuration_data({'SIZEOF_OFF_T': 8, 'SIZEOF_SIZE_T': 8})
present = 'FILENO FSEEKO FTELLO SNPRINTF STDBOOL_H STRCASECMP STRDUP STRINGS_H UNISTD_H'.split()
dependencies = [dependency('zlib')]
if host_machine.system() == 'windows'
  names += ['random_win32', 'source_file_win32']
  foreach form : ['ansi', 'named', 'utf16', 'utf8']
    names += 'source_file_win32_' + form
  endforeach
  present += ['LOCALTIME_S', 'MEMCPY_S', 'STRNCPY_S', '_SNWPRINTF_S']
  add_project_arguments('-DWIN32_LEAN_AND_MEAN', language: 'c')
  dependencies += meson.get_compiler('c').find_library('advapi32')
else
  names += ['random_unix', 'source_file_stdio_named']
  present += ['FCHMOD', 'LOCALTIME_R']
endif
foreach name : present
  config.set('HAVE_' + name, 1)
endforeach
configure_file(output: 'config.h', configuration: config)

version = meson.project_version().split('.')
public = configuration_data({
  'libzip_VERSION': meson.project_version(),
  'libzip_VERSION_MAJOR': version[0],
  'libzip_VERSION_MINOR': version[1],
  'libzip_VERSION_PATCH': version[2],
  'LIBZIP_TYPES_INCLUDE': '#include <inttypes.h>',
  'ZIP_STATIC': true,
})
foreach bits : ['8', '16', '32', '64']
  public.set(f'ZIP_INT@bits@_T', f'int@bits@_t')
  public.set(f'ZIP_UINT@bits@_T', f'uint@bits@_t')
endforeach
configure_file(input: 'zipconf.h.in', output: 'zipconf.h', configuration: public, format: 'cmake')

sources = [
  custom_target(
    input: ['error_tables.py', 'lib/zip.h', 'lib/zipint.h'],
    output: 'zip_err_str.c',
    command: [find_program('python3', native: true), '@INPUT@'],
    capture: true,
  ),
]
foreach name : names
  sources += f'lib/zip_@name@.c'
endforeach

headers = include_directories('.', 'lib', is_system: true)
lib = static_library(
  'zip',
  sources,
  include_directories: headers,
  dependencies: dependencies,
  kwargs: settings,
)
meson.override_dependency(
  'libzip',
  declare_dependency(link_with: lib, include_directories: headers),
)
