#include "cpu/runtime/thread_pool.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <exception>
#include <thread>

#include "cpu/runtime/device.h"
#include "os/thread.h"
#include "os/wait.h"

namespace tenon::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to bridge the gap between two layers, since waking a sleeper takes tens of
// microseconds.
constexpr std::chrono::microseconds kSpinTime{300};
// How long the pool remembers its callers. Each is away for a moment between two kernels.
constexpr std::chrono::microseconds kCrowdTime{1000};
// Further callers work alone.
constexpr int kMaxJobs = 16;
constexpr int kMaxRanges = 64;

thread_local bool is_in_job = false;

// Each thread starts on its own range of the tasks, so that neighbours share a cache, and then
// takes from the others'.
struct alignas(64) WorkRange {
  std::atomic<int64_t> next{0};
  int64_t end = 0;
};

// A place for one caller's tasks.
class Job {
 public:
  bool try_take() noexcept {
    return !taken_.load(std::memory_order_relaxed) &&
           !taken_.exchange(true, std::memory_order_acquire);
  }

  void open(int threads, int64_t count, const FunctionRef<void(int64_t, int)>& task) noexcept {
    threads_ = threads;
    task_ = &task;
    range_count_ = std::min(threads, kMaxRanges);
    for (int64_t i = 0, first = 0; i < range_count_; ++i) {
      ranges_[i].next.store(first, std::memory_order_relaxed);
      first += count / range_count_ + (i < count % range_count_);
      ranges_[i].end = first;
    }
    for (int seat = 1; seat < threads; ++seat) seats_[seat].store(false, std::memory_order_relaxed);
    failed_.store(false, std::memory_order_relaxed);
    gate_.store(kOpen, std::memory_order_release);
  }

  void work(int seat) noexcept {
    try {
      for (int i = 0; i < range_count_; ++i) {
        WorkRange& range = ranges_[(seat + i) % range_count_];
        while (range.next.load(std::memory_order_relaxed) < range.end && !failed_) {
          const int64_t index = range.next.fetch_add(1, std::memory_order_relaxed);
          if (index < range.end) (*task_)(index, seat);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  // A worker takes the same seat when it can, and so the same range. False if it found none.
  bool help(int worker) noexcept {
    uint32_t gate = gate_.load(std::memory_order_relaxed);
    do {
      if (!(gate & kOpen)) return false;
    } while (!gate_.compare_exchange_weak(gate, gate + 1, std::memory_order_acquire));
    bool is_seated = false;
    for (int i = 0; i < threads_ - 1 && !is_seated; ++i) {
      const int seat = 1 + (worker + i) % (threads_ - 1);
      is_seated = !seats_[seat].load(std::memory_order_relaxed) && !seats_[seat].exchange(true);
      if (is_seated) work(seat);
    }
    gate_.fetch_sub(1, std::memory_order_release);
    return is_seated;
  }

  // Latecomers find the gate shut, so the caller waits only for those who took a task.
  std::exception_ptr close() noexcept {
    constexpr int kPatience = 2000;
    gate_.fetch_sub(kOpen, std::memory_order_relaxed);
    for (int spins = 0; gate_.load(std::memory_order_acquire) != 0; spins += spins < kPatience)
      spins < kPatience ? hwy::Pause() : std::this_thread::yield();
    std::exception_ptr failure = std::exchange(failure_, nullptr);
    taken_.store(false, std::memory_order_release);
    return failure;
  }

  void forget() noexcept {
    gate_ = 0;
    taken_ = false;
  }

 private:
  static constexpr uint32_t kOpen = 1U << 31;

  alignas(64) std::atomic<uint32_t> gate_{0};  // kOpen, plus the workers inside
  int threads_ = 0;
  int range_count_ = 0;
  const FunctionRef<void(int64_t, int)>* task_ = nullptr;
  std::atomic<bool> failed_{false};
  std::atomic<bool> taken_{false};
  std::atomic<bool> seats_[kMaxThreads] = {};
  std::exception_ptr failure_;
  WorkRange ranges_[kMaxRanges];
};

class Pool {
 public:
  void run(int threads, int64_t count, FunctionRef<void(int64_t, int)> task, int cores) {
    const Caller caller(*this);
    // Callers share the cores, and those that fill them have no use for workers.
    threads = std::min(threads, cores / recent_callers(caller.count));
    if (threads > 1)
      threads =
          std::min(threads, start_workers(std::min(cores - 1, caller.count * (threads - 1))) + 1);
    Job* const job = threads > 1 ? std::ranges::find_if(jobs_, &Job::try_take) : std::end(jobs_);
    if (job == std::end(jobs_)) {
      for (int64_t index = 0; index < count; ++index) task(index, 0);
      return;
    }
    const auto used = static_cast<int>(job - jobs_) + 1;
    for (int seen = used_jobs_; seen < used && !used_jobs_.compare_exchange_weak(seen, used);) {
    }
    job->open(threads, count, task);
    epoch_.fetch_add(1);
    if (const int lacking = threads - 1 - spinners_; lacking > 0 && sleepers_ > 0)
      os::wake(epoch_, lacking);
    job->work(0);
    if (const std::exception_ptr failure = job->close()) std::rethrow_exception(failure);
  }

  void forget_workers() noexcept {
    for (std::atomic<int>* count : {&workers_, &started_, &sleepers_, &spinners_, &callers_})
      *count = 0;
    is_starting_ = false;
    for (Job& job : jobs_) job.forget();
  }

  [[noreturn]] void serve() noexcept {
    std::fesetenv(FE_DFL_ENV);
    is_in_job = true;
    const int worker = started_.fetch_add(1);
    for (auto spin_until = Clock::now() + kSpinTime;;) {
      const uint32_t seen = epoch_.load();
      for (int i = 0, used = used_jobs_; i < used; ++i) {
        if (jobs_[(worker + i) % used].help(worker)) spin_until = Clock::now() + kSpinTime;
      }
      if (!spin(seen, spin_until)) {
        sleepers_.fetch_add(1);
        os::wait_while(epoch_, seen);
        sleepers_.fetch_sub(1);
        // It was wanted, even if it comes too late for this job.
        spin_until = Clock::now() + kSpinTime;
      }
    }
  }

 private:
  struct Caller {
    explicit Caller(Pool& own) noexcept
        : pool(own), count(pool.callers_.fetch_add(1, std::memory_order_relaxed) + 1) {
      is_in_job = true;
    }
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller() {
      is_in_job = false;
      pool.callers_.fetch_sub(1, std::memory_order_relaxed);
    }
    Pool& pool;
    const int count;
  };

  // The most that were here at once lately. A race only makes one job's share less exact.
  int recent_callers(int present) noexcept {
    const int crowd = crowd_.load(std::memory_order_relaxed);
    if (present == 1 && crowd == 1) return 1;
    const Clock::rep now = Clock::now().time_since_epoch().count();
    if (present < crowd && now < crowd_ends_.load(std::memory_order_relaxed)) return crowd;
    crowd_.store(present, std::memory_order_relaxed);
    crowd_ends_.store(now + Clock::duration(kCrowdTime).count(), std::memory_order_relaxed);
    return present;
  }

  // Gives how many there are.
  int start_workers(int wanted) noexcept;

  // True if a job has come.
  bool spin(uint32_t seen, Clock::time_point until) noexcept {
    spinners_.fetch_add(1);
    while (epoch_.load(std::memory_order_relaxed) == seen && Clock::now() < until) {
      for (int i = 0; i < 32 && epoch_.load(std::memory_order_relaxed) == seen; ++i) hwy::Pause();
    }
    spinners_.fetch_sub(1);
    return epoch_.load() != seen;
  }

  Job jobs_[kMaxJobs];
  alignas(64) std::atomic<uint32_t> epoch_{0};
  std::atomic<int> used_jobs_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<int> spinners_{0};
  alignas(64) std::atomic<int> callers_{0};
  std::atomic<int> crowd_{1};
  std::atomic<Clock::rep> crowd_ends_{0};
  std::atomic<int> workers_{0};
  std::atomic<int> started_{0};
  std::atomic<bool> is_starting_{false};
};

// Workers outlive the process's destructors.
Pool& the_pool() noexcept {
  alignas(Pool) static std::byte room[sizeof(Pool)];
  static Pool* const pool = new (room) Pool;
  return *pool;
}

[[gnu::constructor]] void forget_workers_after_forks() {
  the_pool();
  os::on_fork(nullptr, nullptr, [] { the_pool().forget_workers(); });
}

int Pool::start_workers(int wanted) noexcept {
  if (workers_ < wanted && !is_starting_.exchange(true)) {
    while (workers_ < wanted &&
           os::start_background_thread([](void*) -> void* { the_pool().serve(); }))
      ++workers_;
    is_starting_ = false;
  }
  return workers_;
}

}  // namespace

void run_on_pool(int cores, int threads, int64_t count, FunctionRef<void(int64_t, int)> task) {
  if (threads > 1 && !is_in_job) return the_pool().run(threads, count, task, cores);
  for (int64_t index = 0; index < count; ++index) task(index, 0);
}

}  // namespace tenon::cpu
