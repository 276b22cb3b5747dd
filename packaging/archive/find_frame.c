/* Where the static libraries' own unwinder looks for a frame's description, on Linux. */
#include <stddef.h>

const void* _Unwind_Find_FDE(void* address, void* bases);

/* The same function of the program's unwinder, if it has one. It gets that name in the archive. */
__attribute__((weak)) const void* program_find_frame(void* address, void* bases);

/* `gcc -static` writes no index of frames, and registers them only with the program's unwinder. */
const void* find_frame(void* address, void* bases) {
  const void* found = _Unwind_Find_FDE(address, bases);
  return found == NULL && program_find_frame != NULL ? program_find_frame(address, bases) : found;
}
