#include "sluice/mpi/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>

#include "mpi/group.hpp"

namespace sluice::mpi {
namespace {

using detail::group;

/// How often the ranks tell each other how they are doing.
constexpr std::chrono::milliseconds roll_call_period(100);

int gpu_for(int rank_on_node) {
  const auto gpus = static_cast<int>(rank_on_node == 0 ? 0 : list_gpus().gpus.size());
  return gpus == 0 ? 0 : rank_on_node % gpus;
}

std::uint64_t length_of(const any_pipeline& what, std::span<const any_input> inputs) {
  const std::vector<port> ports = what.inputs();
  if (inputs.size() != ports.size() || ports.empty()) {
    throw usage_error(fmt::format("the pipeline has {} inputs but was given {}", ports.size(), inputs.size()));
  }
  for (std::size_t index = 0; index < ports.size(); ++index) {
    const source* const from = inputs[index].endpoint;
    if (from == nullptr || (from->random_access() && from->size())) continue;
    throw usage_error(fmt::format("input '{}' can only be read in order, so ranks cannot share it", ports[index].name));
  }
  return *what.input_items(inputs);
}

void require_one_length(const std::vector<std::uint64_t>& lengths) {
  const auto other = std::ranges::find_if(lengths, [&](std::uint64_t items) { return items != lengths[0]; });
  if (other == lengths.end()) return;
  throw error(fmt::format("rank {} sees {} input items and rank 0 sees {}; all must read the same input",
                          other - lengths.begin(), *other, lengths[0]));
}

/// Runs this rank's range on another thread, while this one keeps in touch with the other ranks.
partial run_share(const group& all, const any_pipeline& what, extent range, std::span<const any_input> inputs,
                  std::span<const any_output> outputs, const schedule& how) {
  std::stop_source halt;
  const std::stop_callback forward(how.stop, [&] { halt.request_stop(); });
  std::atomic<std::uint64_t> own_items = 0;
  schedule own = how;
  own.stop = halt.get_token();
  own.progress = [&](std::uint64_t position) { own_items = position - std::min(position, range.position); };

  partial made;
  std::exception_ptr failure;
  std::future<partial> running;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
  };
  attempt(
      [&] { running = std::async(std::launch::async, [&] { return what.run_range(range, inputs, outputs, own); }); });
  for (bool any_running = true; any_running;) {
    if (running.valid() && running.wait_for(roll_call_period) == std::future_status::ready) {
      attempt([&] { made = running.get(); });
    }
    std::array<std::uint64_t, 3> sums = {running.valid() ? 1U : 0U, failure ? 1U : 0U, own_items};
    all.add_up(sums);
    const auto [ranks_running, ranks_failed, items] = sums;
    any_running = ranks_running != 0;
    if (ranks_failed != 0) halt.request_stop();
    if (how.progress && ranks_failed == 0) attempt([&] { how.progress(items); });
  }
  all.agree(failure);
  return made;
}

void add_up_totals(const group& all, report& own) {
  std::array totals = {own.items, own.input_bytes, own.chunks, own.stored_bytes};
  all.add_up(totals);
  own.items = totals[0];
  own.input_bytes = totals[1];
  own.chunks = totals[2];
  own.stored_bytes = totals[3];
  all.add_up(own.outputs);
}

/// Only the rank that has the stream's end knows what was dropped there.
void share_notices(const group& all, std::vector<std::string>& own) {
  const std::vector<std::uint64_t> counts = all.collect(own.size());
  std::vector<std::string> merged;
  for (int rank = 0; rank < all.size(); ++rank) {
    for (std::size_t index = 0; index < counts[rank]; ++index) {
      std::string line = rank == all.rank() ? own[index] : "";
      all.broadcast(line, rank);
      if (std::ranges::count(merged, line) == 0) merged.push_back(std::move(line));
    }
  }
  own = std::move(merged);
}

}  // namespace

void together(MPI_Comm ranks, const std::function<void()>& step) { group(ranks).together(step); }

device gpu_of_rank(MPI_Comm ranks) {
  const group all(ranks);
  const int place = all.rank_on_node();
  device own;
  all.together([&] { own = device::cuda(gpu_for(place)); });
  return own;
}

report run(MPI_Comm ranks, const any_pipeline& what, std::span<const any_input> inputs,
           std::span<const any_output> outputs, const schedule& how) {
  const group all(ranks);
  const int place = all.rank_on_node();
  schedule own = how;
  std::uint64_t items = 0;
  extent range;
  all.together([&] {
    items = length_of(what, inputs);
    range = what.split(items, all.size())[all.rank()];
    const int gpu = how.device.kind() == device_kind::automatic ? gpu_for(place) : 0;
    if (gpu != 0) own.device = device::automatic(gpu);
  });
  require_one_length(all.collect(items));

  const auto start = std::chrono::steady_clock::now();
  partial share = run_share(all, what, range, inputs, outputs, own);
  report done = std::move(share.report);
  const std::vector<std::vector<std::byte>> partials = all.gather(std::move(share.bytes));
  all.together([&] {
    const std::vector<port> ports = what.outputs();
    if (std::ranges::all_of(ports, [](const port& each) { return each.yield == yield::fixed; })) return;
    own.progress = nullptr;
    const report merged = all.leads() ? what.merge(partials, outputs, own) : report{};
    for (std::size_t index = 0; index < ports.size(); ++index) {
      if (ports[index].yield != yield::fixed) done.outputs[index] = all.leads() ? merged.outputs[index] : 0;
    }
  });
  add_up_totals(all, done);
  share_notices(all, done.notices);
  share_notices(all, done.warnings);
  done.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return done;
}

}  // namespace sluice::mpi
