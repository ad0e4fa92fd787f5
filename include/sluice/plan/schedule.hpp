#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "sluice/device/call.hpp"
#include "sluice/device/device.hpp"

namespace sluice {

/// How a chunk's work is issued.
enum class mode : std::uint8_t {
  automatic,
  streams,   ///< Copies and kernels on streams, joined by events. Always possible.
  graph,     ///< A graph for each slot, replayed. For many small kernels, and for fork and join.
  mapped,    ///< Kernels read and write pinned memory directly. For small chunks that are read once.
  resident,  ///< A kernel stays on the GPU and polls for messages. For `serve` alone.
};

std::string_view to_string(mode how) noexcept;
/// Reads `auto`, `streams`, `graph`, `mapped` or `resident`.
mode parse_mode(std::string_view text);

/// What happens to live input that finds the ring full.
enum class overload : std::uint8_t { block, drop, fail };

/// How much a run measures for its report.
enum class observe : std::uint8_t {
  counters,  ///< Items, bytes and the host's times.
  timing,    ///< Also each copy and stage, by the device's clock.
  trace,     ///< Also a timeline of the first and the latest chunks.
};

/// A chunk size: the whole of the arrays as one chunk.
inline constexpr std::size_t whole = SIZE_MAX;

/// How a pipeline runs. It changes the speed and not the answer, but for the rounding of floating-point sums and
/// of cuFFT. An empty field is chosen automatically.
struct schedule {
  sluice::device device;
  std::optional<std::size_t> chunk;  ///< Input items a chunk.
  std::optional<unsigned> streams;   ///< Slot k runs on stream k mod `streams`. Branches get more streams.
  sluice::mode mode = mode::automatic;
  std::optional<unsigned> slots;                 ///< Chunks that can be under way at once, on each device.
  std::optional<unsigned> threads;               ///< Host threads that stage, issue and deliver.
  std::size_t memory = std::size_t{256} << 20U;  ///< The most pinned bytes, on each device.
  /// How long live input waits for its chunk to fill.
  std::chrono::nanoseconds max_delay = std::chrono::milliseconds(10);
  sluice::overload overload = overload::block;
  /// Fails the run if one chunk's stages take longer than this, without its wait for earlier chunks.
  /// Zero waits for ever.
  std::chrono::nanoseconds timeout{0};
  /// How long a waiting thread spins before it sleeps.
  std::chrono::nanoseconds spin = std::chrono::microseconds(50);
  sluice::observe observe = observe::counters;
  std::stop_token stop;  ///< Cancels the run.
  /// Told how many input items are done, by one thread at a time.
  std::function<void(std::uint64_t)> progress;
  /// `run` first waits for the work in this stream. Without it, a run waits for none of the caller's work.
  std::optional<cuda_stream> after;
  /// A checkpoint from which `run` or `start` goes on. It is read before they return.
  std::optional<std::span<const std::byte>> resume;
  /// `run` gives it a checkpoint this often, each time once all the results before it have been written.
  std::function<void(std::span<const std::byte>)> on_checkpoint;
  std::chrono::nanoseconds checkpoint_every = std::chrono::seconds(10);
};

/// What a run would do, worked out without moving data.
struct explanation {
  std::string device;
  sluice::mode mode = mode::streams;
  std::size_t chunk = 0;
  unsigned streams = 0;
  unsigned slots = 0;
  unsigned threads = 0;
  std::size_t pinned_bytes = 0;  ///< On all devices together.
  std::size_t device_bytes = 0;  ///< The same. What a stage's own set-up allocates is not counted.
  std::string text;              ///< Stages, streams, events, and the reason for each choice.
  std::string dot;               ///< The same as a Graphviz graph.
};

}  // namespace sluice
