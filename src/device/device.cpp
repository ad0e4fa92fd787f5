#include "sluice/device/device.hpp"

#include <algorithm>
#include <charconv>

#include "device/backend.hpp"
#include "sluice/device/simulator.hpp"

namespace sluice {

device device::cpu() { return device(detail::target{device_kind::cpu}); }

device device::cuda(int index) { return device(detail::target{device_kind::cuda, index}); }

device device::simulated() { return simulator(); }

device device::several(const std::vector<device>& members) {
  if (members.empty()) throw usage_error("device::several needs at least one device");
  device all;
  for (const device& member : members) {
    const device_kind kind = member.kind();
    if (kind != members.front().kind() || (kind != device_kind::cuda && kind != device_kind::simulated)) {
      throw usage_error("'" + member.name() + "' cannot share a run: name only GPUs, or only simulated devices");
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
    return usage_error("unknown device '" + std::string(text) +
                       "': use auto, cpu, simulated, cuda, cuda:1 or cuda:0,1");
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

std::shared_ptr<backend> open(const target& which) {
  switch (which.kind) {
    case device_kind::automatic: return why_no_gpu().empty() ? open_cuda(0) : open_cpu();
    case device_kind::cpu: return open_cpu();
    case device_kind::simulated: return which.simulation;
    case device_kind::cuda: break;
  }
  return open_cuda(which.index);
}

}  // namespace detail
}  // namespace sluice
