// Reads the files that h5py_test.py has written to the folder SLUICE_HDF5_CASES. Each NAME.npy there has what h5py
// reads from NAME.h5:/data, with the axis and the field in NAME.options. The script then reads each NAME.written.h5.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "sluice/detail/decoding.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/hdf5/reader.hpp"
#include "sluice/hdf5/writer.hpp"
#include "sluice/runtime/stored_form.hpp"
#include "support/devices.hpp"

namespace {

namespace fs = std::filesystem;
using namespace sluice;

std::vector<std::byte> read_in_pieces(source& from, std::mt19937_64& random) {
  std::vector<std::byte> all(*from.size() + 1);
  std::size_t filled = 0;
  for (std::optional<std::size_t> count = 0; count; filled += count.value_or(0)) {
    const std::size_t wanted = std::min(1 + random() % (all.size() / 3 + 1), all.size() - filled);
    count = from.read(std::span(all).subspan(filled, wanted), source::time_point::max(), {});
  }
  all.resize(filled);
  return all;
}

/// A device's arithmetic gives NaNs of its own.
std::vector<std::byte> with_one_nan(std::vector<std::byte> values, const io::reader& from) {
  const auto replace = [&](auto value) {
    for (std::size_t at = 0; at < values.size(); at += sizeof value) {
      std::memcpy(&value, &values[at], sizeof value);
      if (std::isnan(value)) std::memset(&values[at], 0xFF, sizeof value);
    }
  };
  if (from.carries().scale) from.format().type == element_type::f32 ? replace(0.0F) : replace(0.0);
  return values;
}

void compare_runs(io::reader& from, const std::vector<std::byte>& expected, std::mt19937_64& random) {
  // The items are frames, samples or bytes.
  const std::array widths{from.format().frame_bytes(), io::size_of(from.format().type), std::size_t{1}};
  for (const std::size_t width : widths) {
    const signal<std::byte> stored = input<std::byte>("IN", width);
    const pipeline copy{inputs(stored), outputs(stored)};
    schedule how = test::random_schedule(random, std::min<std::size_t>(expected.size() / width, 16));
    how.chunk = random() % 3 == 0 ? std::nullopt : std::optional(1 + expected.size() / width / *how.chunk);
    how.streams = std::min(*how.streams, 4U);
    INFO(width, " bytes an item, ", test::describe(how));
    std::vector<std::byte> got;
    copy.run({from}, {got}, how);
    CHECK(with_one_nan(got, from) == expected);
  }
}

/// Values that attributes give go into either floating-point type, and never into the type that is stored.
void compare_as_floats(io::reader& from, const std::vector<std::byte>& expected) {
  std::vector<float> got;
  const signal<float> narrow = input<float>("IN", from.format().channels);
  pipeline(inputs(narrow), outputs(narrow)).run({from}, {got}, {.device = test::accelerator()});
  std::vector<float> wanted(expected.size() / io::size_of(from.format().type));
  sluice::detail::decode({from.format().type, element_type::f32}, expected, wanted.data());
  CHECK(std::ranges::equal(got, wanted, [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }));

  std::vector<std::int16_t> unused;
  const signal<std::int16_t> stored = input<std::int16_t>("IN", from.format().channels);
  CHECK_THROWS_AS(pipeline(inputs(stored), outputs(stored)).run({from}, {unused}), usage_error);
}

void write_again(io::reader& from, const fs::path& path, std::mt19937_64& random) {
  io::stream_format format = from.format();
  if (!format.shape->empty() && from.size() != 0 && random() % 2 == 0) format.shape->front() = io::unknown_length;
  const auto out = hdf5::open_writer(path, format, {.compress = static_cast<io::compression>(random() % 4)});
  const signal<std::byte> stored = input<std::byte>("IN", format.frame_bytes());
  const std::size_t items = *from.size() / format.frame_bytes();
  schedule how = test::random_schedule(random, std::min<std::size_t>(items, 16));
  how.chunk = 1 + items / *how.chunk;
  pipeline(inputs(stored), outputs(stored)).run({from}, {*out}, how);
  out->commit();
}

TEST_CASE("every file reads as h5py has it") {
  const char* const folder = std::getenv("SLUICE_HDF5_CASES");
  REQUIRE(folder != nullptr);
  unsigned files = 0;
  unsigned decoded_on_device = 0;
  for (const fs::path& answer : fs::directory_iterator(folder)) {
    if (answer.extension() != ".npy") continue;
    const std::string name = fs::path(answer).replace_extension(".h5").string() + ":/data";
    CAPTURE(name);
    std::mt19937_64 random(std::hash<std::string>()(answer.stem()));
    const auto reference = io::open_reader(answer);
    io::read_options options;
    std::ifstream(fs::path(answer).replace_extension(".options")) >> options.axis.emplace() >> options.column;
    const auto compare = [&] {
      const auto reader = hdf5::open_reader(name, options);
      const std::vector<std::byte> expected = with_one_nan(read_in_pieces(*reference, random), *reader);
      CHECK(io::name_of(reader->format().type) == io::name_of(reference->format().type));
      CHECK(reader->format().shape == reference->format().shape);
      CHECK(reader->format().channels == reference->format().channels);
      CHECK(with_one_nan(read_in_pieces(*reader, random), *reader) == expected);
      compare_runs(*reader, expected, random);
      if (reader->carries().scale) compare_as_floats(*reader, expected);
      write_again(*io::open_reader(answer), fs::path(answer).replace_extension(".written.h5"), random);
      decoded_on_device += reader->compressed_form()->frames() ? 1 : 0;
    };
    CHECK_NOTHROW(compare());
    ++files;
  }
  CHECK(files != 0);
  CHECK(decoded_on_device >= files / 8);
}

}  // namespace
