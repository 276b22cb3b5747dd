#include "os/library.h"

#include "os/path.h"
#include "os/windows/system.h"

namespace tenon::os {

void* load_library(const std::string& name, std::string& failure) {
  // The usual search takes in the working folder, where anyone may have put a file of that name.
  const std::string path = folder_of(name).empty() ? own_folder() + name : name;
  const HMODULE library =
      LoadLibraryExW(system_path(path).c_str(), nullptr,
                     LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  if (library) return library;
  const DWORD error = GetLastError();
  failure = path + (error == ERROR_MOD_NOT_FOUND ? ": it, or a library that it needs, is missing"
                                                 : ": Windows error " + std::to_string(error));
  return nullptr;
}

void* find_symbol(void* library, const char* name) noexcept {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

std::string own_folder() {
  HMODULE self = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      reinterpret_cast<LPCWSTR>(&own_folder), &self);
  return folder_of(narrow(
      text_from([&](wchar_t* into, DWORD room) { return GetModuleFileNameW(self, into, room); })));
}

std::string trusted_variable(const char* name) {
  const std::wstring key = wide(name);
  return narrow(text_from(
      [&](wchar_t* into, DWORD room) { return GetEnvironmentVariableW(key.c_str(), into, room); }));
}

}  // namespace tenon::os
