#include "data/workers.h"

#include <algorithm>
#include <climits>
#include <deque>

#include "core/fork.h"
#include "os/wait.h"

namespace tenon::data {
namespace {

// A monitor wakes no one, so a caller that has one looks at it this often.
constexpr int64_t kCancelPollNanoseconds = 5'000'000;

}  // namespace

void PendingBatch::read() noexcept {
  const auto proceed = [&] { TN_REQUIRE(!abandoned_, kCancelled, "the batch is not wanted"); };
  try {
    if (!abandoned_) result_ = epoch_->read(batch_, proceed);
  } catch (...) {
    failure_ = std::current_exception();
  }
  done_.store(1, std::memory_order_release);
  os::wake(done_, 1);
}

void PendingBatch::wait(const Monitor* monitor) const {
  while (done_.load(std::memory_order_acquire) == 0) {
    if (monitor) {
      monitor->check();
      os::wait_while(done_, 0, kCancelPollNanoseconds);
    } else {
      os::wait_while(done_, 0);
    }
  }
}

NamedTensors PendingBatch::take() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return std::move(result_);
}

// Each thread holds a reference, since the one that destroys the Workers outlives them.
class Workers::Queue final : public Object {
 public:
  void push(Ref<PendingBatch> batch) {
    {
      const ForkSafeLock locked(mutex_);
      waiting_.push_back(std::move(batch));
    }
    announce(1);
  }

  void close() noexcept {
    closed_ = true;
    announce(INT_MAX);
  }

  void serve() noexcept {
    const DefaultFloatMode mode;
    for (uint32_t seen = changes_; !closed_; seen = changes_) {
      if (const Ref<PendingBatch> batch = pop()) {
        batch->read();
      } else {
        os::wait_while(changes_, seen);
      }
    }
  }

 private:
  Ref<PendingBatch> pop() noexcept {
    const ForkSafeLock locked(mutex_);
    if (waiting_.empty()) return nullptr;
    Ref<PendingBatch> batch = std::move(waiting_.front());
    waiting_.pop_front();
    return batch;
  }

  void announce(int sleepers) noexcept {
    ++changes_;
    os::wake(changes_, sleepers);
  }

  Mutex mutex_;
  std::deque<Ref<PendingBatch>> waiting_;
  std::atomic<uint32_t> changes_{0};
  std::atomic<bool> closed_{false};
};

Workers::Workers(int64_t count) : queue_(make<Queue>()), forks_when_started_(fork_depth()) {
  const auto serve = [](void* queue) -> void* {
    Ref<Queue>::adopt(static_cast<Queue*>(queue))->serve();
    return nullptr;
  };
  threads_.reserve(count);
  while (std::ssize(threads_) < count) {
    queue_->retain();
    // They run the host's code, so they inherit its floating-point mode and its signal mask.
    const std::optional<os::Thread> thread =
        call_host(os::Thread::start, +serve, static_cast<void*>(queue_.get()), "tenon-data");
    if (!thread) {
      queue_->release();
      break;
    }
    threads_.push_back(*thread);
  }
}

Workers::~Workers() {
  queue_->close();
  for (const os::Thread& thread : threads_) {
    if (!exist()) {
      queue_->release();
    } else if (thread.is_current()) {
      thread.detach();
    } else {
      thread.join();
    }
  }
}

void Workers::submit(Ref<PendingBatch> batch) { queue_->push(std::move(batch)); }

bool Workers::exist() const noexcept {
  return !threads_.empty() && fork_depth() == forks_when_started_;
}

bool Workers::include_this_thread() const noexcept {
  return exist() && std::ranges::any_of(threads_, &os::Thread::is_current);
}

}  // namespace tenon::data
