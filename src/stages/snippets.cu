// A search for the heads of the records, after which their values are copied.
#include "sluice/detail/block_flags.hpp"
#include "sluice/detail/stream_launchers.hpp"
#include "sluice/kernels/snippets.hpp"
#include "stages/event_cells.hpp"
#include "stages/search.hpp"

namespace sluice::detail {
namespace {

/// By default a chunk has so much room for each of its values, which is less than `find` takes, and the rest besides.
constexpr std::size_t snippet_bytes_per_value = 16;
constexpr std::size_t spare_snippet_bytes = std::size_t{4} << 20U;

class head_search_code final : public search_code {
 public:
  explicit head_search_code(std::size_t record_bytes) : record_bytes_(record_bytes) {}

  std::uint64_t search(const search_arguments& given, void* const*, const void* passes, std::size_t first,
                       std::size_t count, std::uint64_t place, std::uint64_t room) const override {
    std::uint16_t indices[block_flags::size + 8];
    std::size_t kept = 0;
    vectorised([&, own = static_cast<const std::uint8_t*>(passes)] {
      kept = block_flags(count, [own](std::size_t at) { return own[at] != 0; }).list(indices);
    });
    if (place + kept > room) return room + 1;
    for (const std::size_t index : std::span(indices, kept))
      head_search{given, record_bytes_}.write(1, first + index, place++);
    return place;
  }
  void append_search(const search_arguments& given, void* const*, kernel_parameter& to) const override {
    to.append(head_search{given, record_bytes_});
  }

 private:
  std::size_t record_bytes_;
};

struct snippet_layout {
  std::size_t record_bytes;
  std::int64_t before;
  std::uint32_t size;
  std::int64_t width;
  std::int64_t length;
  std::size_t value_bytes;
};

/// Where the value lies that a record is for, counted from the chunk's first.
SLUICE_FN std::int64_t snippet_index(const snippet_layout& layout, const std::byte* record, std::uint64_t position) {
  const auto& head = *reinterpret_cast<const snippet_head*>(record);
  return static_cast<std::int64_t>(head.position - position) * layout.width + head.channel * layout.length + head.bin;
}

void cut_on_cpu(const snippet_layout& layout, const call& arguments) {
  const auto bytes = static_cast<std::int64_t>(layout.value_bytes);
  const strided_copy copy(bytes, bytes, layout.width * bytes);
  const std::size_t used = sizeof(snippet_head) + (layout.size + 1) * layout.value_bytes;
  spread_over(
      arguments, arguments.records->count, 1 + (1U << 15U) / layout.size, [&](std::size_t begin, std::size_t end) {
        for (; begin < end; ++begin) {
          std::byte* const record = static_cast<std::byte*>(arguments.buffers.back()) + begin * layout.record_bytes;
          const std::byte* const own = operand_at<std::byte>(arguments, arguments.buffers.size() - 2) +
                                       snippet_index(layout, record, arguments.in.get().position) * bytes;
          std::memcpy(record + sizeof(snippet_head), own, bytes);
          copy(record + sizeof(snippet_head) + bytes, own - layout.before * layout.width * bytes, layout.size);
          std::memset(record + used, 0, layout.record_bytes - used);
        }
      });
}

/// A cell is one word of a record after its head.
template <class Word>
struct cut_words {
  snippet_layout layout;
  divider64 of_record;
  divider32 of_value;
  extent_ref items;
  const extent* records;
  const Word* values;
  std::byte* out;

  [[nodiscard]] SLUICE_FN std::size_t count() const { return records->count * of_record.divisor(); }
  SLUICE_FN void operator()(std::size_t cell) const {
    std::byte* const record = out + of_record.quotient(cell) * layout.record_bytes;
    const std::uint32_t word = of_record.remainder(cell);
    const std::uint32_t value = of_value.quotient(word);
    const std::int64_t index = snippet_index(layout, record, items.get().position) +
                               (value == 0 ? 0 : value - 1 - layout.before) * layout.width;
    reinterpret_cast<Word*>(record + sizeof(snippet_head))[word] =
        value <= layout.size ? values[index * of_value.divisor() + of_value.remainder(word)] : 0;
  }
};

template <class Word>
void cut_on_gpu(const snippet_layout& layout, const call& arguments) {
  const std::size_t words = (layout.record_bytes - sizeof(snippet_head)) / sizeof(Word);
  run_event_cells(cut_words<Word>{layout, divider64(words), divider32(layout.value_bytes / sizeof(Word)), arguments.in,
                                  arguments.records, operand_at<Word>(arguments, arguments.buffers.size() - 2),
                                  static_cast<std::byte*>(arguments.buffers.back())},
                  arguments.out.known.count * words, true, arguments);
}

}  // namespace

void require_same_dims(const char* stage_name, const stage_input& values, const stage_input& where) {
  if (values.values.dims == where.values.dims) return;
  throw usage_error(std::string(stage_name) + " reads '" + values.name + "' of dimensions " +
                    to_string(values.values.dims) + " beside '" + where.name + "' of " + to_string(where.values.dims) +
                    "; they must agree");
}

wire add_snippets(const stage_input& where, const wire& values, const port& record, snippet_options options,
                  const gpu_code& kernels) {
  const port& of_values = port_of(values);
  require_same_dims("snippets", stage_input(values), where);
  const std::size_t width = of_values.dims.count();
  const std::size_t spacing =
      options.spacing != 0 ? options.spacing : std::max<std::size_t>(1, record.value_bytes / snippet_bytes_per_value);
  const operand others[] = {{values}};
  auto [search, operands] = search_stage_for(where, nullptr, record,
                                             {.name = "snippets",
                                              .reads_position = true,
                                              .history = options.before,
                                              .ahead = std::max<std::size_t>(options.after, 1) - 1,
                                              .others = others},
                                             std::make_unique<head_search_code>(record.value_bytes), kernels);
  search.most_records = {width, spacing, spacing == 1 ? 1 : width + spare_snippet_bytes / record.value_bytes};
  search.faults.resize(too_many_for_a_chunk + 1);
  search.faults.back() = "the chunk that starts there has more snippets than the one in " + std::to_string(spacing) +
                         " values that it has room for; give a lower spacing, or thin the events out with hold_off";

  const snippet_layout layout{record.value_bytes,
                              static_cast<std::int64_t>(options.before),
                              static_cast<std::uint32_t>(options.before + options.after),
                              static_cast<std::int64_t>(width),
                              static_cast<std::int64_t>(where.values.shape().length),
                              of_values.value_bytes};
  const auto then_cut = [&](entry& find, void (*cut)(const snippet_layout&, const call&)) {
    if (!find) return;
    find = [find, cut, layout, last = search.phases - 1](const call& arguments) {
      find(arguments);
      if (arguments.phase == last) cut(layout, arguments);
    };
  };
  then_cut(search.cpu, cut_on_cpu);
  then_cut(search.cuda, of_values.alignment >= 8   ? cut_on_gpu<std::uint64_t>
                        : of_values.alignment == 4 ? cut_on_gpu<std::uint32_t>
                        : of_values.alignment == 2 ? cut_on_gpu<std::uint16_t>
                                                   : cut_on_gpu<std::uint8_t>);
  return connect(std::move(search), std::move(operands));
}

}  // namespace sluice::detail
