#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

enum class device_kind : std::uint8_t { automatic, cpu, simulated, cuda };

/// A view of device memory. It owns nothing, and kernels may take it by value.
template <class T>
class device_span {
 public:
  device_span() = default;
  SLUICE_FN device_span(T* data, std::size_t size, device_kind kind = device_kind::cuda)
      : data_(data), size_(size), kind_(kind) {}
  template <class U>
    requires std::is_same_v<const U, T>
  SLUICE_FN device_span(device_span<U> other) : device_span(other.data(), other.size(), other.kind()) {}

  [[nodiscard]] SLUICE_FN T* data() const { return data_; }
  [[nodiscard]] SLUICE_FN std::size_t size() const { return size_; }
  [[nodiscard]] SLUICE_FN device_kind kind() const { return kind_; }
  [[nodiscard]] SLUICE_FN device_span subspan(std::size_t first, std::size_t size) const {
    return {data_ + first, size, kind_};
  }
  /// For device code only.
  SLUICE_FN T& operator[](std::size_t index) const { return data_[index]; }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
  device_kind kind_ = device_kind::cuda;
};

}  // namespace sluice
