#pragma once

// Pipelines and endpoints that the runtime's tests share.

#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <thread>

#include "chain.hpp"
#include "sluice/device/simulator.hpp"
#include "support/devices.hpp"

namespace test {

using namespace std::chrono_literals;
using number = std::int32_t;
using floats = std::vector<float>;
using ints = std::vector<number>;
using int_pipeline = sluice::pipeline<sluice::in<number>, sluice::out<number>>;

/// A fixture whose test runs once on each device.
struct on_each_device {
  on_each_device() {
    for (const sluice::device& each : devices()) {
      SUBCASE(each.name().c_str()) { device = each; }
    }
  }

  sluice::device device;
};
#define TEST_DEVICES(name) TEST_CASE_FIXTURE(test::on_each_device, name)

/// The chain's inputs, and its result by a plain loop.
struct chain_data {
  explicit chain_data(std::size_t items, std::uint64_t seed = 1);

  floats a, b, d, result;
};

/// Of one input, named "x".
template <class Body>
int_pipeline pipeline_of(Body body) {
  const auto x = sluice::input<number>("x");
  return {sluice::inputs(x), sluice::outputs(body(x))};
}

template <class Function>
int_pipeline host_stage(const std::string& name, Function function, sluice::order how = sluice::order::serial) {
  return pipeline_of([&](const auto& x) { return sluice::on_host<number>(name, how, function, x); });
}

/// A host stage's function that calls `hook(position)` and copies its input.
template <class Hook>
auto copying_after(Hook hook) {
  return [hook = std::move(hook)](std::uint64_t position, std::span<const number> in, std::span<number> out) {
    hook(position);
    std::ranges::copy(in, out.begin());
  };
}

/// 2 * x.
int_pipeline doubler();
/// The sum of the last three values.
int_pipeline sum_of_three();
ints sums_of_three(const ints& x);
/// 2 * x on the device, then `hook` on the host for each chunk, in a stage named "hook", then 2 * that.
int_pipeline with_host_hook(std::function<void(std::uint64_t position)> hook = [](std::uint64_t) {});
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
/// The same in a serial host stage, which can be saved.
int_pipeline host_sum();
/// The position after each unbroken run of values above zero.
int_pipeline ends_of_runs();
/// A copy in a stage named "check", which raises a fault at a negative value.
int_pipeline refusing_negatives();
/// The sum of the last three values of gain * x.
int_pipeline scaled_sum_of_three(const sluice::parameter<number>& gain);
/// The sum of each of `width` channels.
sluice::pipeline<sluice::in<number>, sluice::out<std::int64_t>> column_sums(std::size_t width);
/// x itself, and its sum over the whole stream.
sluice::pipeline<sluice::in<number>, sluice::out<number, std::int64_t>> with_total();
/// The sum of all values, and that of the odd ones.
sluice::pipeline<sluice::in<number>, sluice::out<std::int64_t, std::int64_t>> total_and_odd_total();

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

/// Values with random access, as a source and as a sink.
struct memory_file : sluice::source, sluice::sink {
  explicit memory_file(ints first) : values(std::move(first)) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return values.size() * sizeof(values[0]); }
  [[nodiscard]] bool random_access() const override { return true; }
  std::optional<std::size_t> read(std::span<std::byte>, time_point, const std::stop_token&) override {
    throw std::logic_error("read in order");
  }
  void write(std::span<const std::byte>, const std::stop_token&) override {
    throw std::logic_error("written in order");
  }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    before_access(offset + into.size());
    std::memcpy(into.data(), reinterpret_cast<const std::byte*>(values.data()) + offset, into.size());
  }
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) override {
    before_access(offset + bytes.size());
    std::memcpy(reinterpret_cast<std::byte*>(values.data()) + offset, bytes.data(), bytes.size());
  }

  ints values;
  std::function<void(std::uint64_t end)> before_access = [](std::uint64_t) {};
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

inline ints times(number factor, ints values) {
  for (number& value : values) value *= factor;
  return values;
}

/// A result callback that appends to `to`.
template <class T>
auto append_to(std::vector<T>& to) {
  return [&to](sluice::chunk<T> more) { to.insert(to.end(), more.begin(), more.end()); };
}

/// Calls `send` with pieces of `x` of random sizes below `limit`.
template <class Send>
void in_random_pieces(std::span<const number> x, std::mt19937_64& random, std::size_t limit, Send send) {
  for (std::size_t at = 0, size = 0; at < x.size(); at += size) {
    size = std::min<std::size_t>(random() % limit, x.size() - at);
    send(x.subspan(at, size));
  }
}

struct front_end {
  const char* name;
  /// Puts whole inputs through the pipeline, and leaves its one output in `found`.
  sluice::report (*put)(const sluice::any_pipeline&, std::span<const sluice::any_input>, ints& found,
                        const sluice::schedule&);
};
/// `run`, `start` and `serve`.
extern const std::array<front_end, 3> front_ends;
inline std::array<sluice::any_input, 1> only(const ints& values) { return {sluice::any_input(values)}; }

inline sluice::part part_named(const sluice::report& done, const std::string& name) {
  return done.parts.at(std::ranges::find(done.parts, name, &sluice::part::name) - done.parts.begin());
}

inline sluice::run_error run_error_from(const std::function<void()>& body) {
  try {
    body();
  } catch (const sluice::run_error& failed) {
    return failed;
  }
  throw std::logic_error("nothing was thrown");
}

}  // namespace test
