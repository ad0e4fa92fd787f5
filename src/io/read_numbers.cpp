#include "io/formats.hpp"
#include "sluice/detail/decoding.hpp"
#include "sluice/io/reader.hpp"

namespace sluice::io {

number_table read_numbers(const std::string& name, const read_options& options) {
  return read_numbers(*open_reader(name, options), options.stop);
}

number_table read_numbers(reader& file, const std::stop_token& stop) {
  constexpr std::size_t most_values = 1 << 24;
  number_table table{.format = file.format()};
  stream_format& format = table.format;

  std::string bytes;
  do {
    if (stop.stop_requested()) throw cancelled();
    if (file.size().value_or(bytes.size()) > most_values * size_of(format.type)) {
      detail::origin(file.carries().name).fail("holds more than {} numbers, too many for a table", most_values);
    }
  } while (detail::append_some(file, bytes, detail::forever, stop));

  std::vector<double> parts;
  sluice::detail::decode_components(format.type, format.scale(), std::as_bytes(std::span(bytes)), parts);
  const std::size_t step = is_complex(format.type) ? 2 : 1;
  for (std::size_t i = 0; i < parts.size(); i += step)
    table.values.emplace_back(parts[i], step == 2 ? parts[i + 1] : 0);
  if (!format.shape) format.shape = detail::shape_of(table.values.size() / format.channels, format.channels);
  table.notices = file.notices();
  return table;
}

}  // namespace sluice::io
