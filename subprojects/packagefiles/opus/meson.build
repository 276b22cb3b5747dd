project('opus', 'c', version: '1.3.1', license: 'BSD-3-Clause')
settings = subproject('tenon-settings').get_variable('for_size_in_one')

# Only the decoder, in portable C.
add_project_arguments('-DOPUS_BUILD', '-DOPUS_EXPORT=', '-DVAR_ARRAYS', language: 'c')
add_project_arguments('-DENABLE_HARDENING', '-DHAVE_LRINT', '-DHAVE_LRINTF', language: 'c')
# Its assertions would name the folder that it was built in.
add_project_arguments('-fmacro-prefix-map=' + meson.global_build_root() + '=.', language: 'c')
# These turn on parts of headers, which one translation unit reads only once.
add_project_arguments('-DCELT_C=', '-DCELT_DECODER_C=', language: 'c')

sources = []
foreach name : '''
  bands celt celt_decoder celt_lpc cwrs entcode entdec entenc kiss_fft laplace mathops mdct modes
  pitch quant_bands rate vq
'''.split()
  sources += f'celt/@name@.c'
endforeach
foreach name : '''
  CNG LPC_analysis_filter LPC_fit LPC_inv_pred_gain NLSF2A NLSF_decode NLSF_stabilize NLSF_unpack
  PLC bwexpander bwexpander_32 code_signs dec_API decode_core decode_frame decode_indices
  decode_parameters decode_pitch decode_pulses decoder_set_fs gain_quant init_decoder lin2log
  log2lin pitch_est_tables resampler resampler_private_AR2 resampler_private_IIR_FIR
  resampler_private_down_FIR resampler_private_up2_HQ resampler_rom shell_coder sort
  stereo_MS_to_LR stereo_decode_pred sum_sqr_shift table_LSF_cos tables_LTP tables_NLSF_CB_NB_MB
  tables_NLSF_CB_WB tables_gain tables_other tables_pitch_lag tables_pulses_per_block
'''.split()
  sources += f'silk/@name@.c'
endforeach
foreach name : '''
  opus opus_decoder opus_multistream opus_multistream_decoder
'''.split()
  sources += f'src/@name@.c'
endforeach

subdir('public/opus')
headers = include_directories('public', is_system: true)
math = meson.get_compiler('c').find_library('m', required: false)
lib = static_library(
  'opus',
  sources,
  include_directories: include_directories('include', 'celt', 'silk', 'silk/float'),
  dependencies: math,
  kwargs: settings,
)
meson.override_dependency(
  'opus',
  declare_dependency(link_with: lib, include_directories: headers),
)
