// The examples of docs/reference/ that need the optional components.
#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>
#include <sluice/fft/fft.hpp>
#include <sluice/inspect/diagnosis.hpp>
#include <sluice/io/output_file.hpp>
#include <sluice/io/reader.hpp>
#include <sluice/io/writer.hpp>
#include <sluice/net/socket.hpp>
#include <sluice/plot/figure.hpp>
#include <sluice/sluice.hpp>

namespace {

using floats = std::vector<float>;

sluice::pipeline<sluice::in<float>, sluice::out<float>> make_doubler() {
  const auto x = sluice::input<float>("x");
  return {sluice::inputs(x), sluice::outputs(x * 2)};
}

struct scratch_file {
  explicit scratch_file(const std::string& extension)
      : path(std::filesystem::temp_directory_path() / ("sluice-reference-" + std::to_string(getpid()) + extension)) {}
  ~scratch_file() { std::remove(path.c_str()); }
  std::string path;
};

TEST_CASE("filters and transforms") {
  const auto x = sluice::input<float>("x");                                    // 2 4 6 8
  const auto smooth = sluice::fir(x, sluice::table(std::vector{0.5F, 0.5F}));  // 1 3 5 7
  const auto bins = sluice::fft::forward(sluice::frames(smooth, 2));           // (4 -2) (12 -2)
  std::vector<sluice::complex<float>> found;
  sluice::pipeline{sluice::inputs(x), sluice::outputs(bins)}.run({floats{2, 4, 6, 8}}, {found});
  CHECK(found == std::vector<sluice::complex<float>>{4, -2, 12, -2});
}

TEST_CASE("files") {
  const auto doubler = make_doubler();
  const scratch_file file(".npy");
  const std::string& path = file.path;
  const auto out = sluice::io::open_writer(path, {.type = sluice::io::sample_type::f32});  // Such as "x.npy".
  doubler.run({std::vector<float>{1, 2}}, {*out});
  out->commit();

  const auto in = sluice::io::open_reader(path);
  std::vector<float> again;
  doubler.run({*in}, {again});  // 4 8
  CHECK(again == floats{4, 8});
}

TEST_CASE("sockets") {
  const auto doubler = make_doubler();
  namespace net = sluice::net;
  const auto in = net::open_source({net::protocol::tcp_listen, {"127.0.0.1", 0}});
  const auto out = net::open_sink({net::protocol::tcp, {"127.0.0.1", in->port()}});
  doubler.run({std::vector<float>{1, 2}}, {*out});
  out->close({});
  std::vector<float> received;
  doubler.run({*in}, {received});  // 4 8
  CHECK(received == floats{4, 8});
}

TEST_CASE("a report as text") {
  const auto doubler = make_doubler();
  const floats values(1000);
  floats doubled;
  const sluice::report done = doubler.run({values}, {doubled}, {.observe = sluice::observe::timing});
  const std::string table = sluice::inspect::to_text(done);
  CHECK(table.find("1000 items") != std::string::npos);
}

TEST_CASE("a plot") {
  const floats samples{0, 1, 0, -1};
  const scratch_file picture(".png");
  const std::string& path = picture.path;
  const auto figure = sluice::plot::waveform({.title = "Microphone", .rate_hz = 48'000});
  figure->add(samples);  // Call it for each chunk.

  sluice::io::output_file file(path);
  file.write(figure->png(), {});
  file.commit();
  CHECK(std::filesystem::file_size(path) > 1000);
}

}  // namespace
