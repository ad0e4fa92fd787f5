// A record belongs to the chunk that holds its delimiter, and its start lies in that chunk or in its history. So the
// stage's only state is the number of records so far, and any device can take any chunk.
#include <cstring>

#include "sluice/flow/text.hpp"
#include "stages/counts.hpp"
#include "stages/gpu_fold.hpp"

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

  /// The record from `start` to the delimiter at `end`.
  SLUICE_FN text_view ended(std::size_t start, std::size_t end) const {
    return checked(start, delimiter == '\n' && end != start && data[end - 1] == '\r' ? end - 1 : end);
  }

  /// Deals with the text after the last delimiter, and returns the number of records with it. An unended record is
  /// checked as it grows, so that its start never leaves the history.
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

std::uint64_t split_on_cpu(const text_chunk& text, const std::stop_token& stop) {
  const std::string_view all(text.data, text.size);
  std::size_t start = all.substr(0, text.own).rfind(text.delimiter) + 1;
  std::uint64_t records = 0;
  for (std::size_t end = all.find(text.delimiter, text.own); end != all.npos; end = all.find(text.delimiter, start)) {
    if (records % 1024 == 0 && stop.stop_requested()) return records;
    text.out[records++] = text.ended(start, end);
    start = end + 1;
  }
  return text.finish(start, records);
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
  /// A stretch of text: the records that end in it, and the index after its last delimiter, or zero.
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
  __device__ value add(const value& before, unsigned delimiters, std::size_t row) const {
    if (delimiters == 0) return before;
    const std::size_t first = row * word_bytes;
    const unsigned in_history = first < text.own ? static_cast<unsigned>(least_of(text.own - first, word_bytes)) : 0;
    return {before.records + __popc(delimiters >> in_history), first + 32 - __clz(delimiters)};
  }
  __device__ void store(std::size_t row, std::size_t, value at, const value& after) const {
    if (at.records == after.records) return;
    for (unsigned rest = source.element(source.fetch(row, 0, 0)); rest != 0; rest &= rest - 1) {
      const std::size_t end = row * word_bytes + __ffs(rest) - 1;
      if (end >= text.own) text.out[at.records++] = text.ended(at.start, end);
      at.start = end + 1;
    }
  }
  __device__ void carry(std::size_t, const value&, const value& all) const {
    *records = {*so_far, text.finish(all.start, all.records)};
    *so_far += records->count;
  }
};
#endif

}  // namespace

signal<text_view> split_bytes(const wire& text, char delimiter, const split_options& declared) {
  const port& given = port_of(text);
  if (given.dims.count() != 1) {
    throw usage_error("stage '" + declared.name + "' takes single bytes, with the dimensions (), but '" + given.name +
                      "' has " + to_string(given.dims));
  }
  if (declared.longest == 0 || declared.longest > most_longest) {
    throw usage_error("stage '" + declared.name + "' needs a `longest` from 1 to 2^30, not " +
                      std::to_string(declared.longest));
  }
  // The longest record, a carriage return, and the delimiter before them, in whole words.
  const std::size_t history = divide_up(declared.longest + 2, word_bytes) * word_bytes;
  const auto chunk_of = [history, delimiter, longest = declared.longest](const call& arguments) {
    const extent bytes = arguments.in.known;
    // A call that only gives summaries may come without its history.
    const bool idle = bytes.count == 0 && !arguments.ends_stream;
    const std::size_t before = idle ? 0 : std::min<std::uint64_t>(history, bytes.position);
    return text_chunk{static_cast<const char*>(arguments.buffers[0]) - before,
                      bytes.position - before,
                      before,
                      before + bytes.count,
                      longest,
                      delimiter,
                      arguments.ends_stream,
                      static_cast<text_view*>(arguments.buffers[1]),
                      arguments.fault};
  };
  stage lines{.name = declared.name,
              .outputs = {port_for<text_view>({})},
              .yield = yield::records,
              .history = history,
              .phases = 3,
              .state_phase = 1,
              .state = std::vector<std::byte>(sizeof(std::uint64_t)),
              .split = splits::by_counting{},
              .scratch_bytes =
                  [](std::size_t, bool on_gpu) {
                    return (on_gpu ? 2 * gpu_fold_tuning::enough_blocks : 1) * sizeof(std::uint64_t);
                  },
              .faults = {"the record that starts there is longer than " + std::to_string(declared.longest) +
                         " bytes; give a larger `longest`"}};
  lines.settings = digest_of(delimiter, declared.longest);
  lines.cpu = [chunk_of](const call& arguments) {
    if (arguments.phase == 0)
      *static_cast<std::uint64_t*>(arguments.scratch) = split_on_cpu(chunk_of(arguments), arguments.stop);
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
