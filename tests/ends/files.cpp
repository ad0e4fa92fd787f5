// Files as the ends of a run.
#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sluice/flow/untyped.hpp>
#include <sluice/io/writer.hpp>
#include <sluice/open/open.hpp>
#include <sluice/sluice.hpp>

#include "support/devices.hpp"

namespace {

using namespace test;
namespace fs = std::filesystem;
using sluice::element_type;
using floats = std::vector<float>;

struct scratch_folder {
  scratch_folder() { fs::create_directory(path); }
  ~scratch_folder() { fs::remove_all(path); }

  std::string operator/(const std::string& name) const { return path / name; }
  [[nodiscard]] std::size_t files() const { return std::distance(fs::directory_iterator(path), {}); }

  template <class T>
  std::string save(const std::string& name, const std::vector<T>& values,
                   const sluice::io::stream_format& format) const {
    const auto out = sluice::io::open_writer(*this / name, format);
    out->write(std::as_bytes(std::span(values)), {});
    out->commit();
    return *this / name;
  }

  fs::path path = fs::temp_directory_path() / ("sluice-ends-" + std::to_string(getpid()));
};

std::string content_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

auto smoother() {
  const auto x = sluice::input<float>("x");
  return sluice::pipeline{sluice::inputs(x), sluice::outputs(sluice::fir(x, sluice::table(floats{1, 1})))};
}

TEST_CASE("a file is read as what it holds") {
  const scratch_folder folder;
  const auto read = [](const std::string& name, const sluice::io::read_options& options = {}) {
    floats found;
    smoother().run({*sluice::open(name, options)}, {found}, {.device = accelerator()});
    return found;
  };
  const std::vector<std::int16_t> counts{16384, -8192};
  CHECK(read(folder.save("counts.npy", counts, {.type = element_type::i16})) == floats{16384, 8192});
  CHECK(read(folder.save("sound.wav", counts, {.type = element_type::i16, .rate_hz = 8000, .scaled = true})) ==
        floats{0.5, 0.25});
  CHECK(read(folder.save("plain.raw", floats{1, 2}, {}), {.as_bytes = true}) == floats{1, 3});
  CHECK(contains(error_from([&] { read(folder.save("wide.npy", std::vector{1.0}, {.type = element_type::f64})); }),
                 "wide.npy holds f64"));
  CHECK(contains(error_from([&] { read(folder.save("stereo.npy", floats{1, 2}, {.channels = 2})); }),
                 "stereo.npy has items of the shape (2,)"));
}

TEST_CASE("text that was parsed is no input of characters, and a cut-off file is in the report") {
  const scratch_folder folder;
  std::ofstream(folder / "numbers.txt") << "12\n345\n";
  const auto text = sluice::input<char>("text");
  const sluice::pipeline copy{sluice::inputs(text), sluice::outputs(text)};
  std::vector<char> found;
  CHECK(contains(error_from([&] { copy.run({*sluice::open(folder / "numbers.txt")}, {found}); }), "holds f64"));
  copy.run({*sluice::open(folder / "numbers.txt", {.as_bytes = true})}, {found});
  CHECK(std::string(found.begin(), found.end()) == "12\n345\n");

  fs::resize_file(folder.save("cut.wav", floats(1000), {.rate_hz = 8000}), 2001);
  floats rest;
  CHECK(contains(smoother().run({*sluice::open(folder / "cut.wav")}, {rest}).warnings.at(0), "cut.wav"));
}

TEST_CASE("no output is a file that the run reads or another output, under any name") {
  const scratch_folder folder;
  const std::string before = content_of(folder.save("x.npy", floats{1, 2}, {}));
  fs::create_symlink("x.npy", folder / "link.npy");
  fs::create_hard_link(folder / "x.npy", folder / "twin.npy");
  for (const char* name : {"x.npy", "./x.npy", "link.npy", "twin.npy"}) {
    const auto out = sluice::io::open_writer(folder / name, {});
    CHECK(contains(error_from([&] { smoother().run({*sluice::open(folder / "x.npy")}, {*out}); }), "is also an input"));
  }
  const auto x = sluice::input<float>("x");
  const auto one = sluice::io::open_writer(folder / "new.npy", {});
  const auto other = sluice::io::open_writer(folder / "./new.npy", {});
  const sluice::pipeline twice{sluice::inputs(x), sluice::outputs(x, x)};
  CHECK(contains(error_from([&] { twice.run({floats{1}}, {*one, *other}); }), "is named as two outputs"));
  CHECK((content_of(folder / "x.npy") == before && folder.files() == 3));
}

TEST_CASE("a run that failed goes on into the same file, unless its input has changed") {
  std::vector<std::int16_t> counts(3000);
  for (std::size_t at = 0; at < counts.size(); ++at) counts[at] = static_cast<std::int16_t>(at * at % 101);
  for (const std::string name : {"y.npy", "y.wav", "y.csv", "y.json", "y.sigmf-data", "y.i16", "y.raw"}) {
    CAPTURE(name);
    const scratch_folder folder;
    const auto run = [&](const std::string& output, const sluice::schedule& how) {
      const auto out = sluice::io::open_writer(folder / output, {.rate_hz = 8000});
      smoother().run({*sluice::open(folder / "x.npy")}, {*out}, how);
      out->commit();
    };
    folder.save("x.npy", counts, {.type = element_type::i16});
    run("whole-" + name, {.device = accelerator()});
    const std::size_t files = folder.files();

    std::vector<std::byte> saved;
    const auto keep_and_fail = [&](std::span<const std::byte> taken) {
      if (!saved.empty()) throw std::runtime_error("power cut");
      saved.assign(taken.begin(), taken.end());
    };
    const sluice::schedule first{
        .device = accelerator(), .chunk = 100, .on_checkpoint = keep_and_fail, .checkpoint_every = {}};
    CHECK(contains(error_from([&] { run(name, first); }), "power cut"));
    CHECK((folder.files() == files + 1 && !fs::exists(folder / name)));

    folder.save("x.npy", counts, {.type = element_type::i16});
    fs::last_write_time(folder / "x.npy", {});
    CHECK(contains(error_from([&] { run(name, {.resume = saved}); }), "x.npy: is not the file that the checkpoint"));
    run(name, {.device = accelerator(), .chunk = 777, .resume = smoother().accept_changes(saved)});
    CHECK(content_of(folder / name) == content_of(folder / ("whole-" + name)));
    CHECK(folder.files() == 2 * files - 1);
  }
}

TEST_CASE("a compressed file goes on after a checkpoint") {
  floats values(3000);
  for (std::size_t at = 0; at < values.size(); ++at) values[at] = static_cast<float>(at * at % 101);
  for (const std::string name : {"y.npy.gz", "known.npy.zst", "y.csv.zst", "y.f32.gz"}) {
    CAPTURE(name);
    const scratch_folder folder;
    sluice::io::stream_format format;
    if (name.starts_with("known")) format.shape = {values.size()};
    std::vector<std::byte> saved;
    const auto run = [&](const sluice::schedule& how) {
      const auto out = sluice::create(folder / name, format);
      const auto x = sluice::input<float>("x");
      sluice::pipeline{sluice::inputs(x), sluice::outputs(x)}.run({values}, {*out}, how);
      out->commit();
    };
    const auto keep_and_fail = [&](std::span<const std::byte> taken) {
      if (!saved.empty()) throw std::runtime_error("power cut");
      saved.assign(taken.begin(), taken.end());
    };
    const sluice::schedule first{
        .device = accelerator(), .chunk = 100, .on_checkpoint = keep_and_fail, .checkpoint_every = {}};
    CHECK(contains(error_from([&] { run(first); }), "power cut"));
    run({.device = accelerator(), .chunk = 777, .resume = saved});
    CHECK(std::ranges::equal(sluice::io::read_numbers(folder / name).values, values,
                             [](auto found, double wanted) { return found == wanted; }));
    CHECK(folder.files() == 1);
  }
}

TEST_CASE("open listens on a socket") {
  const auto samples = sluice::open("udp://127.0.0.1:0", {.type = {{element_type::ci16}}});
  CHECK((samples->carries().type == element_type::ci16 && sluice::socket_of(*samples)->port() != 0));
  CHECK(contains(error_from([] { (void)sluice::open("udp://127.0.0.1:0"); }), "--type"));
}

}  // namespace
