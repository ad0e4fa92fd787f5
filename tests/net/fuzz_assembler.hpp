#pragma once

// Plays any bytes as a layout, datagrams and the turns of their readers, and checks what must hold whatever they are.

#include <stdexcept>

#include "scripted_source.hpp"

namespace net_test {

class assembler_fuzzer {
 public:
  explicit assembler_fuzzer(std::span<const std::uint8_t> script) : script_(script) {}

  /// Throws `std::logic_error` with what does not hold.
  void play() {
    scripted_source source(options_, ports_);
    sluice::source* const received = options_.partial ? &source.received() : nullptr;
    slot_reader reader(source, 1 + next());
    while (!script_.empty()) act(source, reader);
    for (std::size_t turns = 0, left = 1; left != 0; ++turns) {
      require(turns < 100'000, "the readers wait for each other");
      left = 0;
      for (std::size_t port = 0; port < ports_; ++port) {
        left += source.queued(port);
        source.step(port);
      }
      while (reader.read(turns) > 0U) {
      }
    }
    source.end();
    while (reader.read(0)) {
    }

    const sluice::net::counters seen = source.counters();
    require(seen.received == sent_ && seen.bytes == reader.stream.size(), "all is counted");
    require(seen.received == seen.delivered + seen.repeated + seen.late + seen.stray + seen.malformed + seen.incomplete,
            "each datagram has one fate");
    (void)source.notices();
    check_payloads(reader, received, seen.delivered);
  }

 private:
  static constexpr std::byte silence{0xFF};

  static void require(bool holds, const char* what) {
    if (!holds) throw std::logic_error(what);
  }

  unsigned next() {
    if (script_.empty()) return 0;
    const unsigned first = script_.front();
    script_ = script_.subspan(1);
    return first;
  }

  sluice::net::source_options draw_options() {
    sluice::net::source_options drawn{.layout = {3, sluice::net::sequence_field{.width_bytes = 2}}, .fill = silence};
    drawn.layout.sequence->wrap = std::array{0, 16, 1000, 0}[next() % 4];
    drawn.window_datagrams = next() % 8;
    drawn.max_gap_bytes = std::uint64_t{16} << next() % 10;
    if (parts_ != 0) drawn.layout.part = {.offset_bytes = 2, .count = parts_};
    drawn.partial = parts_ != 0 && next() % 2 != 0;
    return drawn;
  }

  void act(scripted_source& source, slot_reader& reader) {
    const unsigned action = next();
    const std::size_t port = action / 16 % ports_;
    switch (action % 16) {
      case 0: number_ += next() * 256 + next(); return;
      case 1: number_ += next() - 128; return;
      case 2: length_ = next() % 8; return;
      case 3: return source.wait(std::chrono::milliseconds(2 * next()));
      case 4: return reader.send_off();
      case 5:
      case 6: return void(reader.read(action / 16));
      case 7:
      case 8: return source.step(port, 1 + next() % 16);
      case 9: return source.queue(port, datagram(number_ + next() % 8 - 4, next() % 6));
      case 10: return source.queue(port, datagram(number_, 0, next() % 3));
      default:
        if (++part_ >= parts_) part_ = 0, ++number_;
        return source.queue(port, datagram(number_, part_));
    }
  }

  /// A payload holds its length, its part and its number, and then bytes that follow from them.
  std::vector<std::byte> datagram(unsigned number, unsigned part, std::size_t most_bytes = SIZE_MAX) {
    number %= options_.layout.sequence->wrap != 0 ? options_.layout.sequence->wrap : 65'536;
    std::vector all{std::byte(number >> 8U), std::byte(number), std::byte(part)};
    const std::vector<std::byte> payload = payload_of(4 + length_, part, number);
    all.insert(all.end(), payload.begin(), payload.end());
    all.resize(std::min(all.size(), most_bytes));
    ++sent_;
    return all;
  }

  static std::vector<std::byte> payload_of(std::size_t length, unsigned part, unsigned number) {
    std::vector payload{std::byte(length), std::byte(part), std::byte(number >> 8U), std::byte(number)};
    while (payload.size() < length) payload.push_back(std::byte(7 * number + part + payload.size()));
    return payload;
  }

  /// What is not reported as lost is whole payloads at the places of their parts, and a stretch has one number.
  void check_payloads(const slot_reader& reader, sluice::source* received, std::uint64_t delivered) const {
    const std::vector<bool> absent = reader.absent();
    const std::span stream(reader.stream);
    for (std::size_t at = 0; at < stream.size(); ++at) require(!absent[at] || stream[at] == silence, "loss is silent");
    const auto first_length = std::ranges::find_if(stream, [](std::byte each) { return each != silence; });
    std::size_t at = 0;
    while (at < stream.size()) {
      if (parts_ == 0 && absent[at]) {
        ++at;
        continue;
      }
      const auto length =
          std::to_integer<std::size_t>(parts_ != 0 && first_length != stream.end() ? *first_length : stream[at]);
      if (length == std::to_integer<std::size_t>(silence)) break;  // Every stretch is absent.
      std::vector came(std::max<std::size_t>(parts_, 1), std::byte{!absent[at]});
      if (received != nullptr) require(received->read(came, {}, {}) == came.size(), "each stretch has its flags");
      std::optional<unsigned> number;
      for (std::size_t part = 0; part < came.size(); ++part, at += length) {
        require(length >= 4 && at + length <= stream.size(), "payloads are whole");
        const std::span payload = stream.subspan(at, length);
        if (came[part] == std::byte{0}) {
          require(std::ranges::count(payload, silence) == std::ssize(payload), "a part that did not come is silent");
          continue;
        }
        if (!number) number = std::to_integer<unsigned>(payload[2]) << 8U | std::to_integer<unsigned>(payload[3]);
        const unsigned own_part = parts_ != 0 ? part : std::to_integer<unsigned>(payload[1]);
        require(std::ranges::equal(payload, payload_of(length, own_part, *number)), "a payload is at its place");
        require(!absent[at] && delivered-- != 0, "what came is present");
      }
    }
    require(delivered == 0, "what is counted as delivered is in the stream");
  }

  std::span<const std::uint8_t> script_;
  std::size_t ports_ = 1 + next() % 3;
  std::size_t parts_ = next() % 5;
  sluice::net::source_options options_ = draw_options();
  unsigned number_ = 0;
  unsigned part_ = 0;
  std::size_t length_ = 0;
  std::uint64_t sent_ = 0;
};

}  // namespace net_test
