#pragma once

// Pipelines and endpoints that the runtime's tests share.

#include <functional>

#include "chain.hpp"
#include "support/devices.hpp"

namespace test {

using floats = std::vector<float>;
using ints = std::vector<std::int32_t>;
using int_pipeline = sluice::pipeline<sluice::in<std::int32_t>, sluice::out<std::int32_t>>;

/// The chain's inputs, and its result by a plain loop.
struct chain_data {
  explicit chain_data(std::size_t items, std::uint64_t seed = 1);

  floats a, b, d, result;
};

/// 2 * x.
int_pipeline doubler();
/// The sum of the last three values.
int_pipeline sum_of_three();
ints sums_of_three(const ints& x);
/// 2 * x on the device, then `hook` on the host for each chunk, in a stage named "hook", then 2 * that.
int_pipeline with_host_hook(std::function<void(std::uint64_t position)> hook);
/// A copy in a device stage named "hook", whose CPU twin calls `hook`. It has no GPU code.
int_pipeline with_device_hook(std::function<void(std::uint64_t position)> hook);
/// 2 * x and 3 * x side by side, then their sum.
int_pipeline fork_and_join();
/// The message backwards, by one block.
int_pipeline reverser(unsigned threads = 32);
/// table[x] + position.
int_pipeline lookup(const ints& table);
/// x[n] + 2 * x[n + ahead], with zeros after the end. The second term is a branch that looks ahead.
int_pipeline plus_later(std::size_t ahead);
ints plus_later(const ints& x, std::size_t ahead);
int_pipeline odd_values();
ints odd_values(const ints& x);
/// The sum of each whole group.
int_pipeline sums_of_groups(std::size_t size);
ints sums_of_groups(const ints& x, std::size_t size);
int_pipeline running_sum();
/// The position after each unbroken run of values above zero.
int_pipeline ends_of_runs();
/// A copy in a stage named "check", which raises a fault at a negative value.
int_pipeline refusing_negatives();
/// The sum of the last three values of gain * x.
int_pipeline scaled_sum_of_three(const sluice::parameter<std::int32_t>& gain);
/// The sum of each of `width` channels.
sluice::pipeline<sluice::in<std::int32_t>, sluice::out<std::int64_t>> column_sums(std::size_t width);
/// x itself, and its sum over the whole stream.
sluice::pipeline<sluice::in<std::int32_t>, sluice::out<std::int32_t, std::int64_t>> with_total();

/// Gives bytes in pieces of the sizes in turn, with no known length. `before_read` gets the offset.
class trickle : public sluice::source {
 public:
  trickle(std::span<const std::byte> bytes, std::vector<std::size_t> sizes,
          std::function<void(std::size_t)> before_read = {})
      : bytes_(bytes), sizes_(std::move(sizes)), before_read_(std::move(before_read)) {}
  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override;

 private:
  std::span<const std::byte> bytes_;
  std::vector<std::size_t> sizes_;
  std::function<void(std::size_t)> before_read_;
  std::size_t offset_ = 0;
  std::size_t reads_ = 0;
};

/// Keeps what it is given. `before_write` gets the number of values so far.
class collector : public sluice::sink {
 public:
  explicit collector(std::function<void(std::size_t)> before_write = {}) : before_write_(std::move(before_write)) {}
  void write(std::span<const std::byte> bytes, const std::stop_token&) override;

  ints values;

 private:
  std::function<void(std::size_t)> before_write_;
};

template <class T>
sluice::pinned_array<T> pinned_copy(const std::vector<T>& values, const sluice::device& device) {
  sluice::pinned_array<T> made(values.size(), device);
  std::copy(values.begin(), values.end(), made.begin());
  return made;
}

template <class Range>
auto to_vector(const Range& values) {
  return std::vector(values.begin(), values.end());
}

inline ints times(std::int32_t factor, ints values) {
  for (std::int32_t& value : values) value *= factor;
  return values;
}

/// A result callback that appends to `to`.
template <class T>
auto append_to(std::vector<T>& to) {
  return [&to](sluice::chunk<T> more) { to.insert(to.end(), more.begin(), more.end()); };
}

}  // namespace test
