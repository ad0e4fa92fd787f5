// The libFuzzer targets. FUZZ_PARSER names the function below that a program calls.

#include <cstdlib>
#include <cstring>
#include <vector>

#include "io/formats.hpp"
#include "io/sigmf.hpp"

namespace {

using namespace sluice::io;
using namespace sluice::io::detail;

class memory_file final : public positioned_source {
 public:
  explicit memory_file(std::string_view bytes) : positioned_source(bytes.size()), bytes_(bytes) {}

 private:
  void read_items(std::uint64_t offset, std::span<std::byte> into) override {
    if (offset > bytes_.size() || into.size() > bytes_.size() - offset) std::abort();
    std::memcpy(into.data(), bytes_.data() + offset, into.size());
  }

  std::string_view bytes_;
};

class memory_pipe final : public sluice::source {
 public:
  explicit memory_pipe(std::string_view bytes) : file_(bytes) {}

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    return file_.read(into.first(std::min<std::size_t>(into.size(), 61)), deadline, stop);
  }

 private:
  memory_file file_;
};

/// The length of an input picks how it is opened, so that any file of the format serves as a seed.
struct trial {
  origin from{"fuzz"};
  std::string_view bytes;

  std::unique_ptr<input> open() {
    if (bytes.size() % 2 == 0) return std::make_unique<input>(from, std::make_unique<memory_file>(bytes), stop);
    return std::make_unique<input>(from, std::make_unique<memory_pipe>(bytes), stop);
  }
  [[nodiscard]] std::string part() const { return bytes.size() % 3 == 0 ? "a" : ""; }

  std::stop_token stop;
};

[[maybe_unused]] samples npy(trial& given) {
  return given.bytes.starts_with("PK") ? open_npz(given.open(), given.part(), "")
                                       : open_npy(given.open(), given.part());
}

[[maybe_unused]] samples csv(trial& given) { return open_csv(given.open(), given.part(), {}, true); }

[[maybe_unused]] samples recording(trial& given) {
  if (given.bytes.starts_with('R')) return open_samples(given.open(), ".wav", "", {});
  return open_sigmf(given.open(), [&](const std::string&) { return std::make_unique<memory_file>(given.bytes); });
}

/// A stream that ends without an error must be whole frames, and as long as its shape says.
void drain(const samples& opened) {
  std::vector<std::byte> piece(4099);
  std::uint64_t total = 0;
  while (const auto count = opened.bytes->read(piece, sluice::source::time_point::max(), {})) {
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
    if (printable(refusal.what()) != refusal.what()) std::abort();
  }
  return 0;
}
