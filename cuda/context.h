// A stream with its memory pool, and the graphs captured from it. Callers make its GPU current.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "call.h"
#include "runtime.h"

namespace tenon::cuda {

template <auto kDestroy>
struct Destroy {
  template <class T>
  void operator()(T* handle) const noexcept {
    ignore(kDestroy(handle));
  }
};

// Owns a handle of the runtime's.
template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<kDestroy>>;
using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;
using OwnedEvent = Owned<cudaEvent_t, cudaEventDestroy>;

// The stream's GPU must be current.
OwnedEvent record_event(Stream stream, unsigned flags = cudaEventDisableTiming);
void wait_for_event(Stream stream, const OwnedEvent& event);

}  // namespace tenon::cuda

namespace tenon::plugin {

struct Event {
  int device;
  cuda::OwnedEvent handle;
};

struct Graph {
  Context& context;
  // The memory allocated during the capture, which is freed when its last holder lets go.
  std::vector<std::shared_ptr<void>> blocks{};
  cuda::Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable{};
};

struct Context {
 public:
  explicit Context(int device);

  int device() const noexcept { return device_; }
  const cuda::DeviceInfo& info() const noexcept { return info_; }
  cuda::Stream own_stream() const noexcept { return stream_.get(); }
  // The same, for an `action` that a graph cannot hold. It fails if this thread is capturing.
  cuda::Stream live_stream(const char* action) const;
  // Where this thread's kernels go.
  cuda::Stream work_stream() const noexcept;
  bool capturing() const noexcept;
  void synchronize();

  void* allocate(int64_t bytes);
  void free(void* address) noexcept;
  void empty_pool();
  PoolStatistics statistics() const;

  void copy_to_device(void* target, const void* source, int64_t bytes) const;
  void copy_to_host(void* target, const void* source, int64_t bytes);
  void copy_on_device(void* target, const void* source, int64_t bytes) const;

  void run(const Kernel& kernel, const void* primitive, const Arguments& arguments,
           Precision precision);
  // For the kernel that is running.
  cuda::FaultRecord* fault_record() noexcept;
  std::unique_ptr<cuda::Slot>& slot(const void* key) { return slots_[key]; }

  void begin_capture();
  // Null unless `keep`.
  std::unique_ptr<Graph> end_capture(bool keep);
  void replay(const Graph& graph);

 private:
  void* allocate_from_pool(int64_t bytes);
  void* allocate_for_graph(int64_t bytes);

  int device_;
  cuda::DeviceInfo info_;
  cuda::OwnedStream stream_;
  cuda::Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
  cuda::Owned<cuda::FaultRecord*, cudaFree> fault_;
  std::atomic<bool> may_fault_{false};
  std::mutex fault_mutex_;

  // Libraries' handles and graphs serve one thread at a time.
  std::mutex work_mutex_;
  std::map<const void*, std::unique_ptr<cuda::Slot>> slots_;

  // The graphs' blocks that have not been freed.
  std::mutex blocks_mutex_;
  std::unordered_map<void*, std::shared_ptr<void>> graph_blocks_;
};

}  // namespace tenon::plugin
