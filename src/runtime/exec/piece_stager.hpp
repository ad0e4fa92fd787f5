#pragma once

#include <deque>
#include <thread>

#include "runtime/exec/slot.hpp"

namespace sluice::detail {

/// Bytes that must cross between ordinary memory and a slot's device buffer.
struct transfer {
  slot* of = nullptr;
  stop_state* run = nullptr;
  const host_end* host = nullptr;
  std::uint64_t offset = 0;  ///< Within the host's end.
  std::byte* device = nullptr;
  std::size_t bytes = 0;
};

/// Moves transfers across the link in pieces that stay in a core's cache, on threads that share all the chunks.
///
/// A thread copies a piece into one of its two pinned buffers, and queues one kernel that uploads it and leaves a
/// piece of some download in its place. So each byte passes through main memory once, the two directions share the
/// cache, and the pinned memory depends on the threads and not on the chunk. Thread-safe.
class piece_stager {
 public:
  piece_stager(const execution_plan& plan, const open_device& on, unsigned device_number);
  ~piece_stager();

  /// Transfers start in the order in which they are given. The slot's counts of bytes tell when they have ended. Once
  /// the run stops, what is left is dropped.
  void add(direction way, const transfer& wanted);

  /// Whether any thread may still touch a transfer.
  [[nodiscard]] bool is_busy() const noexcept { return outstanding_bytes_ != 0; }

 private:
  struct buffer {
    std::byte* pinned = nullptr;
    owned<stream_id> stream;
    owned<event_id> landed;
    transfer up;  // The pieces that it carries. Either may be empty.
    transfer down;
  };

  transfer cut_piece(std::deque<transfer>& from) const;
  void work(unsigned thread, const std::stop_token& dismissed);
  bool send(buffer& through);
  void receive(buffer& through);
  static void copy_on_host(const transfer& piece, std::byte* pinned);
  static void retire(transfer& piece, part::kind way, const interval& crossing);

  const execution_plan& plan_;
  backend& device_;
  unsigned device_number_;
  allocation pinned_;
  std::vector<buffer> buffers_;

  brief_mutex mutex_;  // Guards the two queues.
  std::deque<transfer> uploads_;
  std::deque<transfer> downloads_;
  std::atomic<std::size_t> queued_bytes_ = 0;
  std::atomic<std::size_t> outstanding_bytes_ = 0;
  std::atomic<std::chrono::nanoseconds> spin_{};
  gate work_came_;

  std::once_flag started_;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace sluice::detail
