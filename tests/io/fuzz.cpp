// The libFuzzer targets. FUZZ_PARSER names the function below that a program calls.

#include <cstdlib>
#include <vector>

#include "io/formats.hpp"
#include "io/sigmf.hpp"

namespace {

using namespace sluice::io;
using namespace sluice::io::detail;

/// The length of an input picks how it is opened, so that any file of the format serves as a seed.
struct trial {
  origin from{"fuzz"};
  std::string_view bytes;

  input_ptr open() {
    input_ptr file = positioned(from, bytes.size(), 1, [this](std::uint64_t offset, std::span<std::byte> into) {
      if (offset > bytes.size() || into.size() > bytes.size() - offset) std::abort();
      bytes.copy(reinterpret_cast<char*>(into.data()), into.size(), offset);
    });
    if (bytes.size() % 2 == 0) return file;
    return streamed(from, [file](std::span<std::byte> into, auto deadline, auto& stop) {
      return file->read(into.first(std::min<std::size_t>(into.size(), 301)), deadline, stop);
    });
  }
  [[nodiscard]] std::string part() const { return bytes.size() % 3 == 0 ? "a" : ""; }
};

/// Also whatever is compressed or in an archive.
[[maybe_unused]] samples npy(trial& given) { return open_samples(given.open(), {"in.npy", given.part()}, {}); }

[[maybe_unused]] samples csv(trial& given) { return open_csv(given.open(), given.part(), {}, true); }

[[maybe_unused]] samples recording(trial& given) {
  if (given.bytes.starts_with('R')) return open_samples(given.open(), {"in.wav"}, {});
  return open_sigmf(given.from, sigmf_pair_of("in"), [&](const std::string&) { return given.open(); });
}

/// A stream that ends without an error must be whole frames, and as long as its shape says.
void drain(const samples& opened) {
  std::vector<std::byte> piece(4099);
  std::uint64_t total = 0;
  while (const auto count = opened.bytes->read(piece, forever, {})) {
    total += *count;
    if (total > 1 << 20) return;
  }
  std::uint64_t expected = opened.format.shape ? size_of(opened.format.type) : total;
  for (const std::uint64_t length : opened.format.shape.value_or(std::vector<std::uint64_t>())) expected *= length;
  if (total != expected || (total > 0 && total % opened.format.frame_bytes() != 0)) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  trial given{.bytes = {reinterpret_cast<const char*>(data), size}};
  try {
    drain(FUZZ_PARSER(given));
  } catch (const sluice::error& refusal) {
    if (sluice::printable(refusal.what()) != refusal.what()) std::abort();
  }
  return 0;
}
