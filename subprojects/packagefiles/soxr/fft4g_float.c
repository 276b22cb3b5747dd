// What filter.c needs of fft4g32.c, whose table of transforms would replace that of PFFFT.
#include "src/filter.h"
#define FFT4G_FLOAT
#include "src/fft4g.c"
