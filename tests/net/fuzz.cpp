// The libFuzzer target of the assembler and, for an input that starts like a capture, of the reader of those. To run
// it:
//   CXX=clang++ cmake -B build-fuzz -DSLUICE_CUDA=OFF -DSLUICE_FUZZ=ON -DSLUICE_SANITIZE=address,undefined
//   cmake --build build-fuzz --target fuzz-datagrams && build-fuzz/bin/fuzz-datagrams -max_total_time=600
#include "fuzz_assembler.hpp"
#include "memory_source.hpp"

namespace {

void read_capture(std::span<const std::byte> file) try {
  const auto capture =
      sluice::net::open_capture(std::make_unique<net_test::memory_source>(file), "capture", {7000, 7001},
                                {.layout = {2, sluice::net::sequence_field{.width_bytes = 2}}, .max_gap_bytes = 4096});
  for (std::array<std::byte, 4096> buffer; capture->read(buffer, sluice::source::time_point::max(), {});) {
  }
  (void)capture->notices();
} catch (const sluice::error&) {  // NOLINT(bugprone-empty-catch): a damaged file is refused.
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::span input(data, size);
  sluice::net::is_capture(std::as_bytes(input)) ? read_capture(std::as_bytes(input))
                                                : net_test::assembler_fuzzer(input).play();
  return 0;
}
