tenon_pretrained = dependency('', required: false)

pretrained_sources = []
pretrained_dependencies = []
subdir('tokenizer')
subdir('media')
foreach needed : pretrained_dependencies
  if not needed.found()
    subdir_done()
  endif
endforeach

pretrained_sources += files(
  'decoding/cache.cpp',
  'decoding/decoder.cpp',
  'decoding/generation.cpp',
  'decoding/sampler.cpp',
  'decoding/settings.cpp',
  'families/bert.cpp',
  'families/distilbert.cpp',
  'families/families.cpp',
  'families/gpt2.cpp',
  'families/llama.cpp',
  'folder.cpp',
  'generation_api.cpp',
  'model.cpp',
  'network/blocks.cpp',
  'network/network.cpp',
  'network/rotary.cpp',
  'network/text.cpp',
  'pretrained_api.cpp',
  'saving.cpp',
  'tasks/batches.cpp',
  'tasks/pooling.cpp',
  'tuning/lora.cpp',
  'weights.cpp',
)

pretrained_exports = meson.current_source_dir() / 'tenon_pretrained.map'

libtenon_pretrained = shared_library(
  'tenon_pretrained',
  pretrained_sources,
  cpp_args: '-DTENON_HAS_ONNX=@0@'.format(tenon_onnx.found().to_int()),
  dependencies: [client, pretrained_dependencies, tenon_onnx, threads],
  link_args: [export_args.format(pretrained_exports), runtime_args],
  link_depends: pretrained_exports,
  override_options: batched,
  kwargs: library_options,
)

tenon_pretrained = declare_dependency(link_with: libtenon_pretrained, dependencies: tenon)
meson.override_dependency('tenon-pretrained', tenon_pretrained)

import('pkgconfig').generate(
  libtenon_pretrained,
  name: 'tenon-pretrained',
  filebase: 'tenon-pretrained',
  description: 'Opens Hugging Face folders, and runs and fine-tunes their models',
  requires: 'tenon',
)
