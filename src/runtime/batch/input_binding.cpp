#include "runtime/batch/input_binding.hpp"

#include <fmt/core.h>

#include "runtime/exec/lead_in.hpp"

namespace sluice::detail {

input_binding::input_binding(const graph& source, std::span<const any_input> inputs)
    : source_(source), inputs_(inputs.begin(), inputs.end()), items_(common_items(source, inputs)) {
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    sluice::source* const from = inputs[index].endpoint;
    if (from == nullptr) continue;
    if (stored_form* const form = from->compressed_form()) stored_[index] = {form, form->position()};
    if (from->may_lose()) lossy_[index] = from->random_access() ? 0 : from->next_byte();
    from->random_access() ? void(spare_bytes_ += *from->size() % source.input(index).item_bytes())
                          : ordered_.push_back(index);
  }
  read_before_ = stored_bytes(0);
}

std::vector<location> input_binding::locations(const device_set& devices) const {
  std::vector<location> found(inputs_.size(), location::pageable);
  for (const std::size_t index : ordered_) found[index] = location::in_order;
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const any_input& given = inputs_[index];
    if (given.endpoint != nullptr) continue;
    found[index] = locate(devices, source_.input(index), given.data, given.bytes, given.lies_on);
  }
  return found;
}

std::map<std::size_t, frame_sizes> input_binding::compressed(std::optional<std::size_t> chunk) const {
  std::map<std::size_t, frame_sizes> found;
  for (const auto& [index, from] : stored_) {
    const std::optional<frame_sizes> frame = from.form->frames();
    if (!frame || source_.is_read_on_host(source_.inputs[index])) continue;
    // Each chunk sends all the frames that it touches, so a small one would send more than its values.
    if (chunk.value_or(whole) >= frame->usual_packed_bytes / source_.input(index).item_bytes()) found[index] = *frame;
  }
  return found;
}

std::uint64_t input_binding::stored_bytes(std::uint64_t items) const {
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    bytes += stored_.contains(index) ? stored_.at(index).form->bytes_read() : items * source_.input(index).item_bytes();
  }
  return bytes - read_before_;
}

stretches input_binding::losses_of(std::size_t input, extent items) const {
  const auto lossy = lossy_.find(input);
  if (lossy == lossy_.end()) return {};
  const std::uint64_t origin = lossy->second;
  const std::size_t item_bytes = source_.input(input).item_bytes();
  const extent bytes{origin + items.position * item_bytes, items.count * item_bytes};
  auto lost =
      blaming([&] { return title(input); }, items.position, [&] { return inputs_[input].endpoint->missing(bytes); });
  std::ranges::sort(lost, {}, &extent::position);
  lost = within(united(lost, {}), bytes);
  for (extent& each : lost) {
    const std::uint64_t first = (each.position - origin) / item_bytes;
    each = {first, divide_up(each.position - origin + each.count, item_bytes) - first};
  }
  return united(lost, {});
}

std::vector<stretches> input_binding::losses(extent items, std::vector<stretches> of_ordered) const {
  of_ordered.resize(inputs_.size());
  for (const auto& [input, origin] : lossy_) {
    if (inputs_[input].endpoint->random_access()) of_ordered[input] = losses_of(input, items);
  }
  return of_ordered;
}

std::string input_binding::title(std::size_t input) const {
  return fmt::format("source '{}'", source_.input(input).name);
}

void input_binding::open(const execution_plan& plan) {
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    if (plan.asked.inputs[index] != location::pageable) continue;
    ends_.resize(inputs_.size());
    if (source* const from = inputs_[index].endpoint) {
      ends_[index] = {part::kind::source, title(index),
                      [from](std::uint64_t offset, std::span<std::byte> piece) { from->read_at(offset, piece); }};
      continue;
    }
    // What fits the cache is left there, for the device to read.
    const bool is_cached = plan.inputs[index].route == route::pieces || plan.slot_pinned_bytes <= core_cache_bytes;
    ends_[index].copy = [from = inputs_[index].data, is_cached](std::uint64_t offset, std::span<std::byte> piece) {
      is_cached ? void(std::memcpy(piece.data(), from + offset, piece.size()))
                : streaming_copier().copy(piece.data(), from + offset, piece.size());
    };
  }
}

void input_binding::load(run_context& run, slot& claimed) const {
  const job& work = claimed.work;
  const execution_plan& plan = run.plan();
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const std::size_t item_bytes = source_.input(index).item_bytes();
    const std::uint64_t offset = work.position * item_bytes;
    const input_place& place = plan.inputs[index];
    if (place.route == route::direct) {
      // No operation writes an input's buffer, so the constness comes back.
      std::byte* const items = const_cast<std::byte*>(inputs_[index].data) + offset;
      claimed.buffers.addresses[place.buffer].data = items;
      if (const region& seam = place.seam) {
        claimed.buffers.addresses[seam.buffer].data =
            work.reads_in_place ? items - seam.offset : claimed.buffers.own_addresses[seam.buffer].data;
      }
    } else if (place.compressed) {
      if (plan.asked.inputs[index] == location::pageable) load_packet(run, claimed, index);
    } else if (place.route == route::pieces) {
      claimed.owner->upload(claimed, index, ends_[index], offset, run.stop());
    } else if (work.count != 0 && plan.asked.inputs[index] == location::pageable) {
      (void)claimed.owner->input_area(claimed, index, std::min<std::uint64_t>(work.count, plan.slot_items));
      const std::span area(lead_in::point_at_warm_up(plan, claimed, index), work.count * item_bytes);
      const host_timer timer(claimed, ends_[index].what, area.size());
      blaming([&] { return title(index); }, work.position, [&] { ends_[index].copy(offset, area); });
    }
  }
}

std::unique_ptr<const packet> input_binding::pack(std::size_t input, extent items) const {
  const std::size_t item_bytes = source_.input(input).item_bytes();
  const stored_input& from = stored_.at(input);
  return blaming([&] { return title(input); }, items.position,
                 [&] { return from.form->pack(from.origin + items.position * item_bytes, items.count * item_bytes); });
}

void input_binding::load_packet(run_context& run, slot& claimed, std::size_t input) const {
  claimed.owner->upload(claimed, input, pack(input, {claimed.work.position, claimed.work.count}), title(input),
                        run.stop());
}

}  // namespace sluice::detail
