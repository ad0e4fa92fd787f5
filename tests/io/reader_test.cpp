#include "sluice/io/reader.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "scratch.hpp"
#include "sluice/io/printable.hpp"
#include "sluice/io/writer.hpp"
#include "support/file_descriptor.hpp"

namespace {

using namespace sluice::io;
using namespace std::literals;
using test::saying;

constexpr auto forever = sluice::source::time_point::max();

std::string read_bytes(sluice::source& from, std::size_t most_bytes, std::size_t piece_bytes = 64) {
  std::string all;
  for (std::string piece(piece_bytes, 0); all.size() < most_bytes;) {
    const auto count = from.read(std::as_writable_bytes(std::span(piece)), forever, {});
    if (!count) break;
    all += piece.substr(0, *count);
  }
  return all;
}

/// Hands out its bytes a few at a time, as a socket may.
class trickle final : public sluice::source {
 public:
  trickle(std::string_view bytes, std::size_t step) : rest_(bytes), step_(step) {}

  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    if (rest_.empty()) return std::nullopt;
    const std::size_t count = rest_.copy(reinterpret_cast<char*>(into.data()), std::min(into.size(), step_));
    rest_.remove_prefix(count);
    return count;
  }

 private:
  std::string_view rest_;
  std::size_t step_;
};

/// A FIFO that stays open, and silent, between the calls of `send`.
class feed {
 public:
  explicit feed(const std::string& path) : end_(::open(path.c_str(), O_RDWR)) {}
  void send(std::string_view bytes) { REQUIRE(::write(end_.get(), bytes.data(), bytes.size()) == std::ssize(bytes)); }

 private:
  sluice::file_descriptor end_;
};

}  // namespace

TEST_CASE("each type's name parses back to it") {
  for (int i = static_cast<int>(sample_type::boolean); i <= static_cast<int>(sample_type::cf64); ++i) {
    const auto type = static_cast<sample_type>(i);
    CHECK(parse_type(name_of(type))->type == type);
  }
  CHECK(parse_type("RI16_BE")->byte_order == std::endian::big);
  for (const char* bad : {"", "_le", "rcf32", "i24", "cf16"}) CHECK_FALSE(parse_type(bad));
}

TEST_CASE("printable text keeps letters and loses control over the terminal") {
  CHECK(printable("Größe 时 😀") == "Größe 时 😀");
  CHECK(printable("a\x1b[2J\n") == "a\\x1b[2J\\x0a");
  CHECK(printable("\xc2\x9b \xff \xc0\xaf \xe2\x80") == "\\xc2\\x9b \\xff \\xc0\\xaf \\xe2\\x80");
}

TEST_CASE("a source gives whole frames however its bytes and the reads are cut") {
  for (const std::size_t step : {1, 3, 7, 99}) {
    for (const std::size_t piece_bytes : {1, 5, 6, 64}) {
      for (const std::string type : {"i16", "i16_be"}) {
        trickle bytes("..badcfehgjilkxyz", step);
        const auto samples = open_reader(bytes, "feed", {.type = parse_type(type), .channels = 3, .skip_bytes = 2});
        CHECK(read_bytes(*samples, 99, piece_bytes) == (type == "i16" ? "badcfehgjilk" : "abcdefghijkl"));
        CHECK(samples->notices() == std::vector{"feed: left out 3 spare bytes at the end, as a frame takes 6"s});
      }
    }
  }
}

TEST_CASE("a pipe that falls silent gives what it sent, then honours the deadline and the stop") {
  const test::scratch folder;
  for (const std::string name : {"x.npy", "x.wav", "x.f64", "x.csv"}) {
    CAPTURE(name);
    const std::vector<double> values = {1.5, 2.5, 3.5};
    const auto file = open_writer(folder.path(name), {.type = sample_type::f64, .rate_hz = 8000});
    file->write(std::as_bytes(std::span(values)), {});
    file->commit();
    const std::string content = folder.content(name);
    const std::string path = folder.fifo("live-" + name);
    feed pipe(path);
    pipe.send(content.substr(0, content.size() - 1));

    const auto samples = open_reader(path);
    std::string arrived = read_bytes(*samples, 16);
    std::byte more[64];
    while (const std::size_t count = *samples->read(more, std::chrono::steady_clock::now() + 5ms, {})) {
      arrived.append(reinterpret_cast<const char*>(more), count);
    }
    std::stop_source stop;
    auto waiting = std::async(std::launch::async, [&] { return samples->read(more, forever, stop.get_token()); });
    CHECK(waiting.wait_for(10ms) == std::future_status::timeout);
    stop.request_stop();
    CHECK(waiting.get() == 0);

    pipe.send(content.substr(content.size() - 1));
    arrived += read_bytes(*samples, 1);
    CHECK(arrived == std::string_view(reinterpret_cast<const char*>(values.data()), 24));
  }
}

TEST_CASE("a compressed pipe that falls silent honours the deadline and the stop, and can be closed") {
  const test::scratch folder;
  for (const auto start : {"\x1f\x8b\x08"sv, "\x28\xb5\x2f\xfd"sv}) {
    const std::string path = folder.fifo(std::to_string(start.size()) + ".u8");
    feed pipe(path);
    const auto samples = open_reader(path);
    pipe.send(start);
    std::byte some[64];
    CHECK(samples->read(some, std::chrono::steady_clock::now() + 5ms, {}) == 0);
    std::stop_source stop;
    const std::jthread stopper([&] { stop.request_stop(); });
    CHECK(samples->read(some, forever, stop.get_token()) == 0);
  }
}

TEST_CASE("waiting for a header can be stopped") {
  const test::scratch folder;
  std::stop_source stop;
  const std::jthread stopper([&] { stop.request_stop(); });
  CHECK_THROWS_AS(open_reader(folder.fifo("x.npy"), {.stop = stop.get_token()}), sluice::cancelled);
}

TEST_CASE("a raw FIFO opens without a writer, and a late header does not pass as samples") {
  const test::scratch folder;
  const std::string path = folder.fifo("x.f32");
  const auto samples = open_reader(path);
  feed pipe(path);
  pipe.send("\x93NUMPY\1\1");
  CHECK_THROWS_WITH(read_bytes(*samples, 8), saying("holds npy data"));
}

TEST_CASE("several threads read a wide Fortran array at once") {
  constexpr std::size_t rows = 300;
  constexpr std::size_t columns = 70;
  std::string file = "\x93NUMPY\1\0\x3c\0{'descr': '|u1', 'fortran_order': True, 'shape': (300, 70)}\n"s;
  std::string expected;
  for (std::size_t i = 0; i < rows * columns; ++i) {
    file += static_cast<char>(i % rows + 7 * (i / rows));
    expected += static_cast<char>(i / columns + 7 * (i % columns));
  }
  const test::scratch folder;
  const auto samples = open_reader(folder.file("x.npy", file));
  std::string got(expected.size(), 0);
  std::vector<std::jthread> threads;
  for (std::size_t at = 0, part = got.size() / 4; at < got.size(); at += part) {
    threads.emplace_back(
        [&, at, part] { samples->read_at(at, std::as_writable_bytes(std::span(got)).subspan(at, part)); });
  }
  threads.clear();
  CHECK(got == expected);
}

TEST_CASE("a file that shrinks under its reader is an error") {
  const test::scratch folder;
  const std::string path = folder.file("x.u8", std::string(1 << 20, 'x'));
  const auto samples = open_reader(path);
  std::filesystem::resize_file(path, 10);
  CHECK_THROWS_WITH(read_bytes(*samples, 1 << 20), saying("x.u8: shrank"));
}

TEST_CASE("a file is given as its bytes whatever its name or header, and unpacked") {
  const test::scratch folder;
  const auto bytes_of = [&](const std::string& name, std::string_view content) {
    const auto opened = open_reader(folder.file(name, content), {.as_bytes = true});
    CHECK(opened->format().type == sample_type::u8);
    CHECK(opened->notices().empty());
    return read_bytes(*opened, 1000);
  };
  for (const char* name : {"a.txt", "a.csv", "a.log", "a.wav", "a.cf32", "a.sigmf-meta"}) {
    for (const auto content : {"1,2\r\n3,4\n"sv, "\x93NUMPY and more"sv, ""sv})
      CHECK(bytes_of(name, content) == content);
  }
  const auto gzipped = "\x1f\x8b\x08\0\0\0\0\0\0\x03\x33\xd4\x31\xe2\x02\0\x33\x42\x21\x55\x04\x00\x00\x00"sv;
  CHECK(bytes_of("a.txt.gz", gzipped) == "1,2\n");
}

TEST_CASE("a range is refused, and not passed over") {
  const test::scratch folder;
  const std::string path = folder.file("x.u8", "abc");
  CHECK_THROWS_WITH(open_reader(path, {.start = 1}), saying("sluice::open"));
  CHECK_THROWS_WITH(open_reader(path, {.end = 2}), saying("sluice::open"));
}

TEST_CASE("small tables are read whole and scaled") {
  const test::scratch folder;
  using values = std::vector<std::complex<double>>;
  const number_table taps = read_numbers(folder.file("taps.txt", "0.25, 0.5, 0.25"));
  CHECK(taps.values == values{0.25, 0.5, 0.25});
  CHECK(taps.format.shape == std::vector<std::uint64_t>{3});
  CHECK(read_numbers(folder.file("taps.cs8", "\x40\xc0")).values == values{{0.5, -0.5}});
  std::filesystem::resize_file(folder.path("taps.cs8"), 1 << 30);
  CHECK_THROWS_WITH(read_numbers(folder.path("taps.cs8")), saying("too many"));
}
