#include "client/json.h"

#include <fstream>

#include "os/disk.h"
#include "os/json_locale.h"

namespace tenon::client {
namespace {

constexpr int kDeepest = 64;

// Bounds the nesting, since copies recurse, and turns the numbers that JSON lacks into null.
void prepare(std::string& text, const std::string& name) {
  int depth = 0;
  std::string cleaned;
  size_t copied = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\';
    } else if (c == '[' || c == '{') {
      ++depth;
      REQUIRE(depth <= kDeepest, LIMIT, "{}: it nests more than {} deep", name, kDeepest);
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == 'N' || c == 'I' || c == '-') {
      for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (text.compare(i, word.size(), word) != 0) continue;
        cleaned.append(text, copied, i - copied).append("null");
        copied = i + word.size();
        i = copied - 1;
        break;
      }
    }
  }
  if (copied > 0) text = cleaned.append(text, copied);
}

}  // namespace

void require_content(const Path& path) {
  constexpr std::string_view kPointer = "version https://git-lfs";
  std::string start(kPointer.size(), '\0');
  std::ifstream(os::disk::openable(path), std::ios::binary).read(start.data(), std::ssize(start));
  REQUIRE(start != kPointer, FORMAT,
          "{}: it is a Git LFS pointer, and not the file itself; run `git lfs pull` in its folder",
          path.string());
}

std::string read_file(const Path& path, int64_t most) {
  std::error_code error;
  const uintmax_t size = os::disk::file_size(path, error);
  REQUIRE(!error, IO, "{}: cannot read the file: {}", path.string(), error.message());
  REQUIRE(size <= static_cast<uintmax_t>(most), LIMIT, "{}: it has {} bytes, and the limit is {}",
          path.string(), size, most);
  require_content(path);
  std::string bytes(size, '\0');
  if (!std::ifstream(os::disk::openable(path), std::ios::binary)
           .read(bytes.data(), std::ssize(bytes)))
    fail_on(path.string(), "read the file");
  return bytes;
}

void write_file(const Path& path, std::string_view bytes) {
  std::ofstream file(os::disk::openable(path), std::ios::binary);
  file.write(bytes.data(), std::ssize(bytes));
  file.close();
  if (!file) fail_on(path.string(), "write the file");
}

Entry::Entry(Json value, std::string name)
    : root_(std::make_shared<Json>(std::move(value))),
      value_(root_.get()),
      name_(std::move(name) + ":") {}

Entry::Entry(const Entry& parent, const Json* value, const std::string& step)
    : root_(parent.root_),
      value_(value),
      name_(parent.name_ + (parent.name_.ends_with(':') ? " " : ".") + step) {}

Entry Entry::parse(std::string text, std::string name) {
  prepare(text, name);
  try {
    const os::JsonLocale locale;
    Json value = Json::parse(text);
    return {std::move(value), std::move(name)};
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail(TN_ERROR_FORMAT, "{}: it is not JSON in UTF-8:{}", name,
         reason.substr(reason.find(' '), 200));
  }
}

Entry Entry::read(const Path& path, int64_t most_bytes) {
  return parse(read_file(path, most_bytes), path.string());
}

Entry Entry::read_if_present(const Path& path) {
  return os::disk::exists(path) ? read(path) : Entry(nullptr, path.string());
}

void Entry::refuse(const std::string& reason, tn_code code) const {
  std::string shown =
      value_ ? value_->dump(-1, ' ', true, Json::error_handler_t::replace) : "absent";
  if (shown.size() > 100) shown = shown.substr(0, 100) + "...";
  fail(code, "{}{} is {}, but {}", name_, name_.ends_with(':') ? " it" : "", shown, reason);
}

const Json& Entry::json() const {
  if (!value_) refuse("it is needed");
  return *value_;
}

Entry Entry::operator[](const std::string& key) const {
  if (*this && !is_object()) refuse("an object is needed");
  return {*this, has(key) ? &value_->at(key) : nullptr, key};
}

Entry Entry::operator[](size_t index) const {
  if (*this && !is_list()) refuse("a list is needed");
  const bool exists = *this && index < value_->size();
  return {*this, exists ? &value_->at(index) : nullptr, std::to_string(index)};
}

std::vector<Entry> Entry::items() const {
  std::vector<Entry> entries;
  if (*this && !is_list()) refuse("a list is needed");
  for (size_t i = 0; *this && i < value_->size(); ++i) entries.push_back((*this)[i]);
  return entries;
}

std::vector<std::pair<std::string, Entry>> Entry::members() const {
  std::vector<std::pair<std::string, Entry>> entries;
  if (!*this) return entries;
  if (!is_object()) refuse("an object is needed");
  for (auto member = value_->begin(); member != value_->end(); ++member)
    entries.emplace_back(member.key(), Entry(*this, &member.value(), member.key()));
  return entries;
}

const std::string& Entry::text() const {
  if (!is_text()) refuse("a string is needed");
  return value_->get_ref<const std::string&>();
}

double Entry::real() const {
  if (!value_ || !value_->is_number()) refuse("a number is needed");
  return value_->get<double>();
}

bool Entry::flag(bool fallback) const {
  if (!*this) return fallback;
  if (!value_->is_boolean()) refuse("true or false is needed");
  return value_->get<bool>();
}

int64_t Entry::integer(int64_t least, int64_t most) const {
  const double number = value_ && value_->is_number() ? value_->get<double>() : NAN;
  if (!(number >= static_cast<double>(least) && number <= static_cast<double>(most)) ||
      number != std::trunc(number))
    refuse(fmt::format("a whole number from {} to {} is needed", least, most));
  return static_cast<int64_t>(number);
}

Sizes Entry::integers(int64_t least, int64_t most) const {
  if (*this && !is_list()) return {integer(least, most)};
  Sizes numbers;
  for (const Entry& item : items()) numbers.push_back(item.integer(least, most));
  return numbers;
}

std::vector<double> Entry::reals() const {
  if (*this && !is_list()) return {real()};
  std::vector<double> numbers;
  for (const Entry& item : items()) numbers.push_back(item.real());
  return numbers;
}

}  // namespace tenon::client
