#include "mpi/group.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "sluice/error.hpp"

namespace sluice::mpi::detail {
namespace {

/// In rising order of what the user needs to hear: ranks are cancelled because another has failed.
enum outcome : std::uint64_t { done, was_cancelled, was_refused, has_failed };

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw error(fmt::format("MPI failed: {}", std::string_view(text.data(), length)));
}

bool is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

/// `MPI_Wait` spins, on a core that the pipeline may need.
void sleep_until_complete(MPI_Request& request) {
  using namespace std::chrono_literals;
  for (std::chrono::microseconds pause = 20us;; pause = std::min(pause * 2, 1000us)) {
    int complete = 0;
    check(MPI_Test(&request, &complete, MPI_STATUS_IGNORE));
    if (complete != 0) return;
    std::this_thread::sleep_for(pause);
  }
}

std::pair<outcome, std::string> outcome_of(const std::exception_ptr& failure) {
  try {
    if (failure) std::rethrow_exception(failure);
    return {done, ""};
  } catch (const cancelled&) {
    return {was_cancelled, ""};
  } catch (const usage_error& refusal) {
    return {was_refused, refusal.what()};
  } catch (const std::exception& thrown) {
    return {has_failed, thrown.what()};
  } catch (...) {
    return {has_failed, "something was thrown that is not a std::exception"};
  }
}

}  // namespace

group::group(MPI_Comm ranks) {
  if (!is_running()) throw usage_error("MPI is not running; call MPI_Init_thread first, and MPI_Finalize last");
  if (ranks == MPI_COMM_NULL) throw usage_error("the communicator is MPI_COMM_NULL");
  check(MPI_Comm_rank(ranks, &rank_));
  check(MPI_Comm_size(ranks, &size_));
  check(MPI_Comm_dup(ranks, &ranks_));
}

group::~group() {
  if (is_running()) MPI_Comm_free(&ranks_);
}

int group::rank_on_node() const {
  MPI_Comm node = MPI_COMM_NULL;
  int place = 0;
  check(MPI_Comm_split_type(ranks_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node));
  check(MPI_Comm_rank(node, &place));
  check(MPI_Comm_free(&node));
  return place;
}

void group::add_up(std::span<std::uint64_t> values) const {
  MPI_Request request = MPI_REQUEST_NULL;
  check(MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_UINT64_T, MPI_SUM, ranks_,
                       &request));
  sleep_until_complete(request);
}

std::vector<std::uint64_t> group::collect(std::uint64_t value) const {
  std::vector<std::uint64_t> values(size_);
  values[rank_] = value;
  add_up(values);
  return values;
}

void group::broadcast(std::string& text, int from) const {
  text.resize(collect(text.size())[from]);
  check(MPI_Bcast(text.data(), static_cast<int>(text.size()), MPI_CHAR, from, ranks_));
}

void group::pass(std::span<std::byte> bytes, int from) const {
  constexpr std::size_t most_bytes = std::size_t{1} << 30U;  // A count is an int.
  for (std::size_t at = 0; at < bytes.size(); at += most_bytes) {
    const auto count = static_cast<int>(std::min(most_bytes, bytes.size() - at));
    check(leads() ? MPI_Recv(bytes.data() + at, count, MPI_BYTE, from, 0, ranks_, MPI_STATUS_IGNORE)
                  : MPI_Send(bytes.data() + at, count, MPI_BYTE, 0, 0, ranks_));
  }
}

std::vector<std::vector<std::byte>> group::gather(std::vector<std::byte> own) const {
  const std::vector<std::uint64_t> sizes = collect(own.size());
  std::vector<std::vector<std::byte>> gathered;
  together([&] {
    gathered.push_back(std::move(own));
    for (int from = 1; leads() && from < size_; ++from) gathered.emplace_back(sizes[from]);
  });
  if (!leads()) pass(gathered[0], rank_);
  for (int from = 1; leads() && from < size_; ++from) pass(gathered[from], from);
  return gathered;
}

void group::agree(const std::exception_ptr& failure) const {
  auto [own, message] = outcome_of(failure);
  const std::vector<std::uint64_t> outcomes = collect(own);
  const auto worst = std::ranges::max_element(outcomes);
  if (*worst == done) return;
  if (*worst == was_cancelled) throw cancelled();
  const auto culprit = static_cast<int>(worst - outcomes.begin());
  broadcast(message, culprit);
  if (std::ranges::count(outcomes, *worst) != size_) message = fmt::format("rank {}: {}", culprit, message);
  if (*worst == was_refused) throw usage_error(message);
  throw error(message);
}

void group::together(const std::function<void()>& step) const {
  std::exception_ptr failure;
  try {
    step();
  } catch (...) {
    failure = std::current_exception();
  }
  agree(failure);
}

}  // namespace sluice::mpi::detail
