// With MP3 support, id3.c takes the names of genres from LAME, which is not built.
#include "sfconfig.h"

#undef HAVE_MPEG
#define HAVE_MPEG 0
#include "id3.c"
