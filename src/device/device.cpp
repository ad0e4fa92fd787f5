#include "sluice/device/device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "device/backend.hpp"
#include "sluice/device/simulator.hpp"

namespace sluice {

device device::automatic(int index) { return device(detail::target{device_kind::automatic, index}); }

device device::cpu() { return device(detail::target{device_kind::cpu}); }

device device::cuda(int index) { return device(detail::target{device_kind::cuda, index}); }

device device::current() { return cuda(detail::current_gpu()); }

device device::with_memory(std::shared_ptr<memory_resource> on_device, std::shared_ptr<memory_resource> pinned) const {
  if (targets_.size() > 1) throw usage_error("give each member of device::several its own memory, and not the whole");
  device changed = *this;
  if (changed.targets_.empty()) changed.targets_.emplace_back();
  changed.targets_.front().device_memory = std::move(on_device);
  changed.targets_.front().pinned_memory = std::move(pinned);
  return changed;
}

device device::simulated() { return simulator(); }

device device::several(const std::vector<device>& members) {
  if (members.empty()) throw usage_error("device::several needs at least one device");
  device all;
  for (const device& member : members) {
    const device_kind kind = member.kind();
    if (kind != members.front().kind() || (kind != device_kind::cuda && kind != device_kind::simulated)) {
      throw usage_error(
          fmt::format("'{}' cannot share a run: name only GPUs, or only simulated devices", member.name()));
    }
    all.targets_.insert(all.targets_.end(), member.targets_.begin(), member.targets_.end());
  }
  return all;
}

device device::parse(std::string_view text) {
  if (text == "auto") return {};
  if (text == "cpu") return cpu();
  if (text == "simulated") return simulated();
  if (text == "cuda") return cuda();
  const auto refusal = [&] {
    return usage_error(fmt::format("unknown device '{}': use auto, cpu, simulated, cuda, cuda:1 or cuda:0,1", text));
  };
  if (!text.starts_with("cuda:")) throw refusal();
  std::vector<device> members;
  const char* const end = text.data() + text.size();
  for (const char* separator = text.data() + text.find(':'); separator != end;) {
    int index = 0;
    const auto [next, status] = std::from_chars(separator + 1, end, index);
    if (status != std::errc() || index < 0 || (next != end && *next != ',')) throw refusal();
    members.push_back(cuda(index));
    separator = next;
  }
  return several(members);
}

std::string device::name() const {
  switch (kind()) {
    case device_kind::automatic: return "auto";
    case device_kind::cpu: return "cpu";
    case device_kind::simulated: return "simulated";
    case device_kind::cuda: break;
  }
  std::string text = "cuda";
  for (const detail::target& member : targets_) text += (text == "cuda" ? ":" : ",") + std::to_string(member.index);
  return text;
}

namespace detail {

void backend::exchange(stream_id stream, const piece_exchange& piece, event_id done) {
  if (piece.up_bytes != 0) copy(stream, piece.up_to, piece.host, piece.up_bytes, direction::up);
  if (piece.down_bytes != 0) copy(stream, piece.host, piece.down_from, piece.down_bytes, direction::down);
  record(done, stream);
}

void refuse_capturing_stream() {
  throw usage_error(
      "the stream is being captured into a graph, whose replays would use sluice's buffers behind its back; call sluice"
      " outside the capture");
}

namespace {

std::shared_ptr<backend> open_backend(const target& which) {
  switch (which.kind) {
    case device_kind::automatic:
      return why_no_gpu().empty() && why_no_code_for(which.index).empty() ? open_cuda(which.index) : open_cpu();
    case device_kind::cpu: return open_cpu();
    case device_kind::simulated: return which.simulation;
    case device_kind::cuda: break;
  }
  return open_cuda(which.index);
}

}  // namespace

open_device open(const target& which) {
  std::shared_ptr<backend> opened = open_backend(which);
  if (opened->about().is_host()) return {std::move(opened)};
  return {std::move(opened), which.device_memory, which.pinned_memory};
}

}  // namespace detail
}  // namespace sluice
