// Where OpenBLAS's functions come from. A static archive links them in, and defines this itself.
#pragma once

namespace tenon::cpu::blas {

// Null for an unknown name. The first call loads the library, and fails if it cannot.
void* find_function(const char* name);

}  // namespace tenon::cpu::blas
