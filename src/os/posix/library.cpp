#include "os/library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

#include "os/path.h"

namespace tenon::os {

void* load_library(const std::string& name, std::string& failure) {
  void* const library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library) failure = dlerror();
  return library;
}

void* find_symbol(void* library, const char* name) noexcept { return dlsym(library, name); }

std::string own_folder() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&own_folder), &self);
  return folder_of(self.dli_fname ? self.dli_fname : "");
}

std::string trusted_variable(const char* name) {
#if defined(__APPLE__)
  const char* const value = issetugid() ? nullptr : std::getenv(name);
#else
  const char* const value = secure_getenv(name);
#endif
  return value ? value : "";
}

}  // namespace tenon::os
