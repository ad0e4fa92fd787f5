#include "sluice/io/writer.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "scratch.hpp"
#include "sluice/io/output_file.hpp"
#include "sluice/io/reader.hpp"
#include "support/file_descriptor.hpp"

namespace {

using namespace sluice::io;
using test::bytes;
using test::saying;
using shape = std::vector<std::uint64_t>;
namespace fs = std::filesystem;

std::string last_bytes(reader& from, std::size_t count) {
  std::string last(count, 0);
  from.read_at(*from.size() - count, std::as_writable_bytes(std::span(last)));
  return last;
}

}  // namespace

TEST_CASE("an older output stays until the commit") {
  const test::scratch folder;
  const std::string path = folder.file("out", "old");
  output_file(path).write("abandoned");
  output_file file(path);
  file.write("new");
  CHECK(folder.content("out") == "old");
  file.commit();
  CHECK(folder.content("out") == "new");
  CHECK(folder.entries() == 1);
}

TEST_CASE("a killed process leaves the older output") {
  const test::scratch folder;
  const std::string path = folder.file("out", "old");
  const pid_t child = ::fork();
  if (child == 0) {
    output_file file(path);
    file.write("half");
    ::raise(SIGKILL);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  CHECK(WTERMSIG(status) == SIGKILL);
  CHECK(folder.content("out") == "old");
}

TEST_CASE("a link is written through, even to a file that does not exist yet") {
  const test::scratch folder;
  fs::create_symlink("target", folder.path("link"));
  for (const char* text : {"first", "second"}) {
    output_file file(folder.path("link"));
    file.write(text);
    file.commit();
    CHECK(fs::is_symlink(folder.path("link")));
    CHECK(folder.content("target") == text);
  }
}

TEST_CASE("devices are written directly, and what cannot be written is named") {
  const test::scratch folder;
  output_file nowhere("/dev/null");
  nowhere.write("gone");
  CHECK(nowhere.share() == "/dev/null");
  CHECK_THROWS_WITH(output_file("/dev/full").write("x"), "/dev/full: cannot write: No space left on device");
  CHECK_THROWS_WITH(output_file{folder.path("")}, saying("Is a directory"));
  CHECK_THROWS_WITH(output_file{folder.path("no/out")}, saying("no/out: cannot create: No such file"));
}

TEST_CASE("a FIFO's writer can be stopped, and outlives its reader") {
  const test::scratch folder;
  const std::string path = folder.fifo("pipe");
  std::stop_source stop;
  stop.request_stop();
  CHECK_THROWS_AS(output_file(path, stop.get_token()), sluice::cancelled);

  sluice::file_descriptor listener(::open(path.c_str(), O_RDONLY | O_NONBLOCK));
  output_file file(path);
  CHECK_THROWS_AS(file.write(bytes(std::string(4 << 20, 'x')), stop.get_token()), sluice::cancelled);
  listener = sluice::file_descriptor();
  CHECK_THROWS_WITH(file.write("x"), saying("Broken pipe"));
  CHECK(fs::is_fifo(path));
}

TEST_CASE("npy and WAV go through a FIFO") {
  const test::scratch folder;
  for (const stream_format& format : {stream_format{.type = sample_type::i16, .shape = shape{2}},
                                      stream_format{.type = sample_type::i16, .rate_hz = 8000}}) {
    const std::string path = folder.fifo(format.shape ? "pipe.npy" : "pipe.wav");
    auto received = std::async(std::launch::async, [&] { return read_numbers(path); });
    const auto file = open_writer(path, format);
    file->write(bytes("1234"), {});
    file->commit();
    const number_table table = received.get();
    CHECK(table.format.shape == shape{2});
    CHECK(table.notices.empty());
  }
}

TEST_CASE("the leading dimension is the one that was written") {
  const test::scratch folder;
  const auto file = open_writer(folder.path("x.npy"), {.type = sample_type::u8, .shape = shape{unknown_length, 2, 3}});
  file->write(bytes("abcdefghi"), {});
  CHECK_THROWS_WITH(file->commit(), saying("its last frame has 3 of 6 bytes"));
  file->write(bytes("jkl"), {});
  file->commit();
  CHECK(open_reader(folder.path("x.npy"))->format().shape == shape{2, 2, 3});
}

TEST_CASE("others write their parts of a shared output") {
  const test::scratch folder;
  const auto file = open_writer(folder.path("x.npy"), {.type = sample_type::u8});
  const shared_output shared = file->share().value();
  const sluice::file_descriptor other(::open(shared.path.c_str(), O_WRONLY));
  CHECK(::pwrite(other.get(), "cd", 2, shared.data_offset + 2) == 2);
  file->write_at(0, bytes("ab"));
  file->commit();
  CHECK(last_bytes(*open_reader(folder.path("x.npy")), 4) == "abcd");

  CHECK(open_writer(folder.path("abandoned.npy"), {})->share());
  CHECK_FALSE(open_writer(folder.path("x.csv"), {})->share());
  CHECK_FALSE(open_writer(folder.path("x.f64"), {.type = sample_type::f32})->share());
  CHECK(folder.entries() == 1);
}

TEST_CASE("WAV turns to RF64 past 4 GiB, and RIFF whose sizes wrapped is still read whole") {
  const test::scratch folder;
  const std::string path = folder.path("x.wav");
  const auto write_sparse = [&](std::uint64_t size) {
    const auto file = open_writer(path, {.type = sample_type::i16, .channels = 2, .rate_hz = 8000});
    file->write_at(size - 4, bytes("last"));
    file->commit();
    const auto back = open_reader(path);
    CHECK(back->format().shape == shape{size / 4, 2});
    CHECK(last_bytes(*back, 4) == "last");
    CHECK(back->notices().empty());
    return folder.content("x.wav", 4);
  };
  constexpr std::uint64_t four_gib = std::uint64_t{4} << 30;
  CHECK(write_sparse(four_gib - 76) == "RIFF");
  CHECK(write_sparse(four_gib - 72) == "RF64");
  CHECK(write_sparse(400) == "RIFF");
  fs::resize_file(path, fs::file_size(path) + four_gib);
  const auto wrapped = open_reader(path);
  CHECK(wrapped->size() == four_gib + 400);
  CHECK(wrapped->notices().size() == 1);
}
