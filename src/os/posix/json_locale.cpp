#include "os/json_locale.h"

#include <langinfo.h>

#include <clocale>
#include <cstring>

#if defined(__APPLE__)
#include <xlocale.h>
#endif

namespace tenon::os {

JsonLocale::JsonLocale() noexcept {
  // glibc gives its built-in "C" locale without allocating.
  if (std::strlen(nl_langinfo(RADIXCHAR)) > 1) host_ = uselocale(newlocale(LC_ALL_MASK, "C", {}));
}

JsonLocale::~JsonLocale() {
  if (host_) freelocale(uselocale(static_cast<locale_t>(host_)));
}

}  // namespace tenon::os
