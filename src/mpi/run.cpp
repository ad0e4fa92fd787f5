#include "sluice/mpi/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>

#include "mpi/group.hpp"
#include "sluice/detail/ranges.hpp"

namespace sluice::mpi {
namespace {

using detail::group;
using sluice::detail::decode_report;
using sluice::detail::encode_report;
using sluice::detail::gpu_of_place;

/// How often the ranks tell each other how they are doing.
constexpr std::chrono::milliseconds roll_call_period(100);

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

/// Rank 0 joins the shares, and tells the others.
report join_shares(const group& all, const any_pipeline& what, partial own, std::span<const any_output> outputs,
                   const schedule& how) {
  own.report.timeline.clear();
  const std::vector<std::vector<std::byte>> reports = all.gather(encode_report(std::move(own.report)));
  std::vector<std::vector<std::byte>> results = all.gather(std::move(own.bytes));
  std::string joined;
  all.together([&] {
    if (!all.leads()) return;
    std::vector<partial> shares(reports.size());
    for (std::size_t rank = 0; rank < shares.size(); ++rank)
      shares[rank] = {decode_report(reports[rank]), std::move(results[rank])};
    const auto bytes = encode_report(sluice::detail::join_ranges(what, std::move(shares), outputs, how, 0));
    joined.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  all.broadcast(joined, 0);
  return decode_report(std::as_bytes(std::span(joined)));
}

}  // namespace

void together(MPI_Comm ranks, const std::function<void()>& step) { group(ranks).together(step); }

device gpu_of_rank(MPI_Comm ranks) {
  const group all(ranks);
  const int place = all.rank_on_node();
  device own;
  all.together([&] { own = device::cuda(gpu_of_place(place)); });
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
    items = sluice::detail::items_to_split(what, inputs, outputs);
    range = what.split(items, all.size())[all.rank()];
    const int gpu = how.device.kind() == device_kind::automatic ? gpu_of_place(place) : 0;
    if (gpu != 0) own.device = device::automatic(gpu);
  });
  require_one_length(all.collect(items));

  const auto start = std::chrono::steady_clock::now();
  partial share = run_share(all, what, range, inputs, outputs, own);
  report done = share.report;
  own.progress = nullptr;
  report joined = join_shares(all, what, std::move(share), outputs, own);
  for (const auto count : {&report::items, &report::input_bytes, &report::stored_bytes, &report::chunks})
    done.*count = joined.*count;
  done.outputs = std::move(joined.outputs);
  done.notices = std::move(joined.notices);
  done.warnings = std::move(joined.warnings);
  done.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return done;
}

}  // namespace sluice::mpi
