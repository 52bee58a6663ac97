// Hands the latest value from one thread to another. Neither ever waits.
#pragma once

#include <array>
#include <atomic>

namespace localfit_ros {

// A triple buffer, for one writer and one reader. Each owns a slot, and they swap it for the third.
template <typename Value>
class Mailbox {
 public:
  explicit Mailbox(const Value& initial) : slots_{initial, initial, initial} {}

  // The writer fills this in whole, and then calls `post`.
  Value& draft() { return slots_[writing_]; }
  void post() { writing_ = spare_.exchange(writing_ | kUnread) & kSlot; }

  // The reader may use this until its next call.
  const Value& latest() {
    if (spare_.load() & kUnread) {
      reading_ = spare_.exchange(reading_) & kSlot;
    }
    return slots_[reading_];
  }

 private:
  static constexpr unsigned kSlot = 3, kUnread = 4;
  static_assert(std::atomic<unsigned>::is_always_lock_free);

  std::array<Value, 3> slots_;
  unsigned writing_ = 0, reading_ = 1;
  std::atomic<unsigned> spare_{2};
};

}  // namespace localfit_ros
