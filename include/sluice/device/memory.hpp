#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "sluice/device/call.hpp"
#include "sluice/device/device.hpp"
#include "sluice/kernels/device_span.hpp"

namespace sluice {

namespace detail {

enum class memory : std::uint8_t { pageable, pinned, device };

/// An open device, and where its memory comes from.
struct open_device {
  std::shared_ptr<detail::backend> backend;
  std::shared_ptr<memory_resource> device_memory;
  std::shared_ptr<memory_resource> pinned_memory;
};

/// Owns one allocation of a device.
class allocation {
 public:
  allocation() = default;
  allocation(const open_device& owner, memory where, std::size_t bytes);
  allocation(const device& owner, memory where, std::size_t count, std::size_t element_bytes);
  allocation(allocation&& other) noexcept { swap(other); }
  allocation& operator=(allocation other) noexcept {
    swap(other);
    return *this;
  }
  ~allocation();

  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] device_kind kind() const noexcept;
  void write_and_wait(const void* from, std::size_t bytes);
  void read_and_wait(void* to) const;

 private:
  void swap(allocation& other) noexcept;

  std::shared_ptr<backend> owner_;
  std::shared_ptr<memory_resource> resource_;
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
  memory where_ = memory::pageable;
};

}  // namespace detail

/// Page-locked host memory, which a GPU copies without staging. Where there is no GPU it is ordinary memory.
/// Its values start unset.
template <class T>
class pinned_array {
 public:
  using value_type = T;

  pinned_array() = default;
  explicit pinned_array(std::size_t size, const device& owner = {})
      : memory_(owner, detail::memory::pinned, size, sizeof(T)) {}

  [[nodiscard]] T* data() noexcept { return reinterpret_cast<T*>(memory_.data()); }
  [[nodiscard]] const T* data() const noexcept { return reinterpret_cast<const T*>(memory_.data()); }
  [[nodiscard]] std::size_t size() const noexcept { return memory_.bytes() / sizeof(T); }
  T* begin() noexcept { return data(); }
  T* end() noexcept { return data() + size(); }
  [[nodiscard]] const T* begin() const noexcept { return data(); }
  [[nodiscard]] const T* end() const noexcept { return data() + size(); }
  T& operator[](std::size_t index) noexcept { return data()[index]; }
  const T& operator[](std::size_t index) const noexcept { return data()[index]; }

 private:
  detail::allocation memory_;
};

/// Memory on a device, which a run uses where it lies. Its values start unset.
template <class T>
class device_array {
 public:
  device_array() = default;
  explicit device_array(std::size_t size, const device& owner = {})
      : memory_(owner, detail::memory::device, size, sizeof(T)) {}
  /// Uploads `values`, and waits for them to arrive.
  explicit device_array(std::span<const T> values, const device& owner = {}) : device_array(values.size(), owner) {
    memory_.write_and_wait(values.data(), values.size_bytes());
  }

  [[nodiscard]] std::size_t size() const noexcept { return memory_.bytes() / sizeof(T); }
  [[nodiscard]] device_span<T> span() noexcept { return view(); }
  [[nodiscard]] device_span<const T> span() const noexcept { return view(); }

  /// Downloads the values, and waits for them. It does not wait for other work that writes them.
  [[nodiscard]] std::vector<T> to_vector() const {
    std::vector<T> values(size());
    memory_.read_and_wait(values.data());
    return values;
  }

 private:
  [[nodiscard]] device_span<T> view() const noexcept {
    return {reinterpret_cast<T*>(memory_.data()), size(), memory_.kind()};
  }

  detail::allocation memory_;
};

}  // namespace sluice
