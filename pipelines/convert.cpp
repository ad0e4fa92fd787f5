// The samples pass through as they are stored: it is the output's writer that changes their type, if it must.
#include "parts/decode.hpp"
#include "parts/formats.hpp"
#include "ready.hpp"

namespace sluice::ready {

job convert(const io::stream_format& input) {
  const bytes stored = stored_input(input.type, elementwise_width(input));
  return {pipeline(inputs(stored), outputs(stored)), input};
}

}  // namespace sluice::ready
