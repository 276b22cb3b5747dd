// Libraries that are loaded on demand, and never unloaded.
#pragma once

#include <string>

namespace tenon::os {

// Null, with the reason in `failure`, if it cannot be loaded. Windows looks for a bare name only
// in own_folder().
void* load_library(const std::string& name, std::string& failure);
void* find_symbol(void* library, const char* name) noexcept;

// The folder of the file that holds this code, with its final separator.
std::string own_folder();
// An environment variable that names code to load. Empty in a set-user-ID program.
std::string trusted_variable(const char* name);

}  // namespace tenon::os
