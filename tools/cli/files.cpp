#include "cli/files.hpp"

#include <fmt/ranges.h>

#include "sluice/detail/decoding.hpp"
#include "sluice/open/open.hpp"

namespace sluice::cli {
namespace {

void note(const io::reader& file, findings& found) {
  std::ranges::move(file.notices(), std::back_inserter(found.notices));
  std::ranges::move(file.files(), std::back_inserter(found.files));
}

}  // namespace

io::number_table read_table(const std::string& name, const std::stop_token& stop, findings& found) {
  const std::unique_ptr<io::reader> file = sluice::open(name, {.stop = stop, .axis = 0});
  io::number_table table = io::read_numbers(*file, stop);
  note(*file, found);
  return table;
}

std::vector<double> read_frame(const std::string& name, const std::vector<std::uint64_t>& frames,
                               const std::stop_token& stop, findings& found) {
  const std::unique_ptr<io::reader> file = sluice::open(name, {.stop = stop, .axis = 0});
  const std::vector<std::uint64_t> wanted(frames.begin() + 1, frames.end());
  std::vector<std::uint64_t> shape = file->format().shape.value_or(std::vector<std::uint64_t>());
  const std::string its_shape =
      file->format().shape ? fmt::format("the shape ({})", fmt::join(shape, ", ")) : "no shape";
  if (shape.size() == frames.size() && shape.front() == 1) shape.erase(shape.begin());
  if (shape != wanted)
    throw error(fmt::format("{}: has {}, but a frame has ({})", name, its_shape, fmt::join(wanted, ", ")));
  if (io::is_complex(file->format().type)) throw error(name + ": is complex, but must be real");
  std::vector<std::byte> bytes(*file->size() + 1);
  std::size_t filled = 0;
  while (const auto count = file->read(std::span(bytes).subspan(filled), source::time_point::max(), stop)) {
    if (stop.stop_requested()) throw cancelled();
    filled += *count;
  }
  const io::stream_format& format = file->format();
  std::vector<double> values(filled / size_of(format.type));
  detail::decode({format.type, element_type::f64, format.scale()}, std::span(bytes).first(filled), values.data());
  note(*file, found);
  return values;
}

void for_each_block(const io::stream_format& format, std::span<const std::byte> bytes,
                    const std::function<void(std::span<const double>)>& take) {
  constexpr std::size_t block_bytes = 32 << 10;
  std::vector<double> values;
  for (std::size_t at = 0; at < bytes.size(); at += block_bytes) {
    detail::decode_components(format.type, format.scale(), bytes.subspan(at, std::min(block_bytes, bytes.size() - at)),
                              values);
    take(values);
  }
}

}  // namespace sluice::cli
