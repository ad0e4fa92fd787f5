#pragma once

// The small stages that the planner adds. Each takes its signal's buffer as its last region.

#include "plan/graph.hpp"
#include "sluice/plan/compressed_frames.hpp"

namespace sluice::detail {

/// The seam: puts the lane's history before the chunk, keeps the newest items as the next history, and pads the
/// stream's end with zeros.
stage carry_history(const edge& signal);

// A long history stays in a buffer of the lane's, in which the chunks advance. Each item is then copied twice in all.

/// Copies the chunk from its first region to the end of the history, and pads the stream's end.
stage append_to_history(const edge& signal);
/// Moves the history back to the buffer's start, once it has advanced by its own length.
stage rewind_history(const edge& signal);

/// Writes `rule` wherever the chunk of `reader`, which is the call's `out`, reaches beyond an end of the stream.
stage write_edges(const edge& signal, element_type seen_as, const stage& reader, sluice::edge rule);

/// Copies as many items as there are from its first region to its second, unless they are more than `most_bytes`.
/// A third region gets their extent.
stage gather_items(const edge& signal, std::size_t most_bytes);

/// Has the call's resource, which is a `packet`, decode its first region into its second.
stage decode_packet(const edge& signal);
/// Writes a call's `absent` from its `gaps`.
const stage& mark_absent();
/// Compresses the whole frames of its first region into its second, and writes their sizes to its third.
stage encode_frames(const edge& signal, const frame_encoder& encoder);

}  // namespace sluice::detail
