project('openblas', version: '0.3.21', license: 'BSD-3-Clause')

# Only cblas.h, since Tenon loads the library at run time.
subdir('public')
