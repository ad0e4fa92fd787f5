#include "io/bytes/layers.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "io/bytes/loops.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

/// Small enough to stay in the processor's cache between reading and decoding.
constexpr std::size_t block_bytes = 128 << 10;

void report_spare(origin& from, std::uint64_t spare_bytes, std::size_t frame_bytes) {
  if (spare_bytes == 0) return;
  from.notice("left out " + counted(spare_bytes, "spare byte") + " at the end, as a frame takes " +
              std::to_string(frame_bytes));
}

/// Holds back the start of a frame until its end has arrived.
class framed_stream final : public source {
 public:
  framed_stream(std::unique_ptr<input> bytes, std::size_t frame_bytes)
      : bytes_(std::move(bytes)), frame_(frame_bytes) {}

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    if (undelivered_.empty()) {
      if (into.size() >= frame_.size()) return read_frames(into, deadline, stop);
      const auto count = read_frames(frame_, deadline, stop);
      if (count != frame_.size()) return count;
      undelivered_ = frame_;
    }
    const std::size_t count = std::min(into.size(), undelivered_.size());
    std::copy_n(undelivered_.begin(), count, into.begin());
    undelivered_ = undelivered_.subspan(count);
    return count;
  }

 private:
  std::optional<std::size_t> read_frames(std::span<std::byte> into, time_point deadline, const std::stop_token& stop) {
    std::size_t filled = std::exchange(held_, 0);
    std::memmove(into.data(), frame_.data(), filled);
    while (filled < frame_.size()) {
      const auto count = bytes_->read(into.subspan(filled), deadline, stop);
      if (!count) {
        report_spare(bytes_->from(), filled, frame_.size());
        return std::nullopt;
      }
      if (count == 0) break;
      filled += *count;
    }
    held_ = filled % frame_.size();
    std::memmove(frame_.data(), into.data() + filled - held_, held_);
    return filled - held_;
  }

  std::unique_ptr<input> bytes_;
  std::vector<std::byte> frame_;
  std::size_t held_ = 0;              // bytes of an unfinished frame in `frame_`
  std::span<std::byte> undelivered_;  // the rest of a whole frame in `frame_`
};

class decoded_file final : public positioned_source {
 public:
  decoded_file(std::unique_ptr<source> items, encoding how)
      : positioned_source(*items->size() / how.stored_bytes, how.delivered_bytes),
        items_(std::move(items)),
        how_(std::move(how)) {}

 private:
  void read_items(std::uint64_t first, std::span<std::byte> into) override {
    const std::size_t total = into.size() / item_bytes();
    const std::size_t step = std::min(total, 1 + block_bytes / how_.stored_bytes);
    std::vector<std::byte> scratch(how_.stored_bytes == item_bytes() ? 0 : step * how_.stored_bytes);
    for (std::size_t done = 0; done < total; done += step) {
      const std::size_t count = std::min(step, total - done);
      std::byte* to = into.data() + done * item_bytes();
      std::byte* stored = scratch.empty() ? to : scratch.data();
      items_->read_at((first + done) * how_.stored_bytes, {stored, count * how_.stored_bytes});
      how_.decode(stored, to, count);
    }
  }

  std::unique_ptr<source> items_;
  encoding how_;
};

class decoded_stream final : public buffered_source {
 public:
  decoded_stream(std::unique_ptr<source> items, encoding how) : items_(std::move(items)), how_(std::move(how)) {}

 private:
  bool produce(std::string& out, time_point deadline, const std::stop_token& stop) override {
    const bool more = append_some(*items_, stored_, deadline, stop);
    const std::size_t count = stored_.size() / how_.stored_bytes;
    const bool in_place = how_.stored_bytes == how_.delivered_bytes;
    if (in_place) out = stored_;
    out.resize(count * how_.delivered_bytes);
    auto* to = reinterpret_cast<std::byte*>(out.data());
    how_.decode(in_place ? to : reinterpret_cast<const std::byte*>(stored_.data()), to, count);
    stored_.erase(0, count * how_.stored_bytes);
    return more;
  }

  std::unique_ptr<source> items_;
  encoding how_;
  std::string stored_;
};

/// Works in place, as the sizes are equal.
template <class Word>
void reverse_each(const std::byte* /*from*/, std::byte* words, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    Word word;
    std::memcpy(&word, words + i * sizeof word, sizeof word);
    if constexpr (sizeof word == 2) word = __builtin_bswap16(word);
    if constexpr (sizeof word == 4) word = __builtin_bswap32(word);
    if constexpr (sizeof word == 8) word = __builtin_bswap64(word);
    if constexpr (sizeof word > 8) std::ranges::reverse(word);
    std::memcpy(words + i * sizeof word, &word, sizeof word);
  }
}

}  // namespace

bool time_is_up(source::time_point deadline, const std::stop_token& stop) {
  return stop.stop_requested() || std::chrono::steady_clock::now() >= deadline;
}

bool append_some(source& from, std::string& to, source::time_point deadline, const std::stop_token& stop) {
  const std::size_t before = to.size();
  to.resize(before + block_bytes);
  const auto count = from.read(std::as_writable_bytes(std::span(to)).subspan(before), deadline, stop);
  to.resize(before + count.value_or(0));
  return count.has_value();
}

std::optional<std::size_t> positioned_source::read(std::span<std::byte> into, time_point /*deadline*/,
                                                   const std::stop_token& /*stop*/) {
  if (position_ == size_bytes_) return std::nullopt;
  into = into.first(std::min<std::uint64_t>(into.size(), size_bytes_ - position_));
  read_at(position_, into);
  position_ += into.size();
  return into.size();
}

void positioned_source::read_at(std::uint64_t offset, std::span<std::byte> into) {
  while (!into.empty()) {
    const std::size_t inside = offset % item_bytes_;
    std::size_t count = into.size() - into.size() % item_bytes_;
    if (inside == 0 && count > 0) {
      read_items(offset / item_bytes_, into.first(count));
    } else {
      std::vector<std::byte> item(item_bytes_);
      read_items(offset / item_bytes_, item);
      count = std::min(into.size(), item_bytes_ - inside);
      std::memcpy(into.data(), item.data() + inside, count);
    }
    offset += count;
    into = into.subspan(count);
  }
}

std::optional<std::size_t> buffered_source::read(std::span<std::byte> into, time_point deadline,
                                                 const std::stop_token& stop) {
  while (delivered_ == batch_.size()) {
    if (!more_) return std::nullopt;
    batch_.clear();
    delivered_ = 0;
    more_ = produce(batch_, deadline, stop);
    if (more_ && batch_.empty() && time_is_up(deadline, stop)) return 0;
  }
  const std::size_t count = batch_.copy(reinterpret_cast<char*>(into.data()), into.size(), delivered_);
  delivered_ += count;
  return count;
}

std::unique_ptr<source> whole_frames(std::unique_ptr<input> bytes, std::size_t frame_bytes) {
  const auto size = bytes->size();
  if (!size) return std::make_unique<framed_stream>(std::move(bytes), frame_bytes);
  const std::uint64_t spare = *size % frame_bytes;
  bytes->limit(*size - spare, [&](std::uint64_t) { report_spare(bytes->from(), spare, frame_bytes); });
  return bytes;
}

encoding in_byte_order(std::size_t bytes, std::endian order) {
  encoding how{bytes, bytes};
  if (order == std::endian::native) return how;
  if (bytes == 2) how.decode = vectorised<reverse_each<std::uint16_t>>();
  if (bytes == 4) how.decode = vectorised<reverse_each<std::uint32_t>>();
  if (bytes == 8) how.decode = vectorised<reverse_each<std::uint64_t>>();
  if (bytes == 16) how.decode = reverse_each<std::array<std::byte, 16>>;
  return how;
}

std::unique_ptr<source> decoded(std::unique_ptr<source> items, encoding how) {
  if (!how.decode) return items;
  if (items->random_access()) return std::make_unique<decoded_file>(std::move(items), std::move(how));
  return std::make_unique<decoded_stream>(std::move(items), std::move(how));
}

}  // namespace sluice::io::detail
