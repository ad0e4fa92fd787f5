// A record belongs to the chunk that holds its last byte, and its start lies in that chunk or in its history. So with a
// delimiter the stage's only state is the number of records so far, and any device can take any chunk.
#include <cstring>

#include "sluice/flow/text.hpp"
#include "stages/counts.hpp"
#include "stages/gpu_fold.hpp"
#include "stages/host_room.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/fold.cuh"
#endif

namespace sluice {
namespace detail {
namespace {

constexpr std::size_t word_bytes = 16;
constexpr std::size_t most_longest = std::size_t{1} << 30U;

/// A chunk with its history, as far back as the stream goes. Indices count from the start of that.
struct text_chunk {
  const char* data;
  std::uint64_t offset;  ///< In the stream.
  std::size_t own;       ///< Where the chunk itself starts.
  std::size_t size;
  std::size_t longest;
  char delimiter;
  bool ends_stream;
  text_view* out;
  fault_flag fault;
  const std::uint8_t* absent;  ///< For the chunk itself. The history starts after its last gap.

  SLUICE_FN bool is_absent(std::size_t at) const {
    return absent != nullptr && at >= own && at < size && absent[at - own] != 0;
  }
  /// Whether an absent byte ends a record, as the stream's end would.
  SLUICE_FN bool follows_text(std::size_t at) const {
    return at != 0 && !is_absent(at - 1) && data[at - 1] != delimiter;
  }

  /// The record from `start` to the delimiter at `end`.
  SLUICE_FN text_view ended(std::size_t start, std::size_t end) const {
    return checked(start, delimiter == '\n' && end != start && data[end - 1] == '\r' ? end - 1 : end);
  }

  /// Deals with the text after the last delimiter or gap, and returns the number of records with it. An unended record
  /// is checked as it grows, so that its start never leaves the history.
  SLUICE_FN std::uint64_t finish(std::size_t start, std::uint64_t records) const {
    if (ends_stream && start != size) out[records++] = checked(start, size);
    if (size - start > longest + 1) fault.raise(offset + start);
    return records;
  }

  SLUICE_FN text_view checked(std::size_t start, std::size_t end) const {
    if (end - start > longest) fault.raise(offset + start);
    return {data + start, least_of(end - start, longest), offset + start};
  }
};

std::uint64_t split_on_cpu(const text_chunk& text, const call& arguments) {
  std::size_t start = std::string_view(text.data, text.own).rfind(text.delimiter) + 1;
  std::uint64_t records = 0;
  for_each_stretch(arguments, 0, text.size - text.own, [&](std::size_t first, std::size_t last, bool is_absent) {
    const std::string_view all(text.data, text.own + last);
    if (is_absent) {
      if (text.follows_text(text.own + first)) text.out[records++] = text.checked(start, text.own + first);
      start = all.size();
    }
    for (std::size_t end = all.find(text.delimiter, std::max(start, text.own)); end != all.npos;
         end = all.find(text.delimiter, start)) {
      if (records % 1024 == 0 && arguments.stop.stop_requested()) return;
      text.out[records++] = text.ended(start, end);
      start = end + 1;
    }
  });
  return arguments.stop.stop_requested() ? records : text.finish(start, records);
}

#ifdef __CUDACC__
/// Rows of 16 bytes, each as a bit for each delimiter in it.
struct delimiter_source {
  text_chunk text;

  SLUICE_FN uint4 fetch(std::size_t row, std::size_t, std::uint32_t further_rows) const {
    const std::size_t first = (row + further_rows) * word_bytes;
    if (first + word_bytes <= text.size && reinterpret_cast<std::uintptr_t>(text.data) % word_bytes == 0) {
      return *reinterpret_cast<const uint4*>(text.data + first);
    }
    unsigned words[4] = {};
    SLUICE_DETAIL_UNROLL
    for (unsigned at = 0; at < word_bytes; ++at) {
      const char letter = first + at < text.size ? text.data[first + at] : static_cast<char>(~text.delimiter);
      words[at / 4] |= static_cast<unsigned>(static_cast<unsigned char>(letter)) << at % 4 * 8;
    }
    return {words[0], words[1], words[2], words[3]};
  }

  __device__ unsigned element(const uint4& bytes) const {
    const unsigned wanted = static_cast<unsigned char>(text.delimiter) * 0x0101'0101U;
    // The product moves the lowest bit of each byte to the top byte, side by side.
    const auto bits = [&](unsigned word) { return (__vcmpeq4(word, wanted) & 0x0101'0101U) * 0x0102'0408U >> 24U; };
    return bits(bytes.x) | bits(bytes.y) << 4U | bits(bytes.z) << 8U | bits(bytes.w) << 12U;
  }
};

struct split_fold {
  /// A stretch of text: the records that end in it, and the index after its last delimiter or gap, or zero.
  struct value {
    std::uint64_t records;
    std::uint64_t start;
  };

  text_chunk text;
  std::uint64_t* so_far;
  extent* records;
  delimiter_source source;

  __device__ value identity() const { return {0, 0}; }
  __device__ value combine(const value& earlier, const value& later) const {
    return {earlier.records + later.records, later.start != 0 ? later.start : earlier.start};
  }
  /// A bit for each absent byte of a row, and 16 places higher for each of those that ends no record.
  __device__ __noinline__ unsigned gaps_in(std::size_t row) const {
    unsigned bits = 0;
    for (unsigned at = 0; at < word_bytes; ++at) {
      if (text.is_absent(row * word_bytes + at))
        bits |= (text.follows_text(row * word_bytes + at) ? 1U : 0x1'0001U) << at;
    }
    return bits;
  }
  __device__ value add(const value& before, unsigned delimiters, std::size_t row) const {
    const unsigned gaps = text.absent != nullptr ? gaps_in(row) : 0;
    const unsigned breaks = (delimiters | gaps) & 0xFFFFU;
    if (breaks == 0) return before;
    const std::size_t first = row * word_bytes;
    const unsigned in_history = first < text.own ? static_cast<unsigned>(least_of(text.own - first, word_bytes)) : 0;
    return {before.records + __popc((breaks & ~(gaps >> 16U)) >> in_history), first + 32 - __clz(breaks)};
  }
  __device__ void store(std::size_t row, std::size_t, value at, const value& after) const {
    if (at.records == after.records) return;
    const unsigned gaps = text.absent != nullptr ? gaps_in(row) : 0;
    for (unsigned rest = (source.element(source.fetch(row, 0, 0)) | gaps) & 0xFFFFU; rest != 0; rest &= rest - 1) {
      const std::size_t end = row * word_bytes + __ffs(rest) - 1;
      if (text.is_absent(end)) {
        if (text.follows_text(end)) text.out[at.records++] = text.checked(at.start, end);
      } else if (end >= text.own) {
        text.out[at.records++] = text.ended(at.start, end);
      }
      at.start = end + 1;
    }
  }
  __device__ void carry(std::size_t, const value&, const value& all) const {
    *records = {*so_far, text.finish(all.start, all.records)};
    *so_far += records->count;
  }
};
#endif

void check_split(const std::string& name, const port& given, std::size_t longest) {
  if (given.dims.count() != 1) {
    throw usage_error("stage '" + name + "' takes single bytes, with the dimensions (), but '" + given.name + "' has " +
                      to_string(given.dims));
  }
  if (longest == 0 || longest > most_longest) {
    throw usage_error("stage '" + name + "' needs a `longest` from 1 to 2^30, not " + std::to_string(longest));
  }
}

std::string too_long(std::size_t longest) {
  return "the record that starts there is longer than " + std::to_string(longest) + " bytes; give a larger `longest`";
}

/// The chunk with as much of its history as the stream has.
text_view with_history(const call& arguments, std::size_t history) {
  const extent bytes = arguments.in.known;
  // A call that only gives summaries may come without its history.
  const bool idle = bytes.count == 0 && !arguments.ends_stream;
  const std::size_t before = idle ? 0 : std::min<std::uint64_t>(history, bytes.position);
  return {static_cast<const char*>(arguments.buffers[0]) - before, before + bytes.count, bytes.position - before};
}

#ifdef __CUDACC__
__global__ void __launch_bounds__(block_threads) group_exits_kernel(const __grid_constant__ gpu_chain chain) {
  const std::uint32_t cell = blockIdx.x * block_threads + threadIdx.x;
  if (cell < (chain.groups() - 1) * chain.reach) chain.find_group_exit(cell);
}

__global__ void enter_tiles_kernel(const __grid_constant__ gpu_chain chain, chain_state* state, extent* records) {
  chain.enter_tiles(block_team(), *state);
  if (threadIdx.x == 0) *records = {};
}

__global__ void __launch_bounds__(block_threads) views_kernel(const __grid_constant__ gpu_chain chain, text_view* out) {
  chain.give_records(blockIdx.x, threadIdx.x, block_threads,
                     [&](std::uint32_t index, std::uint32_t start, std::uint32_t end) {
                       out[index] = {chain.bytes.data + start, end - start, chain.bytes.offset + start};
                     });
}
#endif

/// For the CPU.
struct erased_length {
  decltype(length_code::call) call;
  const void* length;

  SLUICE_FN std::uint64_t operator()(const char* header, std::size_t size, std::uint64_t offset) const {
    return call(length, header, size, offset);
  }
};

struct length_stage {
  static constexpr std::size_t most_gpu_chunk = std::size_t{1} << 31U;

  record_layout declared;
  length_code code;
  gpu_code kernels;

  [[nodiscard]] std::size_t history() const { return divide_up(declared.longest, word_bytes) * word_bytes; }
  [[nodiscard]] chained_bytes bytes_of(const call& arguments) const {
    const text_view all = with_history(arguments, history());
    for (const extent gap : arguments.gaps) {
      const std::uint64_t first = std::max({gap.position, declared.skip, arguments.in.known.position});
      if (first >= std::min(gap.end(), all.offset() + all.size())) continue;
      return {all.data(),       all.offset(), first - all.offset(), declared.header,
              declared.longest, false,        arguments.fault,      true};
    }
    return {all.data(),       all.offset(),          all.size(),     declared.header,
            declared.longest, arguments.ends_stream, arguments.fault};
  }

  [[nodiscard]] std::size_t scratch_bytes(std::size_t items, bool is_gpu) const {
    if (!is_gpu) return 0;
    if (items > most_gpu_chunk) {
      throw usage_error("stage '" + declared.name + "' takes at most 2^31 bytes a chunk on a GPU, not " +
                        std::to_string(items));
    }
    return gpu_chain{{.size = history() + items, .header = declared.header, .longest = declared.longest}}.lay_out(
        nullptr);
  }

  void on_cpu(const call& arguments) const {
    if (arguments.phase != 1) return;
    const chained_bytes bytes = bytes_of(arguments);
    auto& state = *static_cast<chain_state*>(arguments.state);
    auto* const out = static_cast<text_view*>(arguments.buffers[1]);
    std::uint64_t count = 0;
    bytes.follow(erased_length{code.call, code.length.object.get()}, state, [&](std::size_t start, std::size_t end) {
      out[count++] = {bytes.data + start, end - start, bytes.offset + start};
      return count % 1024 != 0 || !arguments.stop.stop_requested();
    });
    *arguments.records = {state.records, count};
    state.records += count;
  }

#ifdef __CUDACC__
  void on_gpu(const call& arguments) const {
    gpu_chain chain{bytes_of(arguments)};
    chain.lay_out(static_cast<std::uint32_t*>(arguments.scratch));
    const launch_size tiles{chain.tiles, gpu_chain::wave_bytes};
    if (arguments.phase == 0) {
      kernels->launch(arguments, 0, tiles, {&chain, code.length.object.get()});
      group_exits_kernel<<<divide_up(chain.groups() * chain.reach, block_threads), block_threads, 0,
                           arguments.stream>>>(chain);
    } else if (arguments.phase == 1) {
      enter_tiles_kernel<<<1, gpu_chain::wave_bytes, 0, arguments.stream>>>(
          chain, static_cast<chain_state*>(arguments.state), arguments.records);
      kernels->launch(arguments, 1, tiles, {&chain, code.length.object.get(), &arguments.state, &arguments.records});
      settle_record_count(arguments, true);
    } else {
      views_kernel<<<chain.tiles, block_threads, 0, arguments.stream>>>(chain,
                                                                        static_cast<text_view*>(arguments.buffers[1]));
    }
  }
#endif
};

}  // namespace

signal<text_view> split_by_length(const wire& bytes, const length_code& code, const record_layout& declared,
                                  const gpu_code& kernels) {
  check_split(declared.name, port_of(bytes), declared.longest);
  if (declared.header == 0 || declared.header > declared.longest) {
    throw usage_error("stage '" + declared.name + "' needs a `header` from 1 to its `longest` of " +
                      std::to_string(declared.longest) + ", not " + std::to_string(declared.header));
  }
  if (declared.skip >> 63U != 0) throw usage_error("stage '" + declared.name + "' has a negative `skip`");
  const auto shared = std::make_shared<const length_stage>(length_stage{declared, code, kernels});
  const chain_state first{declared.skip, 0};
  stage records{.name = declared.name,
                .outputs = {port_for<text_view>({})},
                .cpu = std::bind_front(&length_stage::on_cpu, shared),
                .yield = yield::records,
                .most_records = {1, declared.header, 1},
                .history = shared->history(),
                .absence = absence::left_out,
                .reach = reach{},
                .phases = 3,
                .state_phase = 1,
                .state = bytes_of(std::span(&first, 1)),
                .scratch_bytes = std::bind_front(&length_stage::scratch_bytes, shared),
                .faults = {too_long(declared.longest),
                           "the record that starts there has a length below the " + std::to_string(declared.header) +
                               " bytes of its header",
                           "the stream ends within the record or header that starts there",
                           "that byte is absent, and records that hold their length cannot be found after a gap"},
                .settings = digest().add({declared.header, declared.skip, declared.longest}).add(code.settings)};
#ifdef __CUDACC__
  if (kernels) records.cuda = std::bind_front(&length_stage::on_gpu, shared);
#endif
  return signal<text_view>(connect(std::move(records), {{bytes}}));
}

signal<text_view> split_bytes(const wire& text, char delimiter, const split_options& declared) {
  check_split(declared.name, port_of(text), declared.longest);
  // The longest record, a carriage return, and the delimiter before them, in whole words.
  const std::size_t history = divide_up(declared.longest + 2, word_bytes) * word_bytes;
  const auto chunk_of = [history, delimiter, longest = declared.longest](const call& arguments) {
    text_view all = with_history(arguments, history);
    const std::uint64_t position = arguments.in.known.position;
    for (const extent gap : arguments.gaps) {
      const std::uint64_t end = std::min(gap.end(), position);
      if (gap.position < position && end > all.offset()) all = all.substr(end - all.offset());
    }
    return text_chunk{all.data(),
                      all.offset(),
                      all.size() - arguments.in.known.count,
                      all.size(),
                      longest,
                      delimiter,
                      arguments.ends_stream,
                      static_cast<text_view*>(arguments.buffers[1]),
                      arguments.fault,
                      arguments.absent};
  };
  stage lines{.name = declared.name,
              .outputs = {port_for<text_view>({})},
              .yield = yield::records,
              .history = history,
              .absence = absence::left_out,
              .reach = reach{},
              .phases = 3,
              .state_phase = 1,
              .state = std::vector<std::byte>(sizeof(std::uint64_t)),
              .split = splits::by_counting{},
              .scratch_bytes =
                  [](std::size_t, bool on_gpu) {
                    return (on_gpu ? 2 * gpu_fold_tuning::enough_blocks : 1) * sizeof(std::uint64_t);
                  },
              .faults = {too_long(declared.longest)}};
  lines.settings = digest_of(delimiter, declared.longest);
  lines.cpu = [chunk_of](const call& arguments) {
    if (arguments.phase == 0)
      *static_cast<std::uint64_t*>(arguments.scratch) = split_on_cpu(chunk_of(arguments), arguments);
    if (arguments.phase == 1) count_records(arguments);
  };
#ifdef __CUDACC__
  lines.cuda = [chunk_of,
                kernels = SLUICE_DETAIL_KERNELS(one_column_scan_kernels, fold_kernels<split_fold, delimiter_source>)](
                   const call& arguments) {
    const delimiter_source source{chunk_of(arguments)};
    const split_fold fold{source.text, static_cast<std::uint64_t*>(arguments.state), arguments.records, source};
    const fold_matrix words{{{0, divide_up(source.text.size, word_bytes)}}};
    gpu_fold launcher(*kernels, {one_column_scan_kernels}, words, arguments.scratch, arguments);
    launcher.fold.append(fold);
    launcher.source.append(source);
    launcher.scan_step(arguments.phase, nullptr);
  };
#endif
  return signal<text_view>(connect(std::move(lines), {{text}}));
}

}  // namespace detail

contains::contains(std::string_view word) : size_(static_cast<std::uint8_t>(word.size())) {
  if (word.size() > longest) {
    throw usage_error("contains looks for a word of at most " + std::to_string(longest) + " bytes, not " +
                      std::to_string(word.size()));
  }
  word.copy(letters_, word.size());
}

}  // namespace sluice
