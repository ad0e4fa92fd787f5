#include "cli/precision.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cli/inputs.hpp"
#include "sluice/open/open.hpp"
#include "sluice/open/sources.hpp"

namespace sluice::cli {
namespace {

constexpr std::size_t judged_bytes = 32768 * sizeof(float);
/// The bins of samples go down to 1e-14 of their square.
constexpr float least_sample = 1e-12F;
constexpr float greatest_sample = 1e18F;

float largest_of(std::span<const std::byte> floats) {
  float largest = 0;
  for (; floats.size() >= sizeof(float); floats = floats.subspan(sizeof(float))) {
    float value = 0;
    std::memcpy(&value, floats.data(), sizeof value);
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

bool underflows(float largest) { return largest != 0 && largest < least_sample; }

std::vector<std::byte> read_pieces_across(source& file) {
  constexpr std::size_t pieces = 8;
  std::vector<std::byte> all(judged_bytes);
  for (std::size_t piece = 0; piece < pieces; ++piece) {
    const std::uint64_t offset = *file.size() / pieces / sizeof(float) * piece * sizeof(float);
    const std::size_t bytes = std::min<std::uint64_t>(judged_bytes / pieces, *file.size() - offset);
    file.read_at(offset, std::span(all).subspan(piece * (judged_bytes / pieces), bytes));
  }
  return all;
}

std::vector<std::byte> read_start(source& stream, std::size_t bytes, const std::stop_token& stop) {
  std::vector<std::byte> start(bytes);
  std::size_t filled = 0;
  for (std::size_t count = 1; filled < bytes && count != 0; filled += count) {
    count = stream.read(std::span(start).subspan(filled), source::time_point::max(), stop).value_or(0);
  }
  start.resize(filled);
  return start;
}

/// Gives `start`, and then the rest. Until it has judged the first samples after any silence, it watches for those
/// whose powers would be zeros in float32.
class watched_stream final : public forwarding<io::reader> {
 public:
  watched_stream(const std::shared_ptr<io::reader>& rest, std::vector<std::byte> start, bool is_judged)
      : forwarding(rest), rest_(*rest), start_(std::move(start)), left_(start_), is_judged_(is_judged) {}

  [[nodiscard]] const io::stream_format& format() const override { return rest_.format(); }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    const std::size_t held = std::min(left_.size(), into.size());
    std::ranges::copy(left_.first(held), into.begin());
    left_ = left_.subspan(held);
    const std::optional<std::size_t> count = held != 0 ? held : rest_.read(into, deadline, stop);
    if (!is_judged_) watch(into.first(count.value_or(0)), !count);
    return count;
  }

 private:
  void watch(std::span<const std::byte> bytes, bool has_ended) {
    watched_.insert(watched_.end(), bytes.begin(), bytes.end());
    std::span<const std::byte> sounding = watched_;
    while (sounding.size() >= sizeof(float) && largest_of(sounding.first(sizeof(float))) == 0)
      sounding = sounding.subspan(sizeof(float));
    watched_.erase(watched_.begin(), watched_.end() - std::ssize(sounding));
    is_judged_ = watched_.size() >= judged_bytes || has_ended;
    if (is_judged_ && underflows(largest_of(std::span(watched_).first(std::min(watched_.size(), judged_bytes))))) {
      throw error(carries().name + ": its samples are so small that float32 cannot hold their powers; give --double");
    }
  }

  io::reader& rest_;
  std::vector<std::byte> start_;
  std::span<const std::byte> left_;
  bool is_judged_;
  std::vector<std::byte> watched_;  // From the end of the silence on.
};

}  // namespace

std::shared_ptr<io::reader> choose_precision(std::shared_ptr<io::reader> opened, request& asked, findings& found) {
  const std::string& name = asked.inputs[0];
  if (io::component_of(opened->format().type) != io::sample_type::f32 || asked.spectrum.in_double) return opened;
  const auto judge = [&](std::span<const std::byte> floats) {
    const float largest = largest_of(floats);
    asked.spectrum.in_double = underflows(largest) || largest > greatest_sample;
    if (!asked.spectrum.in_double) return;
    found.notices.push_back(opened->carries().name +
                            ": has powers that float32 cannot hold, so its spectrum is float64");
  };
  if (opened->random_access()) {
    judge(read_pieces_across(*opened));
    return opened;
  }
  std::vector<std::byte> start;
  if (!is_stream(name) && name != "-") {
    judge(read_start(*sluice::open(name, asked.reading, asked.listening), judged_bytes, asked.reading.stop));
  } else if (asked.command != command::explain && socket_of(*opened) == nullptr) {
    // No result can come before the first frame. A socket's sender may not wait while the device starts.
    const std::size_t frame_bytes = asked.spectrum.fft * opened->format().frame_bytes();
    start = read_start(*opened, std::min(frame_bytes, judged_bytes), asked.reading.stop);
    judge(start);
  }
  return std::make_shared<watched_stream>(opened, std::move(start), asked.spectrum.in_double);
}

}  // namespace sluice::cli
