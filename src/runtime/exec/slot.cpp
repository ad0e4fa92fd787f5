#include "runtime/exec/slot.hpp"

namespace sluice::detail {

void slot_buffers::borrow_input(const input_place& input, const std::byte* data, bool on_host) {
  // No operation writes an input's buffer, so the constness comes back.
  addresses[input.buffer] = {const_cast<std::byte*>(data), on_host};
  if (!on_host && input.borrowable) addresses[input.uploaded] = addresses[input.buffer];
  borrows = true;
}

void slot_buffers::borrow_output(const output_place& output, std::byte* data) {
  addresses[output.where.buffer] = {data, false};
  borrows = true;
}

void slot_buffers::skip_upload(const input_place& input) {
  addresses[input.buffer] = {addresses[input.uploaded].data + input.uploaded_offset, false};
  borrows = true;
}

void slot_costs::note(const spent& used) {
  const std::lock_guard lock(mutex);
  times.push_back(used);
}

void slot_status::start_issuing(const job& work) noexcept {
  position_.store(work.position, std::memory_order_relaxed);
  born_.store(work.born, std::memory_order_relaxed);
  phase_.store(phase::issuing, std::memory_order_release);
}

void slot_status::reach(int operation, bool waits_for_turn) noexcept {
  operation_.store(operation, std::memory_order_relaxed);
  phase_.store(waits_for_turn ? phase::waiting_turn : phase::issuing, std::memory_order_release);
}

void slot_status::end_issuing() noexcept {
  operation_.store(none, std::memory_order_relaxed);
  phase_.store(phase::on_device, std::memory_order_release);
}

void slot::reset() {
  if (std::exchange(buffers.borrows, false)) buffers.addresses = buffers.own_addresses;
  costs.times.clear();
  costs.uploaded_bytes = costs.downloaded_bytes = 0;
  status.release();
}

std::span<std::byte> locate(const slot& in, const region& part) {
  if (!part) return {};
  std::byte* start = in.buffers.addresses[part.buffer].data + part.offset;
  if (part.clock == none) return {start, part.bytes};
  const tally& items = in.tallies[part.clock];
  const std::uint64_t buffers_first = part.buffer_clock == none ? items.first : in.tallies[part.buffer_clock].first;
  if (part.period != 0) start += buffers_first % part.period * part.bytes;
  start -= (buffers_first - items.first) * part.bytes;
  if (part.covers == coverage::owned) start += (items.owned - items.first) * part.bytes;
  return {start, items.of(part.covers).count * part.bytes};
}

}  // namespace sluice::detail
