#pragma once

#include "codecs/filters.hpp"
#include "codecs/layout.hpp"
#include "sluice/runtime/stored_form.hpp"
#include "sluice/stores/frames.hpp"

namespace sluice::stores::detail {

/// Completes the layout of frames that went through one filter, from their headers. Nothing if no kernel undoes it.
std::optional<frame_layout> layout_for_device(frame_layout values, const filter& only, frame_store& stored);

/// Nothing if the frames do not suit the GPU. `stored`, if there is one, is sampled for their usual size.
std::optional<frame_sizes> sizes_of(const frame_layout& layout, frame_store* stored);

/// The frames that hold decoded bytes [offset, offset + bytes).
std::unique_ptr<packet> pack_frames(std::shared_ptr<frame_store> stored, const frame_layout& layout, uint64_t offset,
                                    std::size_t bytes);

}  // namespace sluice::stores::detail
