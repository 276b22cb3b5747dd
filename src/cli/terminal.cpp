#include "terminal.h"

#include <chrono>
#include <cmath>
#include <mutex>

#include "os/console.h"
#include "text.h"

namespace tenon::cli {
namespace {

const auto kProgressStart = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);

// The thread that takes signals prints too.
std::mutex status_mutex;
size_t status_width = 0;
bool status_ended = false;

// It wipes the old line with spaces, which every terminal understands.
void show_status(std::string_view line, bool is_last = false) {
  const std::lock_guard lock(status_mutex);
  if (status_ended) return;
  const std::string wipe = status_width > 0 ? "\r" + std::string(status_width, ' ') + "\r" : "";
  os::write_all(os::Stream::kError, wipe + std::string(line));
  status_width = line.ends_with('\n') ? 0 : line.size();
  status_ended = is_last;
}

}  // namespace

void print_result(std::string_view text) {
  if (!os::write_all(os::Stream::kOutput, text) && errno != EPIPE)
    fail_on("standard output", "write");
}

void print_failure(std::string_view message) {
  show_status("tenon: " + printable(message) + '\n', true);
}
void print_notice(std::string_view message) { show_status("tenon: " + printable(message) + '\n'); }

Progress::Progress(std::string activity) : activity_(std::move(activity)) {
  if (!os::is_terminal(os::Stream::kError)) return;
  const tn_progress_fn forward = [](uintptr_t self, int64_t done, int64_t total) {
    reinterpret_cast<Progress*>(self)->report(done, total);
  };
  monitor_ = get(tn_monitor_create, forward, reinterpret_cast<uintptr_t>(this), nullptr);
  report(0, 0);
}

Progress::~Progress() {
  if (!shown_.empty()) show_status("");
}

void Progress::report(int64_t done, int64_t total) {
  if (!monitor_ || std::chrono::steady_clock::now() < kProgressStart) return;
  const double share = total > 0 ? static_cast<double>(done) / static_cast<double>(total) : 0;
  std::string line = fmt::format("{} {}%", activity_, static_cast<int>(100 * share));
  // A guess from the first moments would be wild.
  if (const double seconds = stopwatch_.ms() / 1000; share > 0 && seconds > 1) {
    const auto left = static_cast<int64_t>(std::ceil(seconds * (1 - share) / share));
    line += fmt::format(", {}:{:02} left", left / 60, left % 60);
  }
  if (line != shown_) show_status(shown_ = std::move(line));
}

}  // namespace tenon::cli
