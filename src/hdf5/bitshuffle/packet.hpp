#pragma once

#include "hdf5/bitshuffle/layout.hpp"
#include "sluice/detail/stored_form.hpp"
#include "sluice/hdf5/frames.hpp"

namespace sluice::hdf5::detail {

using sluice::detail::frame_sizes;
using sluice::detail::packet;

/// Nothing if the frames do not suit the GPU. `stored`, if there is one, is sampled for their usual size.
std::optional<frame_sizes> sizes_of(const frame_layout& layout, frame_store* stored);

/// The frames that hold decoded bytes [offset, offset + bytes).
std::unique_ptr<const packet> pack_frames(std::shared_ptr<frame_store> stored, const frame_layout& layout,
                                          uint64_t offset, std::size_t bytes);

}  // namespace sluice::hdf5::detail
