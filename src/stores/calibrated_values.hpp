#pragma once

#include <atomic>
#include <vector>

#include "codecs/calibration.hpp"
#include "sluice/runtime/stored_form.hpp"

namespace sluice::stores::detail {

/// The values that a source's numbers stand for. The numbers cross the link as they are stored, compressed or not, and
/// a kernel converts them. The source has random access, and outlives this.
class calibrated_values final : public stored_form {
 public:
  /// With `channel_factors`, value n is also multiplied by factor n modulo their number, and only the host converts.
  calibrated_values(source& stored, const calibration& how, std::vector<double> channel_factors);
  virtual ~calibrated_values() = default;

  [[nodiscard]] std::uint64_t size() const { return *stored_.size() / from_bytes_ * to_bytes_; }
  /// The components of a complex value count as two.
  void read_values(std::uint64_t first, std::span<std::byte> into);

  [[nodiscard]] std::uint64_t bytes_read() const override;
  [[nodiscard]] std::optional<frame_sizes> frames() const override;
  [[nodiscard]] std::unique_ptr<packet> pack(std::uint64_t offset, std::size_t bytes) override;

 private:
  class values_packet;

  void read_stored(std::uint64_t offset, std::span<std::byte> into);
  void convert(std::uint64_t first, const std::byte* stored, std::span<std::byte> into) const;

  source& stored_;
  stored_form* compressed_;
  std::optional<frame_sizes> stored_frames_;
  calibration how_;
  std::vector<double> channel_factors_;
  std::size_t from_bytes_;
  std::size_t to_bytes_;
  std::atomic<std::uint64_t> bytes_read_ = 0;
};

}  // namespace sluice::stores::detail
