#include "os/console.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cwchar>
#include <cwctype>
#include <thread>

namespace tenon::os {

std::vector<std::string> start_command(int count, const char* const* words) {
#if defined(__APPLE__)
  std::setlocale(LC_CTYPE, "UTF-8");
#else
  std::setlocale(LC_CTYPE, "C.UTF-8");
#endif
  // These two become errors of `write`.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return {words, words + count};
}

void on_interrupt(std::function<bool()> handler) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited {};
    sigaction(number, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals, ends = std::move(handler)] {
    int number = 0;
    if (sigwait(&signals, &number) != 0 || !ends()) return;
    // Dying of the signal tells a shell to stop its loop too.
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(number);
    _exit(128 + number);
  }).detach();
}

bool is_terminal(Stream stream) noexcept { return isatty(static_cast<int>(stream)) != 0; }

bool write_all(Stream stream, std::string_view text) {
  const int descriptor = static_cast<int>(stream);
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd wanted{descriptor, POLLOUT, 0};
      poll(&wanted, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

Character first_character(std::string_view text) {
  std::mbstate_t state{};
  wchar_t c = 0;
  const size_t bytes = std::mbrtowc(&c, text.data(), text.size(), &state);
  if (bytes == 0 || bytes > text.size() || !std::iswprint(c)) return {};
  return {bytes, static_cast<char32_t>(c), wcwidth(c)};
}

}  // namespace tenon::os
