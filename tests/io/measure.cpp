// measure-io FILE reads a file once through its reader and prints the CPU seconds and the peak memory in KiB.
// measure-io FILE pread does the same with bare pread calls. Both use two threads where they can.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <thread>

#include "sluice/io/reader.hpp"

namespace {

constexpr std::size_t piece_bytes = 4 << 20;

template <class ReadAt>
void read_in_parallel(std::uint64_t size, ReadAt read_at) {
  std::atomic<std::uint64_t> next = 0;
  const auto work = [&] {
    std::vector<std::byte> piece(piece_bytes);
    for (std::uint64_t at = 0; (at = next.fetch_add(piece_bytes)) < size;) {
      read_at(at, std::span(piece).first(std::min<std::uint64_t>(piece_bytes, size - at)));
    }
  };
  const std::jthread other(work);
  work();
}

/// getrusage would count the memory of the process that started this one.
long peak_kib() {
  std::ifstream status("/proc/self/status");
  long peak = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> peak;
  }
  return peak;
}

}  // namespace

int main(int argc, char** argv) {
  const std::clock_t start = std::clock();
  if (argc > 2) {
    const int file = ::open(argv[1], O_RDONLY);
    read_in_parallel(::lseek(file, 0, SEEK_END), [&](std::uint64_t at, std::span<std::byte> into) {
      if (::pread(file, into.data(), into.size(), static_cast<off_t>(at)) != std::ssize(into)) std::abort();
    });
  } else if (const auto file = sluice::io::open_reader(argv[1]); file->random_access()) {
    read_in_parallel(*file->size(), [&](std::uint64_t at, std::span<std::byte> into) { file->read_at(at, into); });
  } else {
    std::vector<std::byte> piece(piece_bytes);
    while (file->read(piece, sluice::source::time_point::max(), {})) {
    }
  }
  std::printf("%f %ld\n", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC, peak_kib());
}
