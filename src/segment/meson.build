tenon_segment = dependency('', required: false)

wanted = get_option('segment')
compiler = meson.get_compiler('cpp')
segment_dependencies = [
  dependency('zlib', required: wanted),
  dependency('stb', include_type: 'system', required: wanted),
  self_contained ? dependency('nifti2', required: wanted) : compiler.find_library('nifti2', required: wanted),
]
foreach needed : segment_dependencies
  if not needed.found()
    subdir_done()
  endif
endforeach
# nifticlib has no pkg-config file, and its headers include each other by bare name.
segment_args = self_contained ? [] : ['-isystem', '/usr/include/nifti']

# ITK's CMake package asks for the headers of all that any of its modules uses, so go by its names.
itk = []
foreach version : get_option('itk').disabled() ? [] : ['6.0', '5.4', '5.3', '5.2']
  if itk.length() == 0 and import('fs').exists('/usr/include/ITK-@0@/itkGDCMImageIO.h'.format(version))
    itk += declare_dependency(compile_args: ['-isystem', '/usr/include/ITK-' + version])
    foreach module : ['Common', 'IOImageBase', 'IOGDCM', 'IOMeta', 'IONRRD']
      itk += compiler.find_library('ITK@0@-@1@'.format(module, version))
    endforeach
  endif
endforeach
assert(itk.length() > 0 or not get_option('itk').enabled(), 'ITK 5.2 or later is not in /usr/include')
segment_args += '-DTENON_HAS_ITK=@0@'.format((itk.length() > 0).to_int())

segment_exports = meson.current_source_dir() / 'tenon_segment.map'

libtenon_segment = shared_library(
  'tenon_segment',
  [
    'files/files.cpp',
    'files/nifti.cpp',
    'files/picture.cpp',
    'labeller.cpp',
    'nnunet/folder.cpp',
    'nnunet/network.cpp',
    'nnunet/plans.cpp',
    'predict.cpp',
    'preprocess.cpp',
    'resample.cpp',
    'segmenter_api.cpp',
    'training.cpp',
    'volume.cpp',
    'volume_api.cpp',
    'windows.cpp',
    itk.length() > 0 ? ['files/dicom_elements.cpp', 'files/dicom_image.cpp', 'files/itk.cpp'] : [],
  ],
  # The loops over voxels are left to the compiler to vectorise.
  cpp_args: [segment_args, compiler.get_supported_arguments('-fvect-cost-model=dynamic')],
  dependencies: [client, segment_dependencies, itk],
  link_args: [export_args.format(segment_exports), runtime_args],
  link_depends: segment_exports,
  override_options: batched,
  kwargs: library_options,
)

tenon_segment = declare_dependency(link_with: libtenon_segment, dependencies: tenon)
meson.override_dependency('tenon-segment', tenon_segment)

import('pkgconfig').generate(
  libtenon_segment,
  name: 'tenon-segment',
  filebase: 'tenon-segment',
  description: 'Reads medical scans, and segments them with nnU-Net folders and other networks',
  requires: 'tenon',
)
