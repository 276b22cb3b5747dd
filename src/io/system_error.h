#pragma once

#include <cerrno>

#include "core/error.h"
#include "os/file.h"

namespace tenon::io {

// Fails with the reason that errno gives.
[[noreturn]] inline void fail_system(const char* action) {
  const Code code = errno == ENOMEM ? Code::kOutOfMemory : Code::kIo;
  fail(code, "{}: {}", action, os::failure_reason());
}

}  // namespace tenon::io
