// Reference counting, and the tag by which the ABI tells handles apart.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace tenon {

// A handle type, identified by its address. `name` is the C type's.
struct Kind {
  const char* name;
  bool lent = false;  // to a callback, from the stack: nothing may take a reference
};

inline constexpr Kind kInternalKind{"internal object"};

class Object {
 public:
  explicit Object(const Kind& kind = kInternalKind) noexcept : kind_(&kind) {}
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  const Kind& kind() const noexcept { return *kind_; }
  int64_t references() const noexcept { return references_.load(std::memory_order_acquire); }
  // For an object that is never destroyed, before anyone shares it. Threads then do not contend
  // for its count.
  void make_immortal() noexcept { immortal_ = true; }
  void retain() const noexcept {
    if (!immortal_) references_.fetch_add(1, std::memory_order_relaxed);
  }
  void release() const noexcept {
    if (immortal_) return;
    if (references() == 1 || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) dispose();
  }

 protected:
  virtual void dispose() const noexcept { delete this; }

 private:
  const Kind* kind_;
  mutable std::atomic<int64_t> references_{1};
  bool immortal_ = false;
};

// An object that may own a long chain of its like. The chain is freed in a loop, not by recursion.
class ChainedObject : public Object {
 public:
  using Object::Object;

 private:
  void dispose() const noexcept final;
  mutable const ChainedObject* next_to_free_ = nullptr;
};

// An owning pointer. T may be incomplete wherever it is not dereferenced.
template <class T>
class Ref {
 public:
  Ref() noexcept = default;
  Ref(std::nullptr_t) noexcept {}
  explicit Ref(T* shared) noexcept : object_(shared) {
    if (object_) object_->retain();
  }
  Ref(const Ref& other) noexcept : object_(other.object_) {
    if (object_) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <class U, class = std::enable_if_t<std::is_convertible_v<U*, T*>>>
  Ref(Ref<U> other) noexcept : object_(other.leak()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  // Takes over a reference that the caller holds.
  static Ref adopt(T* owned) noexcept {
    Ref result;
    result.object_ = owned;
    return result;
  }
  // Hands the reference to the caller.
  Object* leak() noexcept { return std::exchange(object_, nullptr); }

  T* get() const noexcept { return static_cast<T*>(object_); }
  T* operator->() const noexcept { return get(); }
  T& operator*() const noexcept { return *get(); }
  explicit operator bool() const noexcept { return object_ != nullptr; }
  bool operator==(const Ref& other) const noexcept = default;

 private:
  Object* object_ = nullptr;
};

template <class T, class... Args>
Ref<T> make(Args&&... args) {
  return Ref<T>::adopt(new T(std::forward<Args>(args)...));
}

// A number greater than all earlier ones. Every change to a storage or a module takes one, so the
// largest stamp in a tree tells whether anything in it has changed.
uint64_t next_stamp() noexcept;

}  // namespace tenon
