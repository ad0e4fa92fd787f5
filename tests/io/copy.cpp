// test-io-copy INPUT OUTPUT [type=T] [rate=HZ] [channels=N] [skip=BYTES] [column=NAME] [iq] [narrow] [piece=BYTES]
// Copies samples for the Python tests. `narrow` leaves integers unscaled. Notices and errors go to standard error.

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>

#include "sluice/io/reader.hpp"
#include "sluice/io/writer.hpp"

namespace {

using namespace sluice::io;
using settings = std::map<std::string, std::string>;

read_options options_from(const settings& given) {
  read_options options;
  for (const auto& [key, value] : given) {
    if (key == "type") options.type = parse_type(value).value();
    if (key == "rate") options.rate_hz = std::stod(value);
    if (key == "channels") options.channels = std::stoull(value);
    if (key == "skip") options.skip_bytes = std::stoull(value);
    if (key == "column") options.column = value;
    if (key == "iq") options.iq = true;
  }
  return options;
}

/// Goes backwards, so that nothing can lean on the order.
void copy_by_position(reader& from, writer& to, std::span<std::byte> piece) {
  for (std::uint64_t end = *from.size(); end > 0;) {
    const auto part = piece.first(std::min<std::uint64_t>(piece.size(), end));
    end -= part.size();
    from.read_at(end, part);
    to.write_at(end, part);
  }
}

void copy_in_order(reader& from, writer& to, std::span<std::byte> piece) {
  std::size_t held = 0;
  while (const auto count = from.read(piece.subspan(held), sluice::source::time_point::max(), {})) {
    const auto filled = piece.first(held + *count);
    held = filled.size() % size_of(from.format().type);
    to.write(filled.first(filled.size() - held), {});
    std::memmove(piece.data(), filled.last(held).data(), held);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  settings given = {{"piece", "1048576"}};
  for (const std::string word : std::span(argv, argc).subspan(3)) {
    given[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }
  const auto from = open_reader(argv[1], options_from(given));
  stream_format format = from->format();
  if (given.contains("narrow")) format.scaled = false;
  const auto to = open_writer(argv[2], format);
  std::vector<std::byte> piece(std::stoull(given["piece"]));
  (from->random_access() && to->random_access() ? copy_by_position : copy_in_order)(*from, *to, piece);
  to->commit();
  for (const auto& notices : {from->notices(), to->notices()}) {
    for (const std::string& notice : notices) std::fprintf(stderr, "%s\n", notice.c_str());
  }
  return 0;
} catch (const sluice::error& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return dynamic_cast<const sluice::usage_error*>(&failure) != nullptr ? 2 : 1;
}
