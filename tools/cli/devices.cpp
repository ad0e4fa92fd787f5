#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "sluice/io/printable.hpp"
#include "support/text.hpp"

namespace sluice::cli {
namespace {

/// Less than eight lanes of PCIe 3 carry, in bytes a second.
constexpr double slow_link = 6e9;

std::string row(std::string name, const std::string& text) {
  name.resize(11, ' ');
  return name + io::printable(text) + "\n";
}

std::string describe_link(const device& gpu) {
  try {
    const link_speed link = measure_link(gpu);
    std::string text = row("", "link: " + with_si_prefix(link.up, "B/s", si_style::sentence) + " up, " +
                                   with_si_prefix(link.down, "B/s", si_style::sentence) + " down");
    if (link.up < slow_link) {
      text += row("", "that is slow: see whether the GPU is busy, and how many lanes nvidia-smi -q shows");
    }
    return text;
  } catch (const error& failure) {
    return row("", std::string("its link could not be measured: ") + failure.what());
  }
}

std::string describe(const gpu_info& gpu) {
  const device which = device::cuda(gpu.index);
  std::string text =
      row(which.name(), gpu.model + ", compute capability " + std::to_string(gpu.compute_capability / 10) + "." +
                            std::to_string(gpu.compute_capability % 10) + ", " +
                            with_si_prefix(static_cast<double>(gpu.memory_bytes), "B", si_style::sentence) + ", " +
                            counted(gpu.copy_engines, "copy engine", digit_style::grouped));
  if (!gpu.problem.empty()) return text + row("", "cannot be used: " + gpu.problem);
  if (gpu.copy_engines < 2) text += row("", "uploads cannot overlap downloads; --mode mapped needs no copy engine");
  return text + describe_link(which);
}

}  // namespace

void list_devices() {
  const gpu_list found = list_gpus();
  std::string text = found.gpus.empty() ? row("cuda", "no GPU: " + found.problem) : "";
  std::vector<device> usable;
  for (const gpu_info& gpu : found.gpus) {
    text += describe(gpu);
    if (gpu.problem.empty()) usable.push_back(device::cuda(gpu.index));
  }
  if (usable.size() > 1) text += row("", "--device " + device::several(usable).name() + " shares a run between them");
  text += row("cpu", counted(usable_cores(), "core", digit_style::grouped));
  text += row("simulated", "a GPU in software, which checks schedules and is not fast");
  print(text + row("auto", !usable.empty() && usable.front() == device::cuda() ? "takes cuda:0" : "takes cpu"));
}

}  // namespace sluice::cli
