#include "optim/lr_scheduler.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tenon::optim {
namespace {

// It also bounds how deep they nest.
constexpr int64_t kMaxSchedules = 1024;

template <class Rule>
Ref<Schedule> schedule_of(Rule rule, int64_t size = 1) {
  struct Of final : Schedule {
    Of(Rule given, int64_t parts) : rule(std::move(given)), count(parts) {}
    double next(int64_t epoch, double rate, double initial_rate) const noexcept override {
      return rule(epoch, rate, initial_rate);
    }
    int64_t size() const noexcept override { return count; }
    Rule rule;
    int64_t count;
  };
  return make<Of>(std::move(rule), size);
}

int64_t combined_size(const std::vector<Ref<Schedule>>& parts) {
  int64_t size = 1;
  for (const Ref<Schedule>& part : parts) size += part->size();
  TN_REQUIRE(size <= kMaxSchedules, kLimit,
             "the schedule would be made of {} others; the limit is {}", size, kMaxSchedules);
  return size;
}

void check_count(const char* name, int64_t value) {
  TN_REQUIRE(value > 0, kInvalidArgument, "{} must be positive, got {}", name, value);
}

// A warm-up may be switched off by giving it no epochs.
void check_length(int64_t total_iters) {
  TN_REQUIRE(total_iters >= 0, kInvalidArgument, "total_iters may not be negative, got {}",
             total_iters);
}

void check_amount(const char* name, double value) {
  TN_REQUIRE(value >= 0 && std::isfinite(value), kInvalidArgument,
             "{} must be finite and not negative, got {}", name, value);
}

void check_factor(const char* name, double value) {
  TN_REQUIRE(value > 0 && value <= 1, kInvalidArgument, "{} must be in (0, 1], got {}", name,
             value);
}

}  // namespace

Ref<Schedule> step_schedule(int64_t step_size, double gamma) {
  check_count("step_size", step_size);
  check_amount("gamma", gamma);
  return schedule_of([=](int64_t epoch, double rate, double /*initial_rate*/) {
    return epoch > 0 && epoch % step_size == 0 ? rate * gamma : rate;
  });
}

Ref<Schedule> multi_step_schedule(std::span<const int64_t> milestones, double gamma) {
  check_amount("gamma", gamma);
  std::vector<int64_t> sorted(milestones.begin(), milestones.end());
  std::ranges::sort(sorted);
  TN_REQUIRE(sorted.empty() || sorted[0] >= 0, kInvalidArgument,
             "a milestone may not be negative, got {}", sorted[0]);
  return schedule_of(
      [gamma, sorted = std::move(sorted)](int64_t epoch, double rate, double /*initial_rate*/) {
        const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), epoch);
        return rate * std::pow(gamma, last - first);
      });
}

Ref<Schedule> cosine_schedule(int64_t t_max, double eta_min) {
  check_count("t_max", t_max);
  check_amount("eta_min", eta_min);
  // (1 + cos x) / 2, in a form that stays precise near the trough.
  const auto height = [=](int64_t epoch) {
    return std::pow(
        std::cos(std::numbers::pi / 2 * static_cast<double>(epoch) / static_cast<double>(t_max)),
        2);
  };
  return schedule_of([=](int64_t epoch, double rate, double initial_rate) {
    if (epoch == 0) return rate;
    const bool leaves_trough = (epoch - 1) % t_max == 0 && (epoch - 1) / t_max % 2 == 1;
    if (leaves_trough) return rate + (initial_rate - eta_min) * height(epoch);
    return eta_min + (rate - eta_min) * height(epoch) / height(epoch - 1);
  });
}

Ref<Schedule> linear_schedule(double start_factor, double end_factor, int64_t total_iters) {
  check_factor("start_factor", start_factor);
  TN_REQUIRE(end_factor >= 0 && end_factor <= 1, kInvalidArgument,
             "end_factor must be in [0, 1], got {}", end_factor);
  check_length(total_iters);
  const auto factor = [=](int64_t epoch) {
    return std::lerp(start_factor, end_factor,
                     static_cast<double>(epoch) / static_cast<double>(total_iters));
  };
  return schedule_of([=](int64_t epoch, double rate, double /*initial_rate*/) {
    if (epoch == 0) return rate * (total_iters == 0 ? end_factor : start_factor);
    return epoch > total_iters ? rate : rate * factor(epoch) / factor(epoch - 1);
  });
}

Ref<Schedule> constant_schedule(double factor, int64_t total_iters) {
  check_factor("factor", factor);
  check_length(total_iters);
  return schedule_of([=](int64_t epoch, double rate, double /*initial_rate*/) {
    if (total_iters == 0) return rate;
    return epoch == 0 ? rate * factor : epoch == total_iters ? rate / factor : rate;
  });
}

Ref<Scheduler> Scheduler::start(Optimizer& optimizer, Ref<Schedule> schedule) {
  auto scheduler =
      Ref<Scheduler>::adopt(new Scheduler(Ref<Optimizer>(&optimizer), std::move(schedule)));
  const UseLock::Hold hold = optimizer.lock.write("the optimizer");
  scheduler->enter(0);
  return scheduler;
}

std::vector<Ref<Schedule>> Scheduler::schedules_of(Parts parts) {
  TN_REQUIRE(!parts.empty(), kInvalidArgument, "expected at least one scheduler");
  std::vector<Ref<Schedule>> schedules;
  for (const Scheduler* part : parts) {
    TN_REQUIRE(part->optimizer_ == parts[0]->optimizer_, kInvalidArgument,
               "schedulers 0 and {} belong to different optimizers", schedules.size());
    TN_REQUIRE(part->last_epoch == 0, kState, "scheduler {} has already stepped", schedules.size());
    schedules.push_back(part->schedule_);
  }
  return schedules;
}

Ref<Scheduler> Scheduler::sequence(Parts parts, std::span<const int64_t> milestones) {
  const std::vector<Ref<Schedule>> schedules = schedules_of(parts);
  const int64_t size = combined_size(schedules);
  TN_REQUIRE(milestones.size() + 1 == parts.size(), kInvalidArgument,
             "{} schedulers need {} milestones, got {}", parts.size(), parts.size() - 1,
             milestones.size());
  std::vector<int64_t> starts = {0};
  starts.insert(starts.end(), milestones.begin(), milestones.end());
  TN_REQUIRE(std::ranges::is_sorted(starts), kInvalidArgument,
             "the milestones must rise from 0, got {}", list_text(milestones));
  const auto rule = [=](int64_t epoch, double rate, double initial_rate) {
    const auto part = std::ranges::upper_bound(starts, epoch) - starts.begin() - 1;
    const int64_t own_epoch = epoch - starts[part];
    return schedules[part]->next(own_epoch, own_epoch == 0 ? initial_rate : rate, initial_rate);
  };
  return start(*parts[0]->optimizer_, schedule_of(rule, size));
}

Ref<Scheduler> Scheduler::chain(Parts parts) {
  const std::vector<Ref<Schedule>> schedules = schedules_of(parts);
  const auto rule = [=](int64_t epoch, double rate, double initial_rate) {
    for (const Ref<Schedule>& schedule : schedules)
      rate = schedule->next(epoch, rate, initial_rate);
    return rate;
  };
  return Ref<Scheduler>::adopt(
      new Scheduler(parts[0]->optimizer_, schedule_of(rule, combined_size(schedules))));
}

void Scheduler::step() {
  const UseLock::Hold hold = optimizer_->lock.write("the optimizer");
  enter(size_add(last_epoch, 1));
}

void Scheduler::enter(int64_t epoch) noexcept {
  for (Group& group : optimizer_->groups) {
    double& rate = group.options.lr;
    if (!group.initial_lr) group.initial_lr = rate;
    rate = std::max(schedule_->next(epoch, rate, *group.initial_lr), 0.0);
  }
  last_epoch = epoch;
}

}  // namespace tenon::optim
