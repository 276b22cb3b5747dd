# Programs include these as <opus/NAME>.
foreach name : ['opus.h', 'opus_defines.h', 'opus_multistream.h', 'opus_types.h']
  configure_file(input: '../../include' / name, output: name, copy: true)
endforeach
