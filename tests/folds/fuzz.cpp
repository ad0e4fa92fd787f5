// The libFuzzer target for records that hold their length. An input's first bytes are its format and its chunk size.
#include <cstdlib>

#include "folds/chain.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::size_t settings = 6;
  if (size < settings) return -1;
  const std::size_t header = data[0] % 20 + 1;
  const test::record_format form{header, std::min<std::size_t>(header, data[1] % 4 + 1), data[2], data[3],
                                 header + data[4] * data[4] / 64};
  const std::span bytes(reinterpret_cast<const char*>(data) + settings, size - settings);
  if (!test::chains_agree(form, bytes, data[5] * data[5] / 16 + 1 + size / 64)) std::abort();
  return 0;
}
