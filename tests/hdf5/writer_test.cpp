// compare.cpp has h5py read what is written.

#include "sluice/hdf5/writer.hpp"

#include <doctest/doctest.h>

#include "io/scratch.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/hdf5/reader.hpp"
#include "support/devices.hpp"

namespace {

using test::saying;

const sluice::io::stream_format numbers{.type = sluice::element_type::i32};

auto copy_of_numbers() {
  const sluice::signal<std::int32_t> x = sluice::input<std::int32_t>("x");
  return sluice::pipeline(inputs(x), outputs(x));
}

void write_numbers(const std::string& name, const std::vector<std::int32_t>& values) {
  const auto out = sluice::hdf5::open_writer(name, numbers);
  out->write(std::as_bytes(std::span(values)), {});
  out->commit();
}

std::vector<std::int32_t> read_numbers(const std::string& name) {
  const auto file = sluice::hdf5::open_reader(name);
  std::vector<std::int32_t> values(*file->size() / sizeof(std::int32_t));
  file->read_at(0, std::as_writable_bytes(std::span(values)));
  return values;
}

TEST_CASE("a file appears whole or not at all") {
  const test::scratch folder;
  const std::vector<std::int32_t> older = test::integers(9, 1);
  write_numbers(folder.path("a.h5"), older);
  sluice::hdf5::open_writer(folder.path("a.h5"), numbers)->write(test::bytes("1234"), {});
  CHECK(read_numbers(folder.path("a.h5:/data")) == older);
  CHECK(folder.entries() == 1);
}

TEST_CASE("a dataset replaces nothing else") {
  const test::scratch folder;
  write_numbers(folder.path("a:b.H5:group/x"), {1});
  write_numbers(folder.path("a:b.H5:/group/x"), {2});
  CHECK_THROWS_WITH(write_numbers(folder.path("a:b.H5:/group/y"), {3}), saying("also holds /group/x"));
  CHECK_THROWS_WITH(write_numbers(folder.path("a:b.H5"), {3}), saying("also holds /group"));
  CHECK_THROWS_WITH(write_numbers(folder.path("a:b.H5:/group/"), {3}), saying("needs the name of a dataset"));
  CHECK(read_numbers(folder.path("a:b.H5:/group/x")) == std::vector{2});
  CHECK(folder.entries() == 1);
}

TEST_CASE("a run goes on from a checkpoint") {
  const test::scratch folder;
  const std::vector<std::int32_t> values = test::integers(1'400'000, 2, 9);
  const auto copy = copy_of_numbers();
  const auto open = [&] {
    return sluice::hdf5::open_writer(folder.path("a.h5"), numbers, {sluice::io::compression::lz4});
  };
  std::vector<std::vector<std::byte>> saved;
  sluice::schedule how{.device = test::accelerator(), .chunk = 300'000};
  how.on_checkpoint = [&](std::span<const std::byte> taken) { saved.emplace_back(taken.begin(), taken.end()); };
  how.checkpoint_every = {};
  copy.run({values}, {*open()}, how);
  CHECK_FALSE(sluice::hdf5::is_hdf5(folder.path("a.h5")));

  how = {.device = test::accelerator()};
  // The first finds the chunks in the partial file, and the second in the output. The last has no whole chunk.
  for (const std::size_t checkpoint : {2, 1, 0}) {
    how.resume = saved.at(checkpoint);
    const auto out = open();
    copy.run({values}, {*out}, how);
    out->commit();
    CHECK(read_numbers(folder.path("a.h5")) == values);
    CHECK(folder.entries() == 1);
  }
  std::filesystem::remove(folder.path("a.h5"));
  how.resume = saved.at(2);
  CHECK_THROWS_WITH(copy.run({values}, {*open()}, how), saying("is missing or has changed"));
}

}  // namespace
