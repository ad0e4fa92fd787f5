// Finds the samples in the chunks of a WAV file, whatever its sizes claim.

#include <algorithm>

#include "io/bytes/endian.hpp"
#include "io/bytes/layers.hpp"
#include "io/text.hpp"
#include "io/wav/header.hpp"

namespace sluice::io::detail {
namespace {

constexpr std::uint64_t wrap_bytes = std::uint64_t{1} << 32;
/// A pipe cannot say if 4 GiB follow. This much is more than any tag that programs append.
constexpr std::size_t proof_of_wrap_bytes = 16 << 20;
/// Programs that cannot know a size write one above this.
constexpr std::uint64_t least_placeholder = 0x7ffef000;

/// Walks from the first data chunk to the end of the file, one part at a time.
class chunk_walk {
 public:
  chunk_walk(input_ptr file, const wav_header& header)
      : file_(std::move(file)),
        order_(header.byte_order),
        riff_end_(header.file_bytes),
        may_wrap_(riff_end_ < wrap_bytes) {
    file_->skip(header.data_offset);
    enter(header.data_bytes, /*is_data=*/true);
    const auto just_below = [&](std::uint64_t round) { return left_ <= round && round - left_ <= 0x11000; };
    const bool placeholder = just_below(0x80000000) || just_below(0xffffffff) || left_ >= 0x7fffffffffff0000;
    if (placeholder && !within_riff(file_->position() + left_ + 8) && file_->size() != left_) read_to_end();
  }

  /// Reads samples, as `source::read` does.
  read_result operator()(std::span<std::byte> into, source::time_point deadline, const std::stop_token& stop) {
    while (!ended_ && advance(deadline, stop)) {
      const auto count = file_->read(into.first(std::min<std::uint64_t>(into.size(), left_)), deadline, stop);
      if (count) pass(*count);
      if (!count) conclude();
      if (count && (is_data_ || time_is_up(deadline, stop))) return is_data_ ? *count : 0;
    }
    return ended_ ? std::nullopt : read_result(0);
  }

  /// For a file with random access.
  std::vector<byte_range> find_samples() {
    std::vector<byte_range> ranges;
    while (file_->size() > 0 && advance(forever, {})) {
      const std::uint64_t count = std::min(left_, *file_->size());
      if (is_data_) ranges.push_back({file_->position(), count});
      file_->skip(count);
      pass(count);
    }
    conclude();
    return ranges;
  }

 private:
  [[nodiscard]] bool within_riff(std::uint64_t end) const {
    return end <= riff_end_ && riff_end_ - end < least_placeholder;
  }

  void enter(std::uint64_t bytes, bool is_data) {
    left_ = chunk_bytes_ = bytes;
    is_data_ = is_data;
    const std::uint64_t end = file_->position() + std::min(bytes, endless / 2);
    if (is_data || within_riff(end)) explained_ = end + bytes % 2;
  }

  void read_to_end() {
    if (file_->size() > 0) file_->from().notice("its header gives no usable length, so it is read to its end");
    enter(endless, /*is_data=*/true);
    promised_ = false;
  }

  void pass(std::uint64_t count) {
    left_ -= count;
    if (is_data_) sample_bytes_ += count;
  }

  /// Enters the next part if the current one is over. Returns false if it has to be called again.
  bool advance(source::time_point deadline, const std::stop_token& stop) {
    while (left_ == 0) {
      if (!file_->fill(9, deadline, stop)) return false;
      const std::size_t pad = pad_bytes(chunk_bytes_, file_->buffered());
      const std::string_view next = file_->buffered().substr(pad, 8);
      const std::uint64_t bytes = load<std::uint32_t>(next, 4, order_);
      const bool is_data = next.starts_with("data");
      // Samples can look like a name, but seldom like a fitting size too. A second format would change their meaning.
      const bool fits =
          is_data || bytes <= 0xffff || (within_riff(file_->position()) && within_riff(file_->position() + bytes));
      if (next.size() == 8 && is_chunk_name(next) && fits && !next.starts_with("RIF") && !next.starts_with("fmt ")) {
        file_->skip(pad + 8);
        enter(bytes, is_data);
      } else if (is_data_ && sample_bytes_ == 0) {
        read_to_end();
      } else if (is_data_ && may_wrap_ && !file_->size() && !file_->fill(proof_of_wrap_bytes, deadline, stop)) {
        return false;
      } else if (is_data_ && may_wrap_ && (file_->size() ? file_->size() >= wrap_bytes : !file_->exhausted())) {
        if (std::exchange(promised_, false)) file_->from().notice("is longer than its header says, and is read on");
        enter(wrap_bytes + chunk_bytes_ % 2, /*is_data=*/true);  // an odd length stays odd
        left_ = wrap_bytes;
        riff_end_ += wrap_bytes;
      } else {
        enter(endless, /*is_data=*/false);
      }
    }
    return true;
  }

  void conclude() {
    ended_ = true;
    if (is_data_ && left_ > 0 && promised_) {
      file_->from().notice("is cut off: its header promises {} of samples, but it has {}",
                           counted(sample_bytes_ + left_, "byte"), sample_bytes_);
    } else if (file_->position() > explained_) {
      file_->from().notice("left out {} beyond the length in its header",
                           counted(file_->position() - explained_, "spare byte"));
    }
  }

  input_ptr file_;
  std::endian order_;
  std::uint64_t riff_end_;
  bool may_wrap_;
  std::uint64_t chunk_bytes_ = 0;
  std::uint64_t left_ = 0;  // of the current part
  bool is_data_ = true;
  bool promised_ = true;         // the header gave the length of the samples
  std::uint64_t explained_ = 0;  // where the last chunk ends that the header accounts for
  std::uint64_t sample_bytes_ = 0;
  bool ended_ = false;
};

}  // namespace

input_ptr wav_data(const input_ptr& bytes, const wav_header& header) {
  if (!bytes->random_access()) return streamed(bytes->from(), chunk_walk(bytes, header));
  return joined(bytes, chunk_walk(joined(bytes, {{0, *bytes->size()}}), header).find_samples());
}

}  // namespace sluice::io::detail
