#pragma once

// The links of detail/row_links.hpp as source for NVRTC.

#include "jit/program.hpp"
#include "sluice/detail/row_links.hpp"

namespace sluice::jit {

/// The same stage of frames with its link.
detail::wire link_frames(const detail::wire& made, const input& values, std::size_t pieces);
/// The same map with a fused form, if it follows a transform. A named one ends its chain.
detail::wire link_map(const detail::wire& made, const input& values, bool is_named);
/// The same transform with its link, and with a fused form that computes the links before it.
detail::wire link_transform(const detail::wire& made, detail::transform_kind kind, std::size_t length);
/// For a reducer that is spelled so, whose values are of `type`.
detail::row_kernels fold_rows(const input& values, const std::string& type, const std::string& reducer,
                              std::size_t total_bytes, bool over_bins);

}  // namespace sluice::jit
