#include "client/staging.h"

#include <filesystem>
#include <fstream>
#include <set>
#include <utility>

#include "os/disk.h"
#include "os/path.h"

namespace tenon::client {
namespace {

namespace fs = std::filesystem;

// The last link may point at a file that does not exist yet.
fs::path target_of(const std::string& path) {
  const std::optional<std::string> target = os::follow_links(path);
  const auto folder = target ? os::real_path(os::folder_of(*target) + ".") : std::nullopt;
  if (!folder) fail_on(path, "write in its folder");
  return fs::path(*folder) / fs::path(*target).filename();
}

// Gives the new file the old one's owner and permissions, and gets it onto the disk.
void settle(const std::string& fresh, const std::string& target, const std::string& path) {
  os::File file(fresh, os::File::Mode::kSettle);
  if (file) file.take_permissions_of(target);
  if (!file || !file.flush() || !file.close()) fail_on(path, "write the file");
}

// Whether `source` spells the file's name as an index of shards does, or as ONNX's external data.
bool names_part(const fs::path& source, const std::string& name) {
  std::string location = "location\x12";
  for (size_t rest = name.size(); rest > 0; rest >>= 7)
    location += static_cast<char>(rest > 127 ? rest | 128 : rest);
  std::ifstream file(os::disk::openable(source), std::ios::binary);
  const std::string wanted = source.extension() == ".json" ? '"' + name + '"' : location + name;
  std::string window;
  std::string block(size_t{1} << 20, '\0');
  while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
    window.erase(0, window.size() - std::min(window.size(), wanted.size()))
        .append(block, 0, file.gcount());
    if (window.find(wanted) != window.npos) return true;
  }
  return false;
}

}  // namespace

void Staging::require_no_input(const std::string& path) const {
  std::error_code error;
  const auto refuse = [&](const std::string& input) {
    throw WrongUsage(fmt::format("the output {} would replace the input {}", path, input));
  };
  for (const std::string& input : inputs_) {
    if (os::disk::equivalent(input, path, error)) refuse(input);
  }
  if (!os::disk::is_regular_file(source_, error)) return;
  // A part lies in the source's folder or below it, perhaps as a link.
  const fs::path folder = fs::absolute(source_).parent_path();
  std::set<fs::path> names{os::disk::relative(path, folder, error)};
  for (const fs::path& entry : os::disk::entries(folder, error)) {
    if (os::disk::equivalent(entry, path, error)) names.insert(entry.filename());
  }
  for (const fs::path& name : names) {
    if (!name.empty() && *name.begin() != ".." && names_part(source_, name.generic_string()))
      refuse((folder / name).string());
  }
}

std::string Staging::stage(const std::string& path) {
  if (const std::optional<os::FileStatus> old = os::status_of(path)) {
    if (old->is_folder) fail(TN_ERROR_IO, "{}: it is a directory", path);
    if (!old->is_regular)
      fail(TN_ERROR_IO, "{}: it is a pipe or a device, not a regular file", path);
    require_no_input(path);
    if (!os::may_write(path)) fail_on(path, "write the file");
  } else if (errno != ENOENT) {
    fail_on(path, "write the file");
  }
  const std::string target = target_of(path).string();

  const std::lock_guard lock(mutex_);
  if (ended_) fail("interrupted");
  for (const Entry& entry : entries_) {
    if (entry.target == target) throw WrongUsage("two outputs would both be written to " + path);
  }
  const auto folder = os::create_temporary_folder(os::folder_of(target) + ".tenon-");
  if (!folder) fail_on(path, "write in its folder");
  constexpr size_t kLongestExtension = 16;
  const std::string name = path.substr(os::folder_of(path).size());
  std::string ending = name.substr(name.size() - std::min(name.size(), kLongestExtension));
  // Half a character is no name on Windows or macOS.
  while (!ending.empty() && (ending[0] & 0xC0) == 0x80) ending.erase(0, 1);
  entries_.push_back({path, target, *folder, *folder + "/new-" + ending});
  return entries_.back().fresh;
}

void Staging::publish() {
  for (const Entry& entry : entries_) settle(entry.fresh, entry.target, entry.path);
  const std::lock_guard lock(mutex_);
  if (ended_) fail("interrupted");
  for (Entry& entry : entries_) {
    const std::string old = entry.folder + "/old";
    // A link leaves no moment without a file, but not every file system has links.
    entry.has_old = os::link_file(entry.target, old) ||
                    (os::disk::is_regular_file(entry.target) && os::move_file(entry.target, old));
    if (!os::move_file(entry.fresh, entry.target)) fail_on(entry.path, "replace the file");
    entry.published = true;
  }
}

void Staging::commit() {
  publish();
  const std::lock_guard lock(mutex_);
  if (!ended_) clean_up(true);
}

void Staging::discard() {
  const std::lock_guard lock(mutex_);
  if (!ended_) clean_up(false);
}

bool Staging::end(bool succeeded) noexcept {
  const std::lock_guard lock(mutex_);
  if (std::exchange(ended_, true)) return false;
  clean_up(succeeded);
  return true;
}

void Staging::clean_up(bool succeeded) noexcept {
  for (const Entry& entry : entries_) {
    if (!succeeded && entry.has_old) {
      // If the old file cannot go back, its folder must stay.
      if (!os::move_file(entry.folder + "/old", entry.target)) continue;
    } else if (!succeeded && entry.published) {
      os::remove_file(entry.target);
    }
    // After a signal, the main thread may still be adding or renaming a file.
    std::error_code error;
    for (int tries = 0; tries < 10 && os::disk::exists(entry.folder, error); ++tries)
      os::disk::remove_all(entry.folder, error);
  }
  // After the end, the other thread may still be reading the list.
  if (!ended_) entries_.clear();
}

}  // namespace tenon::client
