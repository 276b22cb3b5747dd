// Upstream generates this header for compilers older than C99.
#include <stdint.h>
