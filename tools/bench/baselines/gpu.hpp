#pragma once

// The hand-written CUDA that sluice is measured against.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "sluice/device/call.hpp"
#include "sluice/device/device.hpp"

namespace bench {

/// The arrays of Result = (A + B) + D, all of one length, which is a multiple of four.
struct chain_arrays {
  std::span<float> a, b, d, result;

  [[nodiscard]] std::size_t items() const { return result.size(); }
  [[nodiscard]] std::size_t input_bytes() const { return 3 * result.size_bytes(); }
  [[nodiscard]] chain_arrays part(std::size_t first, std::size_t count) const {
    return {a.subspan(first, count), b.subspan(first, count), d.subspan(first, count), result.subspan(first, count)};
  }
};

inline constexpr unsigned most_lanes = 15;
inline constexpr std::size_t message_items = 256;

/// A kernel that stays on the GPU, with a block and a mailbox for each lane. One thread at a time may use a lane.
/// It leaves when this is destroyed, or after about a second of silence.
class resident_kernel {
 public:
  virtual ~resident_kernel() = default;
  /// Copies a message of `message_items` in, rings, waits, and copies the result out.
  virtual void call(unsigned lane, const chain_arrays& message) = 0;
  /// Only rings and waits.
  virtual void ring(unsigned lane) = 0;
};

/// A one-block kernel that takes a set time to write `increment + terms[0] + terms[1] + terms[2] + 2 * terms[3]`.
struct timed_sum {
  unsigned microseconds = 0;
  std::uint32_t increment = 0;
  std::uint32_t* sum = nullptr;
  const std::uint32_t* terms[4] = {};  ///< Null ones count as zero.
};

/// One long kernel beside rounds of four short ones and a joining one. All are `timed_sum`s, on device memory.
/// Branch k adds k, and the other kernels add nothing.
struct fork_join {
  static constexpr unsigned rounds = 20;
  static constexpr unsigned branches = 4;
  static constexpr unsigned short_microseconds = 10;
  static constexpr unsigned long_microseconds = 400;

  const std::uint32_t* seed = nullptr;
  std::uint32_t* long_result = nullptr;
  std::uint32_t* joined_result = nullptr;
};

/// The step that `churn` repeats on each value.
inline constexpr std::uint32_t churn_factor = 1664525;
inline constexpr std::uint32_t churn_increment = 1013904223;

/// Functions that take a stream only queue work on it. The others spin until their work is done.
/// One thread may call it at a time, except that each lane's `round_trip` may have its own.
class gpu_baselines {
 public:
  virtual ~gpu_baselines() = default;

  [[nodiscard]] virtual sluice::device device() const = 0;
  [[nodiscard]] virtual sluice::cuda_stream own_stream() const = 0;
  /// Between any two kinds of memory.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  /// Uploads one pinned array while it overwrites another with a download. Either may be empty.
  virtual void fill_link(std::span<const std::byte> up, std::span<std::byte> down) = 0;

  /// The usual code: three uploads, two kernels and a download for each chunk, round-robin over the streams.
  virtual void loop(const chain_arrays& arrays, std::size_t chunk_items, unsigned streams) = 0;
  /// A fused kernel for each chunk, which reads and writes the pinned arrays directly.
  virtual void mapped(const chain_arrays& arrays, std::size_t chunk_items) = 0;
  /// The loop's body on the lane's own stream.
  virtual void round_trip(unsigned lane, const chain_arrays& message) = 0;
  /// One at a time may exist. Without `computes` it only answers.
  virtual std::unique_ptr<resident_kernel> start_resident(unsigned lanes, bool computes) = 0;

  virtual void launch(sluice::cuda_stream stream, const timed_sum& kernel) = 0;
  virtual void fork_join_with_host_waits(const fork_join& work) = 0;
  /// These capture a graph, and return the function that replays it.
  virtual std::function<void()> fork_join_graph(const fork_join& work) = 0;
  /// Upload, times 2, plus 100, download.
  virtual std::function<void()> replay_graph(std::span<const float> input, std::span<float> output) = 0;

  /// Keeps the whole GPU busy for a time in proportion to `count * steps`. The arrays are on the device.
  virtual void churn(sluice::cuda_stream stream, const std::uint32_t* input, std::uint32_t* output, std::size_t count,
                     unsigned steps) = 0;
  virtual void churn_and_wait(const std::uint32_t* input, std::uint32_t* output, std::size_t count, unsigned steps) = 0;
};

/// The baselines on the first GPU, for host arrays of at most `bytes` together.
std::unique_ptr<gpu_baselines> open_gpu(std::size_t bytes);

}  // namespace bench
