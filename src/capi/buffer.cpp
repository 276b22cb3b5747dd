#include <tenon/buffer.h>

#include "capi/buffer.h"
#include "ops/values.h"

using namespace tenon;
using namespace tenon::capi;

namespace {

// A copy, which keeps the memory alive whatever another thread does to the handle.
Buffer buffer_arg(const tn_buffer* handle, const char* name = "buffer") {
  const auto& object = object_arg<BufferObject>(handle, name);
  const UseLock::Hold hold = object.lock.read("the buffer");
  return object.value;
}

void set_cursor(tn_buffer* handle, void (Buffer::*setter)(int64_t), int64_t value) {
  auto& object = object_arg<BufferObject>(handle, "buffer");
  const UseLock::Hold hold = object.lock.write("the buffer");
  (object.value.*setter)(value);
}

// The old memory's deallocator runs when `replacement` ends, outside the lock.
void replace(tn_buffer* handle, Buffer replacement) {
  auto& object = object_arg<BufferObject>(handle, "buffer");
  const UseLock::Hold hold = object.lock.write("the buffer");
  std::swap(object.value, replacement);
}

}  // namespace

TN_DEFINE_HANDLE(buffer, BufferObject)

tn_error* tn_buffer_create(int64_t count, tn_dtype dtype, tn_buffer** out) {
  return produce(__func__, out, [&] {
    return make<BufferObject>(Buffer(nullptr, dtype_arg(dtype)).reallocated(count));
  });
}

tn_error* tn_buffer_create_uninitialized(int64_t count, tn_dtype dtype, tn_buffer** out) {
  return produce(__func__, out,
                 [&] { return make<BufferObject>(Buffer::allocate(count, dtype_arg(dtype))); });
}

tn_error* tn_buffer_wrap(void* data, int64_t count, tn_dtype dtype, tn_access access,
                         uintptr_t user, tn_release_fn release, tn_buffer** out) {
  UserData owner(user, release);
  return produce(__func__, out, [&] {
    return make<BufferObject>(Buffer::wrap(data, count, dtype_arg(dtype), writable_arg(access),
                                           std::move(owner), release != nullptr));
  });
}

tn_error* tn_tensor_buffer(const tn_tensor* tensor, tn_buffer** out) {
  return produce(__func__, out, [&] {
    const auto x = tensor_arg(tensor, "tensor");
    ops::require_data(x);
    return make<BufferObject>(Buffer::behind(x));
  });
}

tn_error* tn_tensor_from_buffer(const tn_buffer* buffer, const int64_t* sizes,
                                const int64_t* strides, size_t rank, tn_device* device,
                                tn_tensor** out) {
  return produce(__func__, out, [&] {
    const Dims dims = dims_arg(sizes, rank, "sizes");
    const Dims steps = strides ? dims_arg(strides, rank, "strides") : dense_strides(dims);
    return buffer_arg(buffer).to_tensor(dims, steps, device_arg(device));
  });
}

tn_error* tn_buffer_reference_count(const tn_buffer* buffer, int64_t* out) {
  return produce(__func__, out,
                 [&] { return object_arg<BufferObject>(buffer, "buffer").references(); });
}

tn_error* tn_buffer_deallocate(tn_buffer* buffer) {
  return guard(__func__, [&] { replace(buffer, Buffer(nullptr, buffer_arg(buffer).dtype())); });
}

tn_error* tn_buffer_reallocate(tn_buffer* buffer, int64_t count) {
  return guard(__func__, [&] { replace(buffer, buffer_arg(buffer).reallocated(count)); });
}

tn_error* tn_buffer_dtype(const tn_buffer* buffer, tn_dtype* out) {
  return produce(__func__, out, [&] { return buffer_arg(buffer).dtype(); });
}

tn_error* tn_buffer_is_read_only(const tn_buffer* buffer, bool* out) {
  return produce(__func__, out, [&] { return buffer_arg(buffer).read_only(); });
}

tn_error* tn_buffer_set_position(tn_buffer* buffer, int64_t position) {
  return guard(__func__, [&] { set_cursor(buffer, &Buffer::set_position, position); });
}

tn_error* tn_buffer_get_position(const tn_buffer* buffer, int64_t* out) {
  return produce(__func__, out, [&] { return buffer_arg(buffer).position(); });
}

tn_error* tn_buffer_set_limit(tn_buffer* buffer, int64_t limit) {
  return guard(__func__, [&] { set_cursor(buffer, &Buffer::set_limit, limit); });
}

tn_error* tn_buffer_get_limit(const tn_buffer* buffer, int64_t* out) {
  return produce(__func__, out, [&] { return buffer_arg(buffer).limit(); });
}

tn_error* tn_buffer_set_capacity(tn_buffer* buffer, int64_t capacity) {
  return guard(__func__, [&] { set_cursor(buffer, &Buffer::set_capacity, capacity); });
}

tn_error* tn_buffer_get_capacity(const tn_buffer* buffer, int64_t* out) {
  return produce(__func__, out, [&] { return buffer_arg(buffer).capacity(); });
}

tn_error* tn_buffer_view(const tn_buffer* buffer, int64_t offset, tn_buffer** out) {
  return produce(__func__, out,
                 [&] { return make<BufferObject>(buffer_arg(buffer).offset_by(offset)); });
}

tn_error* tn_buffer_view_as(const tn_buffer* buffer, tn_dtype dtype, tn_buffer** out) {
  return produce(__func__, out,
                 [&] { return make<BufferObject>(buffer_arg(buffer).as(dtype_arg(dtype))); });
}

tn_error* tn_buffer_equal(const tn_buffer* a, const tn_buffer* b, bool* out) {
  return produce(__func__, out, [&] { return buffer_arg(a, "a") == buffer_arg(b, "b"); });
}

void* tn_buffer_data(const tn_buffer* buffer) {
  try {
    return buffer_arg(buffer).expose();
  } catch (...) {
    return nullptr;
  }
}

tn_error* tn_buffer_read(const tn_buffer* buffer, void* data, size_t bytes) {
  return guard(__func__, [&] {
    check_data(data, bytes);
    buffer_arg(buffer).read(data, bytes);
  });
}

tn_error* tn_buffer_write(tn_buffer* buffer, const void* data, size_t bytes) {
  return guard(__func__, [&] {
    check_data(data, bytes);
    buffer_arg(buffer).write(data, bytes);
  });
}

tn_error* tn_buffer_copy(tn_buffer* buffer, const tn_buffer* source) {
  return guard(__func__, [&] { buffer_arg(buffer).copy_from(buffer_arg(source, "source")); });
}

tn_error* tn_buffer_fill(tn_buffer* buffer, uint8_t byte) {
  return guard(__func__, [&] { buffer_arg(buffer).fill(byte); });
}

tn_error* tn_buffer_zero(tn_buffer* buffer) {
  return guard(__func__, [&] { buffer_arg(buffer).fill(0); });
}

tn_error* tn_buffer_compare(const tn_buffer* a, const tn_buffer* b, int32_t* out) {
  return produce(__func__, out, [&] { return buffer_arg(a, "a").compare(buffer_arg(b, "b")); });
}

tn_error* tn_buffer_find(const tn_buffer* buffer, uint8_t byte, int64_t* out) {
  return produce(__func__, out, [&] { return buffer_arg(buffer).find(byte); });
}
