// Runs on three ranks, started by ranks_test.py.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "ready.hpp"
#include "sluice/mpi/run.hpp"

namespace {

using namespace sluice;

int rank() {
  int own = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &own);
  return own;
}

schedule on_cpu() { return {.device = device::cpu(), .chunk = 100}; }

/// Zeros, so many that a rank which is not stopped never ends.
struct endless final : source {
  [[nodiscard]] std::optional<std::uint64_t> size() const override { return std::uint64_t{1} << 60U; }
  [[nodiscard]] bool random_access() const override { return seekable; }
  std::optional<std::size_t> read(std::span<std::byte>, time_point, const std::stop_token&) override { return {}; }
  void read_at(std::uint64_t, std::span<std::byte> into) override {
    if (broken) throw std::runtime_error("the disk is gone");
    std::ranges::fill(into, std::byte{0});
  }

  bool seekable = true;
  bool broken = false;
};

std::vector<ready::channel_stats> stats_of(MPI_Comm ranks, any_input input, const schedule& how = on_cpu()) {
  std::vector<ready::channel_stats> result;
  mpi::run(ranks, ready::stats({}).pipeline, std::array{input}, std::array{any_output(result)}, how);
  return result;
}

}  // namespace

TEST_CASE("two communicators run apart, and only their first ranks get the summary") {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank() == 0 ? 0 : 1, rank(), &part);
  std::vector<float> values(rank() == 0 ? 11 : 1001);
  std::iota(values.begin(), values.end(), 0.0F);
  const std::vector<ready::channel_stats> result = stats_of(part, values);
  MPI_Comm_free(&part);
  REQUIRE(result.size() == (rank() == 2 ? 0 : 1));
  if (rank() != 2) CHECK(result[0].mean == doctest::Approx(rank() == 0 ? 5 : 500));
}

TEST_CASE("each rank writes its own range, and hears of the whole job") {
  const std::vector<float> ones(900, 1);
  std::vector<float> copy(900);
  std::uint64_t progress = 0;
  schedule how = on_cpu();
  how.progress = [&](std::uint64_t items) { progress = items; };
  const report done = mpi::run(MPI_COMM_WORLD, ready::convert({}).pipeline, std::array{any_input(ones)},
                               std::array{any_output(std::span(copy))}, how);
  CHECK(std::ranges::count(copy, 1) == 300);
  CHECK(std::ranges::find(copy, 1) - copy.begin() == 300 * rank());
  CHECK(done.items == 900);
  CHECK(done.outputs.at(0) == 900);
  CHECK(progress == 900);
}

TEST_CASE("one rank's failure stops the others with its message") {
  endless zeros;
  zeros.broken = rank() == 2;
  std::string message;
  try {
    stats_of(MPI_COMM_WORLD, zeros);
  } catch (const error& failure) {
    message = failure.what();
  }
  CHECK(message.starts_with("rank 2: source"));
  CHECK(message.find("the disk is gone") != std::string::npos);
}

TEST_CASE("one rank's stop request cancels all") {
  endless zeros;
  std::stop_source stop;
  schedule how = on_cpu();
  how.stop = stop.get_token();
  if (rank() == 1) how.progress = [&](std::uint64_t) { stop.request_stop(); };
  CHECK_THROWS_AS(stats_of(MPI_COMM_WORLD, zeros, how), cancelled);
}

TEST_CASE("inputs that ranks cannot share are refused") {
  endless pipe;
  pipe.seekable = false;
  CHECK_THROWS_AS(stats_of(MPI_COMM_WORLD, pipe), usage_error);
  CHECK_THROWS_WITH(stats_of(MPI_COMM_WORLD, std::vector<float>(rank() == 1 ? 8 : 9)),
                    "rank 1 sees 8 input items and rank 0 sees 9; all must read the same input");
}

TEST_CASE("a failure that all ranks share names none") {
  CHECK_THROWS_WITH_AS(mpi::together(MPI_COMM_WORLD, [] { throw usage_error("no"); }), "no", usage_error);
}

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const int status = doctest::Context(argc, argv).run();
  MPI_Finalize();
  return status;
}
