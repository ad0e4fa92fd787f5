#include "cli/files.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "cli/samples.hpp"
#ifdef SLUICE_HAS_HDF5
#include "sluice/hdf5/reader.hpp"
#endif

namespace sluice::cli {
namespace {

/// Nothing if it is another kind of file. With `--type` and no path, any file is read as raw samples.
std::unique_ptr<io::reader> open_if_hdf5([[maybe_unused]] const std::string& name,
                                         [[maybe_unused]] const io::read_options& options) {
#ifdef SLUICE_HAS_HDF5
  std::error_code ignored;
  const bool is_raw = options.type && std::filesystem::exists(name, ignored);
  if (name != "-" && !is_raw && hdf5::is_hdf5(name)) return hdf5::open_reader(name, options);
#endif
  return nullptr;
}

/// Gives `take` all the numbers of a file that knows its size.
void read_all(io::reader& file, const std::stop_token& stop, const std::function<void(std::span<const double>)>& take) {
  std::vector<std::byte> bytes(*file.size() + 1);
  std::size_t filled = 0;
  while (const auto count = file.read(std::span(bytes).subspan(filled), source::time_point::max(), stop)) {
    if (stop.stop_requested()) throw cancelled();
    filled += *count;
  }
  for_each_block(file.format(), std::span(bytes).first(filled), take);
}

}  // namespace

std::unique_ptr<io::reader> open_file(const std::string& name, const io::read_options& options) {
  std::unique_ptr<io::reader> dataset = open_if_hdf5(name, options);
  return dataset ? std::move(dataset) : io::open_reader(name, options);
}

io::number_table read_table(const std::string& name, const std::stop_token& stop) {
  constexpr std::size_t most_values = std::size_t{1} << 24U;
  const std::unique_ptr<io::reader> dataset = open_if_hdf5(name, {});
  if (!dataset) return io::read_numbers(name, {.stop = stop});
  io::number_table table{dataset->format()};
  if (*dataset->size() > most_values * io::size_of(table.format.type)) {
    throw error(fmt::format("{}: holds more than {} numbers, too many for a table", name, most_values));
  }
  const std::size_t step = io::is_complex(table.format.type) ? 2 : 1;
  read_all(*dataset, stop, [&](std::span<const double> parts) {
    for (std::size_t at = 0; at < parts.size(); at += step)
      table.values.emplace_back(parts[at], step == 2 ? parts[at + 1] : 0);
  });
  table.notices = dataset->notices();
  return table;
}

std::vector<float> read_frame(const std::string& name, const std::vector<std::uint64_t>& frames,
                              const std::stop_token& stop, std::vector<std::string>& notices) {
  const std::unique_ptr<io::reader> file = open_file(name, {.stop = stop});
  const std::vector<std::uint64_t> wanted(frames.begin() + 1, frames.end());
  std::vector<std::uint64_t> shape = file->format().shape.value_or(std::vector<std::uint64_t>());
  const std::string found = file->format().shape ? fmt::format("the shape ({})", fmt::join(shape, ", ")) : "no shape";
  if (shape.size() == frames.size() && shape.front() == 1) shape.erase(shape.begin());
  if (shape != wanted)
    throw error(fmt::format("{}: has {}, but a frame has ({})", name, found, fmt::join(wanted, ", ")));
  if (io::is_complex(file->format().type)) throw error(name + ": is complex, but must be real");
  std::vector<float> values;
  read_all(*file, stop, [&](std::span<const double> more) { values.insert(values.end(), more.begin(), more.end()); });
  for (std::string& line : file->notices()) notices.push_back(std::move(line));
  return values;
}

}  // namespace sluice::cli
