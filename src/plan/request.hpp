#pragma once

#include <map>
#include <optional>
#include <vector>

#include "device/backend.hpp"
#include "sluice/plan/compressed_frames.hpp"
#include "sluice/plan/schedule.hpp"

namespace sluice::detail {

enum class front_end : std::uint8_t { run, enqueue, start, serve };

/// Where an input comes from, or where an output goes.
enum class location : std::uint8_t {
  in_order,        ///< A push, a message, a callback, or a source or sink without random access.
  pageable,        ///< Ordinary memory, or a source or sink with random access.
  pinned,          ///< An array that the device can reach over the link. On the CPU, any array.
  device,          ///< An array in the device's memory.
  left_on_device,  ///< An output that is lent to the caller where it was computed.
};

/// Who reads the times of a job's operations.
enum class timing : std::uint8_t {
  nobody,
  report,
  watchdog,  ///< The report has them too.
};

/// Everything but the graph that a plan depends on. Equal requests give equal plans.
struct request {
  detail::front_end front_end = front_end::run;
  std::vector<location> inputs;
  std::vector<location> outputs;
  std::optional<std::uint64_t> items;  ///< An upper bound on the input's length.
  bool in_place = false;               ///< An output is also an input.
  bool ranged = false;                 ///< The run covers a range, after a warm-up.
  bool may_have_gaps = false;
  bool lends_slots = false;  ///< A source puts its bytes in order in the free slots.
  detail::timing timing = timing::nobody;
  std::optional<std::size_t> chunk;
  std::optional<unsigned> streams;
  std::optional<unsigned> slots;
  std::optional<unsigned> threads;
  sluice::mode mode = mode::automatic;
  std::size_t pinned_budget = 0;
  std::map<std::size_t, frame_sizes> compressed;  ///< The inputs that cross the link as they are stored.
  std::map<std::size_t, frame_encoder> encoded;   ///< The outputs that the device may compress.

  [[nodiscard]] bool timed() const noexcept { return timing != timing::nobody; }
  bool operator==(const request&) const = default;
};

/// What the planner knows of the machine.
struct hardware {
  capabilities device;
  unsigned devices = 1;
  unsigned cores = 1;
  std::size_t free_bytes = 0;  ///< On each device.
};

}  // namespace sluice::detail
