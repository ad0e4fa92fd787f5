#include "plan/helper_stages.hpp"

#include <array>

#include "device/fill.hpp"
#include "device/move.hpp"

namespace sluice::detail {
namespace {

std::byte* bytes_at(const call& arguments, std::size_t index) {
  return static_cast<std::byte*>(arguments.buffers[index]);
}

/// A stage made of the counted moves that `moves(call)` returns.
template <class Moves>
stage moving_stage(const std::string& name, Moves moves) {
  return {.name = name,
          .cpu =
              [moves](const call& arguments) {
                for (const counted_move& move : moves(arguments)) move_on_cpu(move);
              },
          .cuda = [moves](const call& arguments) { move_on_gpu(moves(arguments), arguments.stream); }};
}

/// An edge's sizes, in bytes.
struct seam {
  explicit seam(const edge& signal)
      : item(signal.description.item_bytes()), history(signal.history * item), padding(signal.padding * item) {}

  [[nodiscard]] counted_move pad(const call& arguments, std::byte* chunk) const {
    return {.to = chunk + arguments.in.known.count * item, .fixed_bytes = arguments.ends_stream ? padding : 0};
  }

  std::size_t item;
  std::size_t history;
  std::size_t padding;
};

}  // namespace

stage carry_history(const edge& signal) {
  return moving_stage("history of " + signal.description.name, [bytes = seam(signal)](const call& arguments) {
    std::byte* const chunk = bytes_at(arguments, 0);
    auto* const kept = static_cast<std::byte*>(arguments.state);
    return std::array{counted_move{chunk - bytes.history, kept, {}, bytes.history},
                      counted_move{kept, chunk - bytes.history, arguments.in, bytes.history, 0, bytes.item},
                      bytes.pad(arguments, chunk)};
  });
}

stage append_to_history(const edge& signal) {
  return moving_stage("append to the history of " + signal.description.name,
                      [bytes = seam(signal)](const call& arguments) {
                        std::byte* const chunk = bytes_at(arguments, 1);
                        return std::array{counted_move{chunk, bytes_at(arguments, 0), arguments.in, 0, bytes.item},
                                          bytes.pad(arguments, chunk)};
                      });
}

stage rewind_history(const edge& signal) {
  const auto moves = [bytes = seam(signal), period = signal.history](const call& arguments) {
    const extent chunk = arguments.in.known;
    if (chunk.position % period + chunk.count < period) return std::array{counted_move{}};
    std::byte* const history = bytes_at(arguments, 0) + chunk.count * bytes.item - bytes.history;
    return std::array{counted_move{history - bytes.history, history, {}, bytes.history}};
  };
  return moving_stage("rewind the history of " + signal.description.name, moves);
}

stage write_edges(const edge& signal, element_type seen_as, const stage& reader, sluice::edge rule) {
  const auto write = [&](bool on_gpu) {
    return [=, item_bytes = static_cast<std::ptrdiff_t>(signal.description.item_bytes()), type = component_of(seen_as),
            history = reader.history, padding = reader.padding()](const call& arguments) {
      const extent arrived = arguments.in.known;
      const std::uint64_t items = arrived.end();
      const auto extend = [&](std::uint64_t from, std::ptrdiff_t outwards, std::uint64_t count) {
        std::byte* const end =
            bytes_at(arguments, 0) + static_cast<std::ptrdiff_t>(from - arrived.position) * item_bytes;
        extend_stream({end, outwards, count, items, rule, type}, {on_gpu, arguments.stream});
      };
      if (arguments.out.known.position < history) extend(0, -item_bytes, history - arguments.out.known.position);
      if (arguments.ends_stream && padding != 0) extend(items - 1, item_bytes, padding);
    };
  };
  return {.name = (rule == sluice::edge::zero ? "clear the edges of " : "edges of ") + signal.description.name,
          .cpu = write(false),
          .cuda = write(true)};
}

stage gather_items(const edge& signal, std::size_t most_bytes) {
  const std::size_t item_bytes = signal.description.item_bytes();
  return moving_stage("gather " + signal.description.name, [=](const call& arguments) {
    auto* const echo = arguments.buffers.size() > 2 ? static_cast<extent*>(arguments.buffers[2]) : nullptr;
    return std::array{
        counted_move{bytes_at(arguments, 1), bytes_at(arguments, 0), arguments.in, 0, item_bytes, 0, most_bytes, echo}};
  });
}

stage decode_packet(const edge& signal) {
  const auto decode = [](bool on_gpu) {
    return
        [on_gpu](const call& arguments) { static_cast<const packet*>(arguments.resource)->decode(arguments, on_gpu); };
  };
  return {.name = "decode " + signal.description.name, .cpu = decode(false), .cuda = decode(true)};
}

const stage& mark_absent() {
  const auto mark = [](bool on_gpu) {
    return [on_gpu](const call& arguments) {
      mark_stretches(const_cast<std::uint8_t*>(arguments.absent), arguments.in.known, arguments.gaps, 1,
                     {on_gpu, arguments.stream});
    };
  };
  static const stage marking{.cpu = mark(false), .cuda = mark(true)};
  return marking;
}

stage encode_frames(const edge& signal, const frame_encoder& encoder) {
  const auto encode = [&](bool on_gpu) {
    return [=, item_bytes = signal.description.item_bytes()](const call& arguments) {
      const extent bytes{arguments.in.known.position * item_bytes, arguments.in.known.count * item_bytes};
      const extent frames = encoder.frames_within(bytes);
      if (frames.count == 0) return;
      call moved = arguments;
      moved.buffers[0] = bytes_at(arguments, 0) + (frames.position * encoder.sizes.decoded_bytes - bytes.position);
      encoder.encode(encoder.sizes, frames.count, moved, on_gpu);
    };
  };
  return {.name = "encode " + signal.description.name, .cpu = encode(false), .cuda = encode(true)};
}

}  // namespace sluice::detail
