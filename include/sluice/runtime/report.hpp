#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "sluice/device/call.hpp"
#include "sluice/plan/schedule.hpp"

namespace sluice {

/// The time and bytes of one part of a run.
struct part {
  enum class kind : std::uint8_t { source, staging, upload, stage, download, sink };

  kind what = kind::stage;
  std::string name;
  std::uint64_t bytes = 0;
  double seconds = 0;         ///< Added up over threads or streams. It includes queueing for the device.
  double busy_seconds = 0;    ///< For how long at least one of them was at it. On a GPU, the longer of the next two.
  double device_seconds = 0;  ///< A stage's time on a GPU, without its waits behind other kernels.
  double issue_seconds = 0;   ///< The host's time in the calls that queue its work there.
};

/// One bar of a timeline.
struct interval {
  std::size_t part = 0;  ///< An index into the report's parts.
  bool on_host = false;
  unsigned device = 0;
  unsigned row = 0;         ///< The host thread, or the device's stream.
  std::uint64_t chunk = 0;  ///< Its number in the run.
  double start = 0;         ///< Seconds since the run began.
  double end = 0;
};

/// In seconds, from a chunk's or message's first item to its result. Percentiles are within 5%.
struct latency {
  double median = 0;
  double p99 = 0;
  double worst = 0;
};

/// What a run did, or has done so far.
struct report {
  std::string device;
  std::vector<std::string> notices;  ///< Such as why the CPU was taken, or that a capture failed.
  sluice::mode mode = mode::streams;
  std::size_t chunk = 0;
  unsigned streams = 0;
  unsigned slots = 0;
  unsigned threads = 0;

  std::uint64_t items = 0;  ///< Input items whose results were delivered.
  std::uint64_t input_bytes = 0;
  std::uint64_t chunks = 0;            ///< Or messages.
  std::vector<std::uint64_t> outputs;  ///< Items, for each output.
  std::uint64_t spare_bytes = 0;       ///< Bytes at the end of the sources that made no whole item.
  double seconds = 0;

  std::uint64_t dropped = 0;  ///< Input items that were dropped or skipped.
  std::vector<extent> gaps;   ///< Where, for the latest 4096 gaps.
  unsigned ring_depth = 0;    ///< Slots that are in use.
  sluice::latency latency;

  bool timed = false;  ///< Whether copies and stages have times; see `observe`.
  std::vector<part> parts;
  std::vector<interval> timeline;  ///< With `observe::trace`: the first and the latest 50,000.

  /// What was read to give `input_bytes`, which is less where a source is compressed.
  std::uint64_t stored_bytes = 0;
  /// Those of the notices that are about the data and the results, and not about how the run was scheduled.
  std::vector<std::string> warnings;
};

}  // namespace sluice
