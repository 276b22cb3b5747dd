#include "text_inputs.h"

#include <cstdio>

namespace tenon::cli {
namespace {

constexpr size_t kMostTextBytes = size_t{1} << 30;

// `read` fills a block, and gives its count, or -1 on failure.
template <class Read>
std::string whole_stream(const std::string& name, const Read& read) {
  std::string text;
  std::string block(size_t{1} << 16, '\0');
  while (const int64_t count = read(block)) {
    if (count < 0) fail_on(name, "read it");
    text.append(block, 0, count);
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
      fail("{}: it is UTF-16; save it as UTF-8", name);
    if (std::string_view(block.data(), count).find('\0') != text.npos)
      fail("{}: it is not text, since it holds a zero byte", name);
    if (text.size() > kMostTextBytes) fail("{}: it passes the limit of 1 GiB of text", name);
  }
  size_t kept = 0;
  for (size_t at = text.starts_with("\xEF\xBB\xBF") ? 3 : 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at];
  }
  text.resize(kept);
  return text;
}

std::string whole_file(const std::string& path) {
  if (path == "-") {
    return whole_stream("standard input", [](std::string& block) {
      const size_t count = std::fread(block.data(), 1, block.size(), stdin);
      return std::ferror(stdin) != 0 ? -1 : static_cast<int64_t>(count);
    });
  }
  const os::File file(path, os::File::Mode::kReadStream);
  if (!file) fail_on(path, "read the file");
  return whole_stream(
      path, [&](std::string& block) { return file.read_next(std::ssize(block), block.data()); });
}

void append_lines(std::string_view text, std::vector<std::string>& lines) {
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

}  // namespace

std::vector<std::string> input_texts(const Arguments& arguments) {
  std::vector<std::string> texts = arguments.task.texts;
  if (texts.empty() && arguments.inputs.empty()) append_lines(whole_file("-"), texts);
  for (const std::string& path : arguments.inputs) {
    if (arguments.task.splits_lines) {
      append_lines(whole_file(path), texts);
    } else {
      texts.push_back(whole_file(path));
    }
  }
  if (texts.empty()) throw WrongUsage("expected --text, files, or lines on standard input");
  return texts;
}

std::vector<std::string> input_paths(const Arguments& arguments) {
  if (!arguments.task.texts.empty() || arguments.task.query)
    throw WrongUsage("this model takes files, not text");
  std::vector<std::string> paths = arguments.inputs;
  if (paths.empty()) append_lines(whole_file("-"), paths);
  std::erase(paths, "");
  if (paths.empty()) throw WrongUsage("expected files, or their paths on standard input");
  return paths;
}

}  // namespace tenon::cli
