#include "os/json_locale.h"

#include <clocale>
#include <cstring>
#include <cwchar>
#include <new>

namespace tenon::os {
namespace {

constexpr size_t kLongestName = 256;

struct HostLocale {
  int scope;
  wchar_t name[kLongestName];
};

}  // namespace

JsonLocale::JsonLocale() noexcept {
  if (std::strlen(std::localeconv()->decimal_point) <= 1) return;
  auto* const host = new (std::nothrow) HostLocale;
  if (!host) return;
  host->scope = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
  wcsncpy_s(host->name, kLongestName, _wsetlocale(LC_NUMERIC, nullptr), _TRUNCATE);
  _wsetlocale(LC_NUMERIC, L"C");
  host_ = host;
}

JsonLocale::~JsonLocale() {
  const auto* const host = static_cast<HostLocale*>(host_);
  if (!host) return;
  _wsetlocale(LC_NUMERIC, host->name);
  _configthreadlocale(host->scope);
  delete host;
}

}  // namespace tenon::os
