#include "io/bytes/input.hpp"

#include <algorithm>
#include <array>

#include "io/text.hpp"

namespace sluice::io::detail {

bool input::fill(std::size_t count, time_point deadline, const std::stop_token& stop) {
  while (ahead_.size() < count && !exhausted_) {
    peeked_.erase(0, peeked_.size() - ahead_.size());
    std::array<char, 16 << 10> block;
    const auto arrived = pull(std::as_writable_bytes(std::span(block)), deadline, stop);
    const std::size_t unwanted = std::min<std::uint64_t>(unskipped_, arrived.value_or(0));
    unskipped_ -= unwanted;
    ahead_ = peeked_.append(block.data() + unwanted, arrived.value_or(0) - unwanted);
    if (arrived == unwanted && time_is_up(deadline, stop)) return false;
  }
  if (exhausted_ && unskipped_ > 0) from_.fail("ends {} before its samples should start", counted(unskipped_, "byte"));
  return true;
}

std::string_view input::peek(std::size_t count, time_point deadline) {
  if (!fill(count, deadline, from_.stop) && from_.stop.stop_requested()) throw cancelled();
  return ahead_.substr(0, count);
}

std::string_view input::peek_header(std::size_t count) {
  const std::string_view header = peek(count);
  if (header.size() < count) from_.fail("is cut off in its header");
  return header;
}

void input::skip(std::uint64_t count) {
  if (count > size().value_or(endless - start_)) from_.fail("is shorter than the {} to skip", counted(count, "byte"));
  const std::size_t at_hand = std::min<std::uint64_t>(count, ahead_.size());
  if (!random_access()) unskipped_ += count - at_hand;
  ahead_.remove_prefix(at_hand);
  start_ += count;
}

void input::put_back(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  ahead_ =
      peeked_.replace(0, peeked_.size() - ahead_.size(), reinterpret_cast<const char*>(bytes.data()), bytes.size());
  start_ -= bytes.size();
}

read_result input::read(std::span<std::byte> into, time_point deadline, const std::stop_token& stop) {
  if (into.empty() || (unskipped_ > 0 && !fill(1, deadline, stop))) return 0;
  read_result count = ahead_.copy(reinterpret_cast<char*>(into.data()), into.size());
  ahead_.remove_prefix(*count);
  if (count == 0) count = pull(into, deadline, stop);
  start_ += count.value_or(0);
  return count;
}

/// Reads the bytes that follow `ahead_`.
read_result input::pull(std::span<std::byte> into, time_point deadline, const std::stop_token& stop) {
  read_result count;
  if (!random_access() && !exhausted_) count = read_(into, deadline, stop);
  if (random_access() && *size() > ahead_.size()) {
    count = std::min<std::uint64_t>(into.size(), *size() - ahead_.size());
    read_at(ahead_.size(), into.first(*count));
  }
  exhausted_ = !count;
  return count;
}

}  // namespace sluice::io::detail
