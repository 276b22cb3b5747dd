#include "allocator.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <new>

// The allocator underneath is AddressSanitizer's or the C library's.
#if SANITIZED
#define UNDERLYING(name) __asm__("__interceptor_" name)
#else
#define UNDERLYING(name) __asm__("__libc_" name)
#endif
void* real_malloc(size_t size) UNDERLYING("malloc");
void* real_calloc(size_t count, size_t size) UNDERLYING("calloc");
void* real_realloc(void* block, size_t size) UNDERLYING("realloc");
void* real_memalign(size_t alignment, size_t size) UNDERLYING("memalign");
void real_free(void* block) UNDERLYING("free");

// The loader allocates before AddressSanitizer has started.
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))
#define CALLER __builtin_return_address(0)

namespace {

constexpr int kMaxFrames = 24;

bool is_exposed = false;
int64_t failing_number = 0;
bool fault_lasts = false;
int64_t counted = 0;
int64_t refused = 0;
int64_t live = 0;
uintptr_t spared_start = 0;
uintptr_t spared_end = 0;
const int* sparing_flag = nullptr;
void* refusal_frames[kMaxFrames];
int refusal_depth = 0;

UNCHECKED int64_t add(int64_t& counter, int64_t amount) {
  return __atomic_add_fetch(&counter, amount, __ATOMIC_RELAXED);
}

UNCHECKED bool refuses() {
  if (!__atomic_load_n(&is_exposed, __ATOMIC_ACQUIRE)) return false;
  if (sparing_flag && *sparing_flag) return false;
  const int64_t number = add(counted, 1);
  if (failing_number == 0 || number < failing_number) return false;
  if (number > failing_number && !fault_lasts) return false;
  if (add(refused, 1) == 1) refusal_depth = backtrace(refusal_frames, kMaxFrames);
  errno = ENOMEM;
  return true;
}

UNCHECKED bool refuses(const void* caller) {
  const auto address = reinterpret_cast<uintptr_t>(caller);
  if (address >= spared_start && address < spared_end) return false;
  // AddressSanitizer calls malloc as each thread starts, and dies if that fails.
  if (SANITIZED && __atomic_load_n(&is_exposed, __ATOMIC_ACQUIRE) &&
      syscall(SYS_gettid) != getpid())
    return false;
  return refuses();
}

UNCHECKED void* tallied(void* block) {
  if (block && !SANITIZED) add(live, 1);
  return block;
}

void* new_block(size_t size) noexcept { return refuses() ? nullptr : tallied(real_malloc(size)); }

void* or_throw(void* block) {
  if (!block) throw std::bad_alloc();
  return block;
}

}  // namespace

void plan_fault(int64_t number, bool lasting) {
  // Its first call loads the unwinder.
  if (refusal_depth == 0) refusal_depth = backtrace(refusal_frames, 1);
  failing_number = number;
  fault_lasts = lasting;
  counted = refused = 0;
}

bool expose_allocations(bool exposed) {
  return __atomic_exchange_n(&is_exposed, exposed, __ATOMIC_ACQ_REL);
}
int64_t allocations_counted() { return add(counted, 0); }
int64_t allocations_refused() { return add(refused, 0); }
int64_t live_allocations() { return add(live, 0); }
void print_refusal() { backtrace_symbols_fd(refusal_frames, refusal_depth, STDERR_FILENO); }

bool refused_to_dependency() {
  for (int i = 0; allocations_refused() > 0 && i < refusal_depth; ++i) {
    Dl_info frame{};
    if (dladdr(refusal_frames[i], &frame) == 0) continue;
    if (std::strstr(frame.dli_fname, "/libtenon.so")) break;
    if (std::strstr(frame.dli_fname, "/libtenon_onnx.so")) break;
    for (const char* name : {"/libzip.so", "/libprotobuf.so", "/libonnx_proto.so"}) {
      if (std::strstr(frame.dli_fname, name)) return true;
    }
  }
  return false;
}

#if SANITIZED
// LeakSanitizer knows the loader's blocks by their caller, which is now this file.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:ld-linux\nleak:libzip.so\nleak:libprotobuf.so\nleak:libonnx_proto.so\n";
}
#endif

void spare_library(const char* name) {
  const auto visit = [](dl_phdr_info* library, size_t /*size*/, void* wanted) {
    if (!std::strstr(library->dlpi_name, static_cast<const char*>(wanted))) return 0;
    for (int i = 0; i < library->dlpi_phnum; ++i) {
      const auto& segment = library->dlpi_phdr[i];
      if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) continue;
      spared_start = library->dlpi_addr + segment.p_vaddr;
      spared_end = spared_start + segment.p_memsz;
    }
    return 1;
  };
  dl_iterate_phdr(visit, const_cast<char*>(name));
}

void spare_while(const int* flag) { sparing_flag = flag; }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.

UNCHECKED void* malloc(size_t size) noexcept {
  return refuses(CALLER) ? nullptr : tallied(real_malloc(size));
}

UNCHECKED void* calloc(size_t count, size_t size) noexcept {
  return refuses(CALLER) ? nullptr : tallied(real_calloc(count, size));
}

UNCHECKED void* realloc(void* block, size_t size) noexcept {
  if (refuses(CALLER)) return nullptr;
  void* moved = real_realloc(block, size);
  if (block && size == 0 && !SANITIZED) add(live, -1);
  return block ? moved : tallied(moved);
}

UNCHECKED void* memalign(size_t alignment, size_t size) noexcept {
  return refuses(CALLER) ? nullptr : tallied(real_memalign(alignment, size));
}

UNCHECKED void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return memalign(alignment, size);
}

UNCHECKED int posix_memalign(void** out, size_t alignment, size_t size) noexcept {
  *out = memalign(alignment, size);
  return *out ? 0 : ENOMEM;
}

UNCHECKED void free(void* block) noexcept {
  if (block && !SANITIZED) add(live, -1);
  real_free(block);
}

UNCHECKED void* mmap(void* address, size_t size, int protection, int flags, int file,
                     off_t offset) noexcept {
  if (refuses(CALLER)) return MAP_FAILED;
  const long start = syscall(SYS_mmap, address, size, protection, flags, file, offset);
  if (start != -1) add(live, 1);
  return reinterpret_cast<void*>(start);
}

UNCHECKED int munmap(void* address, size_t size) noexcept {
  add(live, -1);
  return static_cast<int>(syscall(SYS_munmap, address, size));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// The C++ library's operators call malloc, but AddressSanitizer's do not.
void* operator new(size_t size) { return or_throw(new_block(size)); }
void* operator new[](size_t size) { return or_throw(new_block(size)); }
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept { return new_block(size); }
void* operator new[](size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return new_block(size);
}
void operator delete(void* block) noexcept { free(block); }
void operator delete[](void* block) noexcept { free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { free(block); }
void operator delete[](void* block, size_t /*size*/) noexcept { free(block); }
