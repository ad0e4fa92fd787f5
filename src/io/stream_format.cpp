#include "sluice/io/stream_format.hpp"

#include <algorithm>

namespace sluice::io {

item_format stream_format::items() const {
  item_format described{.type = type, .rate_hz = rate_hz};
  if (scaled) described.scale = scale();
  std::vector<std::size_t> sizes;
  if (shape && !shape->empty()) sizes.assign(shape->begin() + 1, shape->end());
  if (std::ranges::count(sizes, 0U) != 0 || channels == 0 || channels >= std::size_t{1} << 31U) return described;
  if (!shape || sizes.size() > dims::most) sizes.assign(channels > 1 ? 1 : 0, channels);
  described.dims = dims(sizes);
  return described;
}

}  // namespace sluice::io
