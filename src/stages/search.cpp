// The launcher of `filter`, `find` and `emit`. The CPU writes the records in phase 0, and a GPU in phase 2. The state
// is the number of records so far.
#include "stages/search.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sluice/detail/block_flags.hpp"
#include "sluice/device/vectors.hpp"
#include "sluice/error.hpp"
#include "stages/counts.hpp"
#include "stages/host_room.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t counts_bytes = (gpu_fold_tuning::most_search_warps + 1) * sizeof(std::uint64_t);

struct search_stage {
  std::unique_ptr<const search_code> code;
  gpu_code kernels;
  bound_input from;
  std::size_t own_operands;  ///< Where they start.
  divider32 length;
  unsigned most;

  [[nodiscard]] search_arguments given_by(const call& arguments) const {
    return {from.chunk(arguments), length, most, arguments.fault, arguments.buffers.back()};
  }

  void on_cpu(const call& arguments) const {
    if (arguments.phase == 1) count_records(arguments);
    if (arguments.phase != 0) return;
    const search_arguments given = given_by(arguments);
    const std::uint64_t room = arguments.out.known.count;
    std::uint64_t place = 0;
    for_each_present_block(from, arguments, values_in_block(from.value_bytes),
                           [&](const void* values, std::size_t first, std::size_t count) {
                             place = code->search(given, arguments.buffers.data() + own_operands, values, first, count,
                                                  place, room);
                           });
    if (place > room) arguments.fault.raise(arguments.in.get().position, too_many_for_a_chunk);
    *static_cast<std::uint64_t*>(arguments.scratch) = place > room ? 0 : place;
  }

  void on_gpu(const call& arguments) const {
    using namespace gpu_fold_tuning;
    constexpr unsigned block_warps = threads / warp_threads;
    const unsigned blocks = std::min<unsigned>(
        blocks_for(from.most_values(arguments), std::size_t{threads} * search_batch), most_search_warps / block_warps);
    const search_scratch scratch{static_cast<std::uint64_t*>(arguments.scratch),
                                 static_cast<std::uint32_t*>(arguments.scratch) + counts_bytes / sizeof(std::uint32_t),
                                 arguments.absent};
    if (arguments.phase == 1) return place_records(arguments, scratch.counts, blocks * block_warps);
    kernel_parameter search;
    kernel_parameter reader;
    code->append_search(given_by(arguments), arguments.buffers.data() + own_operands, search);
    kernels->launch(arguments, arguments.phase == 0 ? mark_values : write_records, {blocks, threads},
                    {search.data(), from.append_reader(arguments, reader).data(), &scratch});
  }
};

/// A `mask_search`. The CPU computes the values only of those blocks in which some pass.
class selection_code final : public search_code {
 public:
  selection_code(const stage_input& values, std::uint32_t share, std::size_t hit_bytes)
      : values_(values.code),
        width_(values.values.dims.count()),
        value_bytes_(values.values.value_bytes),
        share_(share),
        hit_bytes_(hit_bytes) {}

  std::uint64_t search(const search_arguments& given, void* const* operands, const void* passes, std::size_t first,
                       std::size_t count, std::uint64_t place, std::uint64_t) const override {
    const std::size_t share_bytes = share_ * value_bytes_;
    const std::size_t block = values_in_block(share_bytes);
    host_room room(share_bytes);
    std::uint16_t indices[block_flags::size + 8];
    for (std::size_t done = 0; done < count; done += block) {
      std::size_t kept = 0;
      vectorised([&, own = static_cast<const std::uint8_t*>(passes) + done] {
        kept = block_flags(std::min(block, count - done), [own](std::size_t at) { return own[at] != 0; }).list(indices);
      });
      if (kept == 0) continue;
      const std::size_t start = first + done + indices[0];
      const auto* const values = static_cast<const std::byte*>(
          values_->read(operands, chunk_of(given), static_cast<std::ptrdiff_t>(start * share_),
                        (indices[kept - 1] - indices[0] + std::size_t{1}) * share_, room.data()));
      const auto write = [&](auto bytes) {
        for (const std::size_t index : std::span(indices, kept)) {
          std::memcpy(start_record(given, first + done + index, place++), values + (index - indices[0]) * bytes, bytes);
        }
      };
      switch (share_bytes) {
        case 1: write(std::integral_constant<std::size_t, 1>()); break;
        case 2: write(std::integral_constant<std::size_t, 2>()); break;
        case 4: write(std::integral_constant<std::size_t, 4>()); break;
        case 8: write(std::integral_constant<std::size_t, 8>()); break;
        default: write(share_bytes);
      }
    }
    return place;
  }

  void append_search(const search_arguments& given, void* const* operands, kernel_parameter& to) const override {
    values_->append_reader(operands, chunk_of(given), to.append(given).append(share_));
  }

 private:
  [[nodiscard]] chunk_form chunk_of(const search_arguments& given) const { return {given.chunk.items, width_}; }

  /// Returns where its value goes.
  [[nodiscard]] std::byte* start_record(const search_arguments& given, std::size_t index, std::uint64_t place) const {
    if (hit_bytes_ == 0) return static_cast<std::byte*>(given.out) + place * share_ * value_bytes_;
    std::byte* const record = static_cast<std::byte*>(given.out) + place * hit_bytes_;
    const auto found = record_of<hit<nothing>>(nothing(), given, index);
    std::memset(record + hit_bytes_ - sizeof(std::uint64_t), 0, sizeof(std::uint64_t));
    std::memcpy(record, &found, offsetof(hit<nothing>, value));
    return record + offsetof(hit<nothing>, value);
  }

  std::shared_ptr<const input_code> values_;
  divider64 width_;
  std::size_t value_bytes_;
  std::uint32_t share_;
  std::size_t hit_bytes_;
};

}  // namespace

std::pair<stage, std::vector<operand>> search_stage_for(const stage_input& input, const stage_input* values,
                                                        const port& record, const search_options& options,
                                                        std::unique_ptr<const search_code> code,
                                                        const gpu_code& kernels) {
  const std::size_t width = input.values.dims.count();
  stage search{
      .name = std::string(options.name),
      .outputs = {record},
      .yield = yield::records,
      .most_records = options.items_per_record != 0
                          ? record_bound{1, options.items_per_record, std::max<std::size_t>(options.extra_records, 1)}
                          : record_bound{width * options.most},
      .history = options.history,
      .ahead = options.ahead,
      .absence = absence::left_out,
      .phases = 3,
      .state_phase = 1,
      .state = std::vector<std::byte>(sizeof(std::uint64_t)),
      .split = splits::by_counting{},
      .scratch_bytes =
          [width](std::size_t items, bool on_gpu) {
            return on_gpu ? counts_bytes + divide_up(items * width, 32) * sizeof(std::uint32_t) : sizeof(std::uint64_t);
          },
      .launches = {.reads_position = options.reads_position, .takes_records = true},
      .settings = options.settings};
  if (options.counts_records) {
    search.faults = {fmt::format("it emitted more than the {} records a sample that it declared", options.most),
                     fmt::format("the chunk that starts there gave more than the one record for {} items, and {} more, "
                                 "that it declared; lower items_per_record or raise extra_records",
                                 options.items_per_record, options.extra_records)};
  }
  std::vector<operand> operands;
  const auto shared = std::make_shared<const search_stage>(
      search_stage{std::move(code), kernels, input.add_to(search, operands), operands.size(),
                   divider32(input.values.shape().length), options.most});
  if (values != nullptr) values->add_to(search, operands);
  operands.insert(operands.end(), options.others.begin(), options.others.end());
  search.cpu = std::bind_front(&search_stage::on_cpu, shared);
  if (kernels) {
    kernels->prepare(search, both_search_kernels);
    search.cuda = std::bind_front(&search_stage::on_gpu, shared);
  }
  return {std::move(search), std::move(operands)};
}

wire add_search(const stage_input& input, const port& record, const search_options& options,
                std::unique_ptr<const search_code> code, const gpu_code& kernels) {
  if (options.most == 0)
    throw usage_error(fmt::format("stage '{}' must be able to emit at least 1 record", options.name));
  if (std::max(options.items_per_record, options.extra_records) >= std::size_t{1} << 31U) {
    throw usage_error(fmt::format("stage '{}' needs items_per_record and extra_records below 2^31", options.name));
  }
  for (const operand& each : options.others) {
    if (each.table || port_of(each.signal).dims == input.values.dims) continue;
    throw usage_error(fmt::format("stage '{}' reads '{}' of dimensions {} beside '{}' of {}; they must agree",
                                  options.name, port_of(each.signal).name, to_string(port_of(each.signal).dims),
                                  input.name, to_string(input.values.dims)));
  }
  auto [search, operands] = search_stage_for(input, nullptr, record, options, std::move(code), kernels);
  return connect(std::move(search), std::move(operands));
}

wire add_selection(const stage_input& passes, const stage_input& values, const port& record, bool gives_hits,
                   const gpu_code& kernels) {
  const auto share = static_cast<std::uint32_t>(values.values.dims.count() / passes.values.dims.count());
  auto [search, operands] =
      search_stage_for(passes, &values, record, {.name = gives_hits ? "find" : "filter", .reads_position = gives_hits},
                       std::make_unique<selection_code>(values, share, gives_hits ? record.value_bytes : 0), kernels);
  digest function = digest().add(passes.values.dims);
  for (const definition_step& each : passes.operands.definition) function.add(each.what).add({each.arguments});
  search.mask = {function, passes.operands.size()};
  return connect(std::move(search), std::move(operands));
}

}  // namespace sluice::detail
