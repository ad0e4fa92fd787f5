#include "stores/calibrated_values.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "sluice/plan/digest.hpp"

namespace sluice::stores::detail {
namespace {

/// The scratch memory of a packet holds the stored numbers, and then that of the codec, at a multiple of this.
constexpr std::size_t scratch_alignment = 256;

}  // namespace

/// The packet of the compressed numbers if there is one, and otherwise the numbers themselves.
class calibrated_values::values_packet final : public packet {
 public:
  values_packet(calibrated_values& from, std::uint64_t offset, std::size_t bytes)
      : job_{.how = from.how_, .skip = offset % from.to_bytes_, .bytes = bytes},
        stored_bytes_(bytes == 0 ? 0 : ((job_.skip + bytes - 1) / from.to_bytes_ + 1) * from.from_bytes_) {
    const std::uint64_t stored_offset = offset / from.to_bytes_ * from.from_bytes_;
    if (from.stored_frames_) compressed_ = from.compressed_->pack(stored_offset, stored_bytes_);
    parts_.push_back({&from, stored_offset, stored_bytes_});
  }

  void append(std::unique_ptr<packet> next) override {
    auto& more = dynamic_cast<values_packet&>(*next);
    if (job_.bytes == 0) job_.skip = more.job_.skip;
    job_.bytes += more.job_.bytes;
    stored_bytes_ += more.stored_bytes_;
    if (compressed_) compressed_->append(std::move(more.compressed_));
    std::ranges::move(more.parts_, std::back_inserter(parts_));
    std::ranges::move(more.held_, std::back_inserter(held_));
  }

  void hold(std::shared_ptr<const void> needed) override { held_.push_back(std::move(needed)); }

  [[nodiscard]] std::size_t size() const override { return compressed_ ? compressed_->size() : stored_bytes_; }

  void read_at(std::size_t offset, std::span<std::byte> into) const override {
    if (compressed_) return compressed_->read_at(offset, into);
    for (const part& each : parts_) {
      const std::size_t skip = std::min(offset, each.bytes);
      const std::size_t count = std::min(into.size(), each.bytes - skip);
      if (count != 0) each.from->read_stored(each.offset + skip, into.first(count));
      offset -= skip;
      into = into.subspan(count);
    }
  }

  void decode(const sluice::detail::call& with, bool on_gpu) const override {
    calibration_job job = job_;
    job.stored = static_cast<const std::byte*>(compressed_ ? with.scratch : with.buffers[0]);
    job.to = static_cast<std::byte*>(with.buffers[1]);
    if (compressed_) {
      const std::size_t taken = (stored_bytes_ + scratch_alignment - 1) / scratch_alignment * scratch_alignment;
      sluice::detail::call first = with;
      first.buffers[1] = with.scratch;
      first.scratch = static_cast<std::byte*>(with.scratch) + taken;
      first.scratch_bytes -= taken;
      compressed_->decode(first, on_gpu);
    }
    on_gpu ? calibrate_on_gpu(job, with.stream) : calibrate_on_cpu(job);
  }

  [[nodiscard]] std::string describe_fault(std::uint64_t frame, unsigned code) const override {
    return compressed_->describe_fault(frame, code);
  }

 private:
  struct part {
    calibrated_values* from;
    std::uint64_t offset;
    std::size_t bytes;
  };

  std::vector<std::shared_ptr<const void>> held_;
  calibration_job job_;
  std::size_t stored_bytes_;
  std::unique_ptr<packet> compressed_;
  std::vector<part> parts_;
};

calibrated_values::calibrated_values(source& stored, const calibration& how, std::vector<double> channel_factors)
    : stored_(stored),
      compressed_(stored.compressed_form()),
      stored_frames_(compressed_ != nullptr ? compressed_->frames() : std::nullopt),
      how_(how),
      channel_factors_(std::move(channel_factors)),
      from_bytes_(size_of(how.from)),
      to_bytes_(size_of(how.to)) {}

void calibrated_values::read_stored(std::uint64_t offset, std::span<std::byte> into) {
  stored_.read_at(offset, into);
  bytes_read_ += into.size();
}

void calibrated_values::convert(std::uint64_t first, const std::byte* stored, std::span<std::byte> into) const {
  if (channel_factors_.empty()) return calibrate_on_cpu({how_, stored, into.data(), 0, into.size()});
  calibration unshifted = how_;
  unshifted.offset = calibration{}.offset;
  calibrate_on_cpu({unshifted, stored, into.data(), 0, into.size()});
  const auto finish = [&]<class Real>(Real value) {
    std::size_t channel = first % channel_factors_.size();
    for (std::size_t at = 0; at < into.size(); at += sizeof value) {
      std::memcpy(&value, &into[at], sizeof value);
      value = sluice::detail::rounded_product(value, static_cast<Real>(channel_factors_[channel])) +
              static_cast<Real>(how_.offset);
      std::memcpy(&into[at], &value, sizeof value);
      if (++channel == channel_factors_.size()) channel = 0;
    }
  };
  how_.to == element_type::f32 ? finish(0.0F) : finish(0.0);
}

/// The numbers are read into the end of `into`, which the values do not reach before the numbers have been used.
void calibrated_values::read_values(std::uint64_t first, std::span<std::byte> into) {
  std::span<std::byte> numbers = into.last(into.size() / to_bytes_ * from_bytes_);
  read_stored(first * from_bytes_, numbers);
  alignas(double) std::array<std::byte, 4096> block;
  while (!numbers.empty()) {
    const std::size_t count = std::min(numbers.size(), block.size()) / from_bytes_;
    std::copy_n(numbers.data(), count * from_bytes_, block.data());
    convert(first, block.data(), into.first(count * to_bytes_));
    numbers = numbers.subspan(count * from_bytes_);
    into = into.subspan(count * to_bytes_);
    first += count;
  }
}

std::uint64_t calibrated_values::bytes_read() const {
  return compressed_ != nullptr ? compressed_->bytes_read() : bytes_read_.load();
}

/// Without compression, a frame is one value.
std::optional<frame_sizes> calibrated_values::frames() const {
  if (!channel_factors_.empty()) return std::nullopt;
  frame_sizes sizes = stored_frames_.value_or(frame_sizes{from_bytes_, from_bytes_, from_bytes_});
  if (stored_frames_) sizes.scratch_bytes += sizes.decoded_bytes + scratch_alignment;
  sizes.decoded_bytes = sizes.decoded_bytes / from_bytes_ * to_bytes_;
  sluice::detail::digest codec;
  codec.add(to_string(how_.from)).add(to_string(how_.to)).add(std::as_bytes(std::span(how_.missing)));
  const std::array numbers{how_.factor, how_.offset, how_.least, how_.most};
  sizes.codec = codec.add(std::as_bytes(std::span(numbers))).add({sizes.codec}).value;
  return sizes;
}

std::unique_ptr<packet> calibrated_values::pack(std::uint64_t offset, std::size_t bytes) {
  return std::make_unique<values_packet>(*this, offset, bytes);
}

}  // namespace sluice::stores::detail
