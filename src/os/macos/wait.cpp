#include "os/wait.h"

#include <pthread.h>

#include <algorithm>
#include <ctime>

namespace tenon::os {
namespace {

// Before macOS 14.4, the call that waits on an address is private, and the App Store refuses it.
struct Room {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
};
constinit Room rooms[31];

Room& room_of(const std::atomic<uint32_t>& word) noexcept {
  return rooms[reinterpret_cast<uintptr_t>(&word) % std::size(rooms)];
}

[[gnu::constructor]] void empty_rooms_after_forks() {
  pthread_atfork(nullptr, nullptr, [] { std::fill_n(rooms, std::size(rooms), Room{}); });
}

}  // namespace

void wait_while(const std::atomic<uint32_t>& word, uint32_t seen) noexcept {
  Room& room = room_of(word);
  pthread_mutex_lock(&room.mutex);
  if (word == seen) pthread_cond_wait(&room.changed, &room.mutex);
  pthread_mutex_unlock(&room.mutex);
}

void wait_while(const std::atomic<uint32_t>& word, uint32_t seen, int64_t nanoseconds) noexcept {
  const timespec limit{0, nanoseconds};
  Room& room = room_of(word);
  pthread_mutex_lock(&room.mutex);
  if (word == seen) pthread_cond_timedwait_relative_np(&room.changed, &room.mutex, &limit);
  pthread_mutex_unlock(&room.mutex);
}

// Several words share a room, so all its sleepers must look.
void wake(const std::atomic<uint32_t>& word, int /*count*/) noexcept {
  Room& room = room_of(word);
  pthread_mutex_lock(&room.mutex);
  pthread_mutex_unlock(&room.mutex);
  pthread_cond_broadcast(&room.changed);
}

}  // namespace tenon::os
