#include "runtime/checkpoint.hpp"

#include <fmt/core.h>

#include <boost/crc.hpp>

namespace sluice::detail {
namespace {

/// Stored checkpoints hold it, so what goes into it can never change within a format version.
class fingerprint {
 public:
  explicit fingerprint(const graph& source) {
    for (const edge& each : source.edges) add(each.description);
    for (const vertex& at : source.vertices) add(at);
    for (const auto& each : source.constants) {
      add({each->bytes.size(), each->changeable ? 1U : 0U});
      if (!each->changeable) sum_.process_bytes(each->bytes.data(), each->bytes.size());
    }
    for (const int output : source.outputs) add({static_cast<std::uint64_t>(output)});
  }

  [[nodiscard]] std::uint64_t value() const { return sum_.checksum(); }

 private:
  void add(std::initializer_list<std::uint64_t> numbers) {
    sum_.process_bytes(numbers.begin(), numbers.size() * sizeof(std::uint64_t));
  }
  void add(const std::string& text) {
    add({text.size()});
    sum_.process_bytes(text.data(), text.size());
  }
  void add(const port& signal) {
    add(std::string(to_string(signal.type)));
    add({signal.value_bytes, signal.shape.channels, signal.shape.length});
  }
  void add(const vertex& at) {
    const stage& code = *at.what;
    add(code.name);
    add(code.formula);
    add({code.rate.out, code.rate.in, code.rate.lead, code.history, code.ahead, code.state.size()});
    for (const vertex::use& use : at.operands) {
      add({static_cast<std::uint64_t>(use.edge), static_cast<std::uint64_t>(use.constant)});
    }
  }

  boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true> sum_;  // CRC-64/XZ
};

std::vector<const stage*> stages_with_host_state(const graph& source) {
  std::vector<const stage*> found;
  for (const vertex& at : source.vertices) {
    if (at.what->on_host.save) found.push_back(at.what.get());
  }
  return found;
}

/// The sizes of what a lane carries, in the order of every plan's list.
std::vector<std::size_t> carried_sizes(const graph& source) {
  std::vector<std::size_t> sizes;
  sizes.reserve(source.edges.size() + source.vertices.size());
  for (const edge& each : source.edges) sizes.push_back(each.history * each.description.item_bytes());
  for (const vertex& at : source.vertices) sizes.push_back(at.what->state.size());
  std::erase(sizes, 0U);
  return sizes;
}

bool fits(const graph& source, const lane_snapshot& saved) {
  std::vector<std::size_t> parameter_sizes;
  for (const auto& each : source.constants) {
    if (each->changeable) parameter_sizes.push_back(each->bytes.size());
  }
  const auto have_sizes = [](const std::vector<lane_snapshot::bytes>& list, const std::vector<std::size_t>& sizes) {
    return std::ranges::equal(list, sizes, {}, [](const lane_snapshot::bytes& each) { return each.size(); });
  };
  return saved.fingerprint == fingerprint(source).value() && saved.outputs.size() == source.outputs.size() &&
         (saved.carried.empty() || have_sizes(saved.carried, carried_sizes(source))) &&
         have_sizes(saved.parameters, parameter_sizes) &&
         saved.host_states.size() == stages_with_host_state(source).size();
}

std::string title_of(const stage& code) { return fmt::format("stage '{}'", code.name); }

}  // namespace

void require_checkpoints(const graph& source, const device_set& devices) {
  if (devices.members.size() > 1) throw usage_error("a run on several devices has no checkpoints; use one device");
  for (const vertex& at : source.vertices) {
    if (at.what->runs_on != processor::host_serial || at.what->on_host.save) continue;
    throw usage_error(title_of(*at.what) +
                      " runs on the host and may remember what it has seen; for checkpoints, give its function save and"
                      " restore members");
  }
}

lane_snapshot snapshot_for(const graph& source, const device_set& devices, std::span<const std::byte> bytes) {
  require_checkpoints(source, devices);
  lane_snapshot saved = decode(bytes);
  if (fits(source, saved)) return saved;
  throw usage_error("the checkpoint belongs to another definition: the stages, their types, sizes or tables differ");
}

std::vector<std::byte> save_lane(run_context& run, const lane& idle) {
  lane_snapshot saved{fingerprint(run.graph()).value(), idle.position(), idle.gap(), idle.output_positions()};
  blaming([] { return "the checkpoint"; }, idle.position(),
          [&] {
            for (const carried_value& each : run.plan().carried) {
              if (idle.has_state())
                saved.carried.push_back(run.first_executor().read_carried(idle.memory(), each, idle.position()));
            }
          });
  if (idle.parameters()) saved.parameters = *idle.parameters();
  for (const stage* each : stages_with_host_state(run.graph())) {
    saved.host_states.push_back(blaming([&] { return title_of(*each); }, idle.position(), each->on_host.save));
  }
  return encode(saved);
}

void restore_lane(run_context& run, lane& fresh, const lane_snapshot& saved) {
  blaming([] { return "the checkpoint"; }, saved.position,
          [&] {
            for (std::size_t index = 0; index < saved.carried.size(); ++index) {
              run.first_executor().write_carried(fresh.memory(), run.plan().carried[index], saved.position,
                                                 saved.carried[index]);
            }
          });
  if (fresh.parameters() && *fresh.parameters() != saved.parameters) {
    fresh.set_parameters(std::make_shared<parameter_values>(saved.parameters));
  }
  auto state = saved.host_states.begin();
  for (const stage* each : stages_with_host_state(run.graph())) {
    blaming([&] { return title_of(*each); }, saved.position, [&] { each->on_host.restore(*state++); });
  }
  fresh.resume_at(saved.position, saved.gap, saved.outputs, !saved.carried.empty());
}

}  // namespace sluice::detail
