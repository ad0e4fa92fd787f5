#include "gauges.hpp"

#include <malloc.h>
#include <unistd.h>

#include <cinttypes>
#include <cmath>
#include <filesystem>
#include <fstream>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SOAK_SANITIZED
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace soak {
namespace {

constexpr double MiB = 1 << 20;

#ifdef SOAK_SANITIZED
constexpr double resident_allowance = HUGE_VAL;  // A sanitizer keeps freed memory and histories on purpose.

double heap_bytes() { return static_cast<double>(__sanitizer_get_current_allocated_bytes()); }
#else
constexpr double resident_allowance = 32 * MiB;

double heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}
#endif

double resident_bytes() {
  malloc_trim(0);  // What the allocator merely keeps is no leak.
  double all_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

/// CUDA does not say how much it has pinned, but it maps all of that as shared, which nothing else here does.
double shared_mapping_bytes() {
  double bytes = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* next = nullptr;
    const std::uintmax_t start = std::strtoumax(line.c_str(), &next, 16);
    const std::uintmax_t end = std::strtoumax(next + 1, &next, 16);
    if (std::string_view(next).starts_with(" rw-s")) bytes += static_cast<double>(end - start);
  }
  return bytes;
}

double entries_in(const char* folder) {
  return static_cast<double>(std::distance(std::filesystem::directory_iterator(folder), {}));
}

}  // namespace

void keep_one_heap() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
}

std::vector<gauge> make_gauges(const options& chosen, const sluice::simulator& simulated) {
  const bool on_gpu = !chosen.gpus.empty();
  // A pool starts up to a thread for each core whenever it first needs them, and a GPU's driver has caches to fill.
  const double thread_allowance = 2 + sluice::usable_cores() / 2.0;
  std::vector<gauge> all{{"resident_bytes", resident_allowance, resident_bytes},
                         {"heap_bytes", on_gpu ? 16 * MiB : 1 * MiB, heap_bytes},
                         {"threads", thread_allowance, [] { return entries_in("/proc/self/task"); }},
                         {"descriptors", 2, [] { return entries_in("/proc/self/fd"); }}};
  if (on_gpu) {
    all.push_back({"pinned_bytes", 16 * MiB, shared_mapping_bytes});
    all.push_back({"device_bytes", 16 * MiB, [gpus = chosen.gpus] {
                     std::size_t bytes = 0;
                     for (const int index : gpus) bytes += gpu_bytes_in_use(index);
                     return static_cast<double>(bytes);
                   }});
  } else if (chosen.device.kind() == sluice::device_kind::simulated && !chosen.schedules) {
    all.push_back({"pinned_bytes", 0, [simulated] { return static_cast<double>(simulated.pinned_bytes()); }});
    all.push_back({"device_bytes", 0, [simulated] { return static_cast<double>(simulated.device_bytes()); }});
  }
  return all;
}

}  // namespace soak
