types = configuration_data({
  'INCLUDE_INTTYPES_H': 0,
  'INCLUDE_STDINT_H': 1,
  'INCLUDE_SYS_TYPES_H': 0,
})
foreach bits : ['16', '32', '64']
  types.set('SIZE' + bits, f'int@bits@_t')
  types.set('USIZE' + bits, f'uint@bits@_t')
endforeach
configure_file(input: 'config_types.h.in', output: 'config_types.h', configuration: types)
