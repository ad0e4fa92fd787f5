#include "io/bytes/input.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "io/bytes/layers.hpp"
#include "io/bytes/posix.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

}  // namespace

input::input(origin& from, std::unique_ptr<source> bytes, std::stop_token stop)
    : from_(from), bytes_(std::move(bytes)), stop_(std::move(stop)), total_(bytes_->size()) {}

std::string_view input::peek(std::size_t count, time_point deadline) {
  while (ahead_.size() < count && !exhausted_) {
    peeked_.erase(0, peeked_.size() - ahead_.size());
    std::array<char, 16 << 10> block;
    const std::size_t arrived = pull(std::as_writable_bytes(std::span(block)), deadline, stop_).value_or(0);
    ahead_ = peeked_.append(block.data(), arrived);
    if (arrived > 0 || exhausted_) continue;
    if (stop_.stop_requested()) throw cancelled();
    break;
  }
  return ahead_.substr(0, count);
}

std::string_view input::peek_header(std::size_t count) {
  const std::string_view header = peek(count);
  if (header.size() < count) from_.fail("is cut off in its header");
  return header;
}

bool input::starts_with(std::string_view magic, time_point deadline) {
  for (std::size_t count = 1; count <= magic.size(); ++count) {
    if (peek(count, deadline) != magic.substr(0, count)) return false;
  }
  return true;
}

void input::skip(std::uint64_t count) {
  if (count > size().value_or(endless - start_)) {
    from_.fail("is shorter than the " + counted(count, "byte") + " to skip");
  }
  ahead_.remove_prefix(std::min<std::uint64_t>(count, ahead_.size()));
  start_ += count;
}

void input::limit(std::uint64_t count, std::function<void(std::uint64_t)> check) {
  if (const auto available = size()) {
    check(*available);
  } else {
    at_end_ = [this, check = std::move(check), first = start_] { check(pulled_ - first); };
  }
  end_ = start_ + std::min(count, end_ - start_);
}

std::unique_ptr<input> input::make_random_access(std::unique_ptr<input> bytes) {
  if (bytes->random_access()) return bytes;
  return std::make_unique<input>(bytes->from_, spool(bytes->from_, *bytes, bytes->stop_), bytes->stop_);
}

std::optional<std::uint64_t> input::size() const {
  if (!total_) return std::nullopt;
  return std::min(*total_, end_) - start_;
}

std::optional<std::size_t> input::read(std::span<std::byte> into, time_point deadline, const std::stop_token& stop) {
  if (start_ < end_) {
    into = into.first(std::min<std::uint64_t>(into.size(), end_ - start_));
    if (into.empty()) return 0;
    std::optional<std::size_t> count = ahead_.copy(reinterpret_cast<char*>(into.data()), into.size());
    ahead_.remove_prefix(*count);
    if (count == 0) count = pull(into, deadline, stop);
    start_ += count.value_or(0);
    if (count) return count;
  } else if (!random_access() && !discard_until(endless, deadline, stop)) {
    return 0;
  }
  if (at_end_) std::exchange(at_end_, nullptr)();
  return std::nullopt;
}

/// Reads the bytes that follow `ahead_`.
std::optional<std::size_t> input::pull(std::span<std::byte> into, time_point deadline, const std::stop_token& stop) {
  if (random_access()) {
    const std::uint64_t position = start_ + ahead_.size();
    into = into.first(std::min<std::uint64_t>(into.size(), *total_ - position));
    exhausted_ = into.empty();
    if (exhausted_) return std::nullopt;
    bytes_->read_at(position, into);
    return into.size();
  }
  if (!discard_until(start_, deadline, stop)) return 0;
  if (pulled_ < start_) from_.fail("ends " + counted(start_ - pulled_, "byte") + " before its samples should start");
  const auto count = exhausted_ ? std::nullopt : bytes_->read(into, deadline, stop);
  exhausted_ = !count;
  pulled_ += count.value_or(0);
  return count;
}

/// Returns false if it has to be called again.
bool input::discard_until(std::uint64_t position, time_point deadline, const std::stop_token& stop) {
  while (pulled_ < position && !exhausted_) {
    std::array<std::byte, 16 << 10> unwanted;
    const std::size_t wanted = std::min<std::uint64_t>(unwanted.size(), position - pulled_);
    const auto count = bytes_->read(std::span(unwanted).first(wanted), deadline, stop);
    exhausted_ = !count;
    pulled_ += count.value_or(0);
    if (count && pulled_ < position && time_is_up(deadline, stop)) return false;
  }
  return true;
}

}  // namespace sluice::io::detail
