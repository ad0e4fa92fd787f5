#pragma once

// The sizes behind the automatic schedule. They come from `sluice-bench` on an H100 and an H200 with PCIe 5.

#include <cstddef>

namespace sluice::detail::tuning {

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;

// What one chunk carries in the link's busier direction.
inline constexpr std::size_t link_chunk_bytes = 24 * MiB;  // Long copies hide the gaps between them.
inline constexpr std::size_t longest_copy_bytes = 8 * MiB;
/// With so many phases of stages, a chunk is so many times as long, which gains up to a tenth of the link.
inline constexpr unsigned many_launches = 7;
inline constexpr unsigned many_launches_factor = 4;
/// With a Python stage, whose calls would otherwise take longer than their chunks' uploads.
inline constexpr std::size_t interpreted_chunk_bytes = 64 * MiB;
/// What a chunk of a compressed input decodes to. One warp decodes each 128 KiB of Blosc, so a quarter loses 40%.
inline constexpr std::size_t decoded_chunk_bytes = 64 * MiB;
inline constexpr std::size_t slot_chunk_bytes = 4 * MiB;  // Larger pinned slots fall out of the host's cache.
/// The free slots must hold a source's window of datagrams, or what waits for a lost one is copied twice.
inline constexpr std::size_t lent_slot_chunk_bytes = 12 * MiB;
inline constexpr std::size_t smallest_bulk_bytes = 768 * KiB;
inline constexpr std::size_t message_chunk_bytes = 384 * KiB;
inline constexpr std::size_t mapped_limit_bytes = 1 * MiB;
inline constexpr std::size_t graph_limit_bytes = 2 * MiB;
/// Short inputs are cut into this many chunks, so that they overlap too.
inline constexpr std::size_t fewest_chunks = 16;

// The same for data that stays on the device, where a launch costs as much as moving 10 MB.
inline constexpr std::size_t device_chunk_bytes = 256 * MiB;
/// For summaries of the inputs, whose chunks take no memory, and whose kernels wait for each other at the state.
inline constexpr std::size_t summarized_chunk_bytes = 2048 * MiB;
inline constexpr std::size_t most_summary_scratch_bytes = 16 * MiB;
inline constexpr std::size_t live_device_chunk_bytes = 64 * MiB;

/// The most that the signals of fixed rate should take in one slot.
inline constexpr std::size_t slot_signal_bytes = 192 * MiB;
inline constexpr std::size_t device_slot_signal_bytes = 1024 * MiB;
/// Signals of up to so many times the size of the ends are usual, as for a few stages on bytes that became floats.
inline constexpr double most_expansion = 16;
/// An automatic ring gives up slots before it takes more than this part of the device's free memory.
inline constexpr std::size_t modest_share = 4;
/// Each chunk reads its history again, so it should be this many times as long.
inline constexpr std::size_t chunk_per_reach = 8;
/// From this chunk on, reading history in a device array saves more than the short jobs at the stream's ends cost.
inline constexpr std::size_t history_in_place_bytes = 32 * MiB;
inline constexpr std::size_t cpu_history_in_place_bytes = 128 * KiB;
inline constexpr std::size_t least_seam_bytes = 4 * KiB;
/// A history of this size that is also twice the chunk stays in one place, and is not copied for each chunk.
inline constexpr std::size_t long_history_bytes = 64 * KiB;

// A thread's pieces fill its core's cache. Half the size costs 5% of the link, and a quarter 12%.
inline constexpr unsigned pieces_per_stager = 2;
inline constexpr std::size_t piece_bytes = 1 * MiB;
inline constexpr std::size_t short_input_piece_bytes = 128 * KiB;
inline constexpr std::size_t least_piece_bytes = 4 * KiB;
/// Twelve fill the link. With one for every core, the thread that issues kernels has to wait for one.
inline constexpr unsigned most_stagers = 14;
inline constexpr unsigned service_stagers = 4;
/// A slot's window for records and summaries is this part of a piece. What fits needs no second trip.
inline constexpr std::size_t windows_per_piece = 4;
/// What the slots should hold, so that pieces never wait for a chunk's kernels.
inline constexpr std::size_t bytes_under_way = 160 * MiB;

// Two or four streams are at times as fast, but on some machines or runs lose a quarter of the link.
inline constexpr unsigned usual_streams = 8;
inline constexpr unsigned service_slots = 32;
/// Threads that mostly sleep while a device works.
inline constexpr unsigned waiting_drivers = 4;
inline constexpr unsigned most_copying_drivers = 16;

}  // namespace sluice::detail::tuning
