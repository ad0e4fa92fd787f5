// sluice::mpi. other_commands_test.py starts it on two ranks, in a folder of its own.
#include <array>
#include <sluice/io/reader.hpp>
#include <sluice/mpi/run.hpp>
#include <sluice/mpi/writer.hpp>

#include "common.hpp"
#include "endpoints.hpp"
#include "ready.hpp"

namespace released {
namespace {

TEST_CASE("ranks share a run and its output") {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  CHECK(mpi::gpu_of_rank(MPI_COMM_WORLD).kind() == device_kind::cuda);

  const floats a = made_up(1000);
  const std::array from{any_input(a)};
  const io::stream_format format{.shape = counts{1000}};
  const any_pipeline smoothing = ready::fir(format, {.taps = {1, 1, 1}}).pipeline;
  const auto write = [&](const std::unique_ptr<io::writer>& to, const std::string& name) {
    CHECK(mpi::run(MPI_COMM_WORLD, smoothing, from, std::array{any_output(*to)}, {accelerator(), 64}).items == 1000);
    to->commit();
    mpi::together(MPI_COMM_WORLD, [&] { CHECK(within(1e-4, sums_of_three(a), io::read_numbers(name).values)); });
  };
  write(mpi::open_writer(MPI_COMM_WORLD, "sums.npy", format), "sums.npy");
  write(mpi::share_writer(MPI_COMM_WORLD, [&] { return io::open_writer("sums.csv", format); }), "sums.csv");

  std::vector<ready::channel_stats> stats;
  mpi::run(MPI_COMM_WORLD, ready::stats(format).pipeline, from, std::array{any_output(stats)});
  if (rank == 0) CHECK((stats.size() == 1 && stats[0].mean == doctest::Approx(running_sums(a).back() / 1000)));

  const auto refuse_on_one = [&] {
    if (rank == 1) throw usage_error("mine");
  };
  CHECK_THROWS_AS(mpi::together(MPI_COMM_WORLD, refuse_on_one), usage_error);
  CHECK_THROWS_AS(mpi::open_writer(MPI_COMM_WORLD, "no/such/folder.npy", format, std::stop_token()), sluice::error);
  MPI_Finalize();
}

}  // namespace
}  // namespace released
