#include "io/source.h"

#include <algorithm>

#include "core/host_tasks.h"
#include "core/memory/host_memory.h"
#include "io/system_error.h"

namespace tenon::io {
namespace {

struct Mapping final : Object {
  ~Mapping() override {
    if (address) os::unmap_file(address, size);
  }
  void* address = nullptr;
  int64_t size = 0;
};

struct OpenFile final : Object {
  explicit OpenFile(const std::string& path) : file(path, os::File::Mode::kRead) {}

  void read(int64_t offset, int64_t count, char* into) const {
    const int64_t got = file.read_at(offset, count, into);
    if (got < 0) fail_system("cannot read the file");
    TN_REQUIRE(got == count, kFormat, "the file was truncated while it was being read");
  }

  os::File file;
};

// Any byte but zero is true in a file, and kernels take only 1 for that.
Ref<Storage> as_booleans(Ref<Storage> stored) {
  const std::span bytes(reinterpret_cast<const uint8_t*>(stored->data()), stored->bytes());
  if (std::ranges::all_of(bytes, [](uint8_t byte) { return byte <= 1; })) return stored;
  Ref<Storage> decoded = host_memory::allocate(stored->bytes());
  std::ranges::transform(bytes, decoded->data(), [](uint8_t byte) { return std::byte{byte != 0}; });
  return decoded;
}

// The length of the UTF-8 character that starts `text`, or 0 if none does.
size_t character_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead != 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3F);
  }
  constexpr uint32_t kLeast[] = {0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  return code >= kLeast[length - 2] && code <= 0x10FFFF && !surrogate ? length : 0;
}

}  // namespace

void Progress::advance(int64_t bytes) {
  done = std::min(done + bytes, total);
  if (monitor) monitor->report(done, total);
}

Source Source::open(const std::string& path, Access access, Progress& progress) {
  auto opened = make<OpenFile>(path);
  const std::optional<os::FileStatus> status = opened->file ? opened->file.status() : std::nullopt;
  if (!status) fail_system("cannot open the file");
  TN_REQUIRE(!status->is_folder, kIo, "it is a directory, where one file of tensors was expected");
  TN_REQUIRE(status->is_regular, kIo, "it is a pipe or a device, not a regular file");
  // Reading a mapping of a file that has shrunk ends the process, where a read only fails.
  if (access == Access::kCopy || status->size == 0)
    return {nullptr, status->size, std::move(opened), Origin::kRead, Access::kCopy, progress};
  auto mapping = make<Mapping>();
  mapping->size = status->size;
  const void* data = mapping->address = opened->file.map(mapping->size);
  if (!data) fail_system("cannot map the file");
  return {data, status->size, std::move(mapping), Origin::kMapped, access, progress};
}

Source Source::borrow(std::span<const std::byte> bytes, Access access, Progress& progress) {
  return {bytes.data(), std::ssize(bytes), nullptr, Origin::kBorrowed, access, progress};
}

Source Source::adopt(Ref<Storage> storage, Progress& progress) {
  const Storage& memory = *storage;
  return {memory.data(),    memory.bytes(),   std::move(storage),
          Origin::kAdopted, Access::kInPlace, progress};
}

void Source::require_within(int64_t offset, int64_t count) const {
  TN_REQUIRE(offset <= size_ && count <= size_ - offset, kFormat,
             "the file is truncated: it has {} bytes, but needs {} from offset {}", size_, count,
             offset);
}

std::string_view Source::view(int64_t offset, int64_t count, std::string& spare) const {
  if (offset >= size_) return {};
  count = std::min(count, size_ - offset);
  if (origin_ != Origin::kRead) return {data_ + offset, static_cast<size_t>(count)};
  spare.resize(count);
  read(offset, count, spare.data());
  return spare;
}

void Source::read(int64_t offset, int64_t count, void* into) const {
  require_within(offset, count);
  // On several threads, since faulting in fresh pages takes longer than the copy itself.
  split_copy(count, [&](int64_t begin, int64_t end) {
    char* target = static_cast<char*>(into) + begin;
    if (origin_ == Origin::kRead) {
      static_cast<const OpenFile&>(*owner_).read(offset + begin, end - begin, target);
    } else {
      std::memcpy(target, data_ + offset + begin, end - begin);
    }
  });
  // A load must not keep the file resident twice.
  if (origin_ == Origin::kMapped) os::forget_mapped_pages(data_ + offset, count);
}

Ref<Storage> Source::take(int64_t offset, int64_t count, int64_t alignment) const {
  require_within(offset, count);
  if (access_ == Access::kInPlace && reinterpret_cast<uintptr_t>(data_ + offset) % alignment == 0) {
    UserData owner(reinterpret_cast<uintptr_t>(Ref<Object>(owner_).leak()),
                   [](uintptr_t object) { Ref<Object>::adopt(reinterpret_cast<Object*>(object)); });
    Ref<Storage> storage =
        host_memory::wrap(const_cast<char*>(data_ + offset), count, std::move(owner), false);
    if (origin_ != Origin::kAdopted) storage->expose();
    if (origin_ == Origin::kBorrowed) storage->set_read_only();
    progress_->advance(count);
    return storage;
  }
  constexpr int64_t kChunk = 16 << 20;
  Ref<Storage> storage = host_memory::allocate(count);
  for (int64_t at = 0; at < count; at += kChunk) {
    const int64_t length = std::min(kChunk, count - at);
    read(offset + at, length, storage->data() + at);
    progress_->advance(length);
  }
  return storage;
}

void require_header_size(uint64_t bytes, const char* what) {
  TN_REQUIRE(bytes <= kMaxHeaderBytes, kLimit, "{} has {} bytes; the limit is {}", what, bytes,
             kMaxHeaderBytes);
}

Ref<Storage> decode(Ref<Storage> stored, const Encoding& encoding) {
  if (encoding.dtype == DType::kBool) return as_booleans(std::move(stored));
  if (!encoding.big_endian || encoding.width == 1) return stored;
  Ref<Storage> turned = host_memory::allocate(stored->bytes());
  for (int64_t at = 0; at + encoding.width <= stored->bytes(); at += encoding.width)
    std::reverse_copy(stored->data() + at, stored->data() + at + encoding.width,
                      turned->data() + at);
  return turned;
}

void add_size(Dims& sizes, int64_t size) {
  TN_REQUIRE(size >= 0, kFormat, "a size or stride is negative: {}", size);
  TN_REQUIRE(sizes.size() < kMaxRank, kLimit, "a tensor has more than {} dimensions", kMaxRank);
  sizes.push_back(size);
}

int64_t byte_count(const Dims& sizes, int64_t width) {
  return size_mul(size_product(sizes), width);
}

void add_entry(TensorFile& file, const std::string& name, FunctionRef<Tensor()> read) {
  TN_REQUIRE(file.tensors.size() + file.skipped.size() < kMaxEntries, kLimit,
             "the file has more than {} tensors", kMaxEntries);
  try {
    file.tensors.push_back({name, read()});
  } catch (Error& error) {
    if (error.code == Code::kUnimplemented) return file.skipped.push_back({name, error.message});
    // A view that passes the end of its data is the file's fault, not the caller's.
    if (error.code == Code::kOutOfRange || error.code == Code::kInvalidArgument)
      error.code = Code::kFormat;
    error.message = fmt::format("tensor {}: {}", quoted_text(name), error.message);
    throw;
  }
}

std::string clean_text(std::string_view text) {
  std::string clean(text);
  for (size_t at = 0; at < text.size();) {
    const size_t length = character_length(text.substr(at));
    if (length == 0) clean[at] = '?';
    at += std::max<size_t>(length, 1);
  }
  return clean;
}

std::string quoted_text(std::string_view text) {
  constexpr size_t kLongest = 200;
  return fmt::format("\"{}{}\"", clean_text(text.substr(0, kLongest)),
                     text.size() > kLongest ? "..." : "");
}

void require_utf8(std::string_view text) {
  TN_REQUIRE(clean_text(text) == text, kInvalidArgument, "{} is not UTF-8", quoted_text(text));
}

void in_context(std::string_view context, FunctionRef<void()> action) {
  try {
    action();
  } catch (Error& error) {
    error.message = fmt::format("{}: {}", clean_text(context), error.message);
    throw;
  }
}

}  // namespace tenon::io
