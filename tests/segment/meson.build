if not tenon_segment.found()
  subdir_done()
endif

foreach name : ['nnunet', 'segmenter', 'volume']
  test(
    name,
    executable(
      'test_' + name,
      'test_@0@.c'.format(name),
      c_args: [test_args, '-DHAS_ITK=@0@'.format(itk.length() > 0 ? 1 : 0)],
      include_directories: '..',
      dependencies: [test_dependencies, tenon_segment],
      link_with: support,
      override_options: unoptimised,
    ),
    depends: cuda_emulator,
    protocol: 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    timeout: 300,
  )
endforeach
