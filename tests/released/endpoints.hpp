#pragma once

// Sources and sinks as a user would write them. Each overrides no more than it must.

#include <algorithm>
#include <cstring>
#include <thread>

#include "common.hpp"

namespace released {

template <class T = float>
std::vector<T> values_in(std::span<const std::byte> bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::ranges::copy(bytes.first(values.size() * sizeof(T)), reinterpret_cast<std::byte*>(values.data()));
  return values;
}

template <class T>
std::vector<std::byte> bytes_in(const std::vector<T>& values) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

/// Reads to the end of `from`.
inline std::vector<std::byte> drain(source& from) {
  std::vector<std::byte> all;
  std::vector<std::byte> room(1U << 16U);
  while (const std::optional<std::size_t> count = from.read(room, source::time_point::max(), {})) {
    all.insert(all.end(), room.begin(), room.begin() + static_cast<std::ptrdiff_t>(*count));
  }
  return all;
}

/// Gives the values, and then some spare bytes, in pieces that end inside values.
template <class Base>
class trickling : public Base {
 public:
  explicit trickling(const floats& values, std::size_t spare_bytes = 0) : bytes_(bytes_in(values)) {
    bytes_.resize(bytes_.size() + spare_bytes);
  }

  std::optional<std::size_t> read(std::span<std::byte> into, source::time_point, const std::stop_token&) override {
    if (done_ == bytes_.size()) return std::nullopt;
    const std::size_t count = std::min({into.size(), bytes_.size() - done_, std::size_t{101}});
    std::copy_n(bytes_.data() + done_, count, into.data());
    done_ += count;
    return count;
  }

 private:
  std::vector<std::byte> bytes_;
  std::size_t done_ = 0;
};

using trickle = trickling<source>;

class seekable final : public source {
 public:
  explicit seekable(const floats& values) : bytes_(bytes_in(values)) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return bytes_.size(); }
  [[nodiscard]] bool random_access() const override { return true; }
  std::optional<std::size_t> read(std::span<std::byte>, time_point, const std::stop_token&) override {
    throw std::logic_error("a source with random access was read in order");
  }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    std::copy_n(bytes_.data() + offset, into.size(), into.data());
  }

 private:
  std::vector<std::byte> bytes_;
};

/// Never has data and never ends, and requests a stop when it is read.
class silence final : public source {
 public:
  explicit silence(std::stop_source stop) : stop_(std::move(stop)) {}

  std::optional<std::size_t> read(std::span<std::byte>, time_point deadline, const std::stop_token& stop) override {
    stop_.request_stop();
    while (!stop.stop_requested() && time_point::clock::now() < deadline) std::this_thread::yield();
    return 0;
  }

 private:
  std::stop_source stop_;
};

template <class Base>
struct appending : Base {
  using Base::Base;

  void write(std::span<const std::byte> more, const std::stop_token&) override {
    bytes.insert(bytes.end(), more.begin(), more.end());
  }

  std::vector<std::byte> bytes;
};

using appender = appending<sink>;

struct placer final : sink {
  explicit placer(std::size_t size) : bytes(size) {}

  [[nodiscard]] bool random_access() const override { return true; }
  void write(std::span<const std::byte>, const std::stop_token&) override {
    throw std::logic_error("a sink with random access was written in order");
  }
  void write_at(std::uint64_t offset, std::span<const std::byte> more) override {
    std::ranges::copy(more, bytes.data() + offset);
  }

  std::vector<std::byte> bytes;
};

}  // namespace released
