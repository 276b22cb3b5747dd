// The locale in which JSON can be parsed.
#pragma once

namespace tenon::os {

// Hold one while nlohmann's parser runs. It hands strtod the first byte of the locale's decimal
// point, and aborts if that was not all of it, as in Pashto.
class JsonLocale {
 public:
  JsonLocale() noexcept;
  JsonLocale(const JsonLocale&) = delete;
  JsonLocale& operator=(const JsonLocale&) = delete;
  ~JsonLocale();

 private:
  // The host's locale, if the thread has left it.
  void* host_ = nullptr;
};

}  // namespace tenon::os
