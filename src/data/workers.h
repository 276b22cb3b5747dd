// The threads that read batches ahead.
#pragma once

#include <exception>

#include "core/monitor.h"
#include "data/epoch.h"
#include "os/thread.h"

namespace tenon::data {

// A batch that a worker has been asked for.
class PendingBatch final : public Object {
 public:
  PendingBatch(Ref<Epoch> epoch, int64_t batch) noexcept
      : epoch_(std::move(epoch)), batch_(batch) {}

  // The worker's part. It gives up between two samples once the batch is abandoned.
  void read() noexcept;
  void abandon() noexcept { abandoned_ = true; }
  // Until it is read or has failed. A kCancelled error if the monitor, which may be null, says so.
  void wait(const Monitor* monitor) const;
  // After `wait`: the batch, or the worker's error.
  NamedTensors take();

 private:
  Ref<Epoch> epoch_;
  int64_t batch_;
  std::atomic<bool> abandoned_{false};
  std::atomic<uint32_t> done_{0};
  NamedTensors result_;
  std::exception_ptr failure_;
};

// They are not the pool's threads, since a user's callback may block for as long as it likes.
class Workers {
 public:
  // It makes do with fewer, or with none, if the system has no more.
  explicit Workers(int64_t count);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  // Waits for the batches being read, so abandon them first. A worker may be the caller.
  ~Workers();

  // They are started in order.
  void submit(Ref<PendingBatch> batch);
  // False if none could start, and in the child of a `fork`, which has none of the threads.
  bool exist() const noexcept;
  bool include_this_thread() const noexcept;

 private:
  class Queue;
  Ref<Queue> queue_;
  std::vector<os::Thread> threads_;
  uint64_t forks_when_started_;
};

}  // namespace tenon::data
