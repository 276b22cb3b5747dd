project('libsndfile', 'c', version: '1.2.2', license: 'LGPL-2.1-or-later')
settings = subproject('tenon-settings').get_variable('for_size')

run_command(
  find_program('python3', native: true),
  files('apply_patches.py'),
  subproject('libsndfile-patches').get_variable('series'),
  check: true,
)

is_windows = host_machine.system() == 'windows'
config = configuration_data()
config.set_quoted('PACKAGE_NAME', meson.project_name())
config.set_quoted('PACKAGE_VERSION', meson.project_version())
foreach name : '''
  COMPILER_IS_GCC CPU_IS_LITTLE_ENDIAN HAVE_EXTERNAL_XIPH_LIBS HAVE_FTRUNCATE HAVE_GETTIMEOFDAY
  HAVE_GMTIME HAVE_INTTYPES_H HAVE_LRINT HAVE_LRINTF HAVE_MPEG HAVE_SSIZE_T HAVE_STDBOOL_H
  HAVE_STDINT_H HAVE_SYS_TIME_H HAVE_SYS_TYPES_H HAVE_UNISTD_H
'''.split()
  config.set(name, 1)
endforeach
foreach name : '''
  CPU_CLIPS_NEGATIVE CPU_CLIPS_POSITIVE CPU_IS_BIG_ENDIAN ENABLE_EXPERIMENTAL_CODE OS_IS_OPENBSD
  WIN32_TARGET_DLL
'''.split()
  config.set(name, 0)
endforeach
config.set10('OS_IS_WIN32', is_windows)
config.set10('USE_WINDOWS_API', is_windows)
config.set10('HAVE_DECL_S_IRGRP', not is_windows)
config.set10('HAVE_FSYNC', not is_windows)
config.set('HAVE_GMTIME_R', not is_windows)
configure_file(output: 'config.h', configuration: config)

sources = ['id3_without_lame.c', 'no_encoders.c']
foreach name : '''
  aiff alac alaw au audio_detect avr broadcast caf cart chanmap chunk command common dither
  double64 dwd dwvw file_io flac float32 g72x gsm610 htk ima_adpcm ima_oki_adpcm interleave
  ircam macos mat4 mat5 mpc2k mpeg mpeg_decode ms_adpcm nist nms_adpcm ogg ogg_opus ogg_pcm
  ogg_speex ogg_vcomment ogg_vorbis paf pcm pvf raw rf64 rx2 sd2 sds sndfile strings svx txw ulaw
  voc vox_adpcm w64 wav wavlike wve xi
'''.split()
  sources += f'src/@name@.c'
endforeach
foreach name : '''
  ALACBitUtilities ag_dec ag_enc alac_decoder alac_encoder dp_dec dp_enc matrix_dec matrix_enc
'''.split()
  sources += f'src/ALAC/@name@.c'
endforeach
foreach name : '''
  g721 g723_16 g723_24 g723_40 g72x
'''.split()
  sources += f'src/G72x/@name@.c'
endforeach
foreach name : '''
  add code decode gsm_create gsm_decode gsm_destroy gsm_encode gsm_option long_term lpc preprocess
  rpe short_term table
'''.split()
  sources += f'src/GSM610/@name@.c'
endforeach
if is_windows
  sources += 'src/windows.c'
endif

codecs = [meson.get_compiler('c').find_library('m', required: false)]
foreach name : ['flac', 'libmpg123', 'ogg', 'opus', 'vorbis']
  codecs += dependency(name)
endforeach

headers = include_directories('include', is_system: true)
lib = static_library(
  'sndfile',
  sources,
  include_directories: [headers, include_directories('.', 'src')],
  dependencies: codecs,
  kwargs: settings,
)
meson.override_dependency(
  'sndfile',
  declare_dependency(link_with: lib, include_directories: headers),
)
