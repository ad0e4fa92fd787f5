// `sluice run` across the ranks of an MPI job.
#include "cli/console.hpp"
#include "cli/program.hpp"
#include "sluice/mpi/run.hpp"
#include "sluice/mpi/writer.hpp"

namespace {

using namespace sluice;

class world final : public cli::team {
 public:
  explicit world(std::stop_token stop) : stop_(std::move(stop)) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  [[nodiscard]] bool splits() const override { return true; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] bool leads() const override { return rank_ == 0; }

  void together(const std::function<void()>& step) override { mpi::together(MPI_COMM_WORLD, step); }
  device own_gpu() override { return mpi::gpu_of_rank(MPI_COMM_WORLD); }
  std::unique_ptr<io::writer> share(const opener& open) override {
    return mpi::share_writer(MPI_COMM_WORLD, open, stop_);
  }
  report run(const any_pipeline& what, std::span<const any_input> inputs, std::span<const any_output> outputs,
             const schedule& how) override {
    return mpi::run(MPI_COMM_WORLD, what, inputs, outputs, how);
  }

 private:
  std::stop_token stop_;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  cli::reserve_standard_descriptors();
  const cli::signals received;
  int provided = MPI_THREAD_SINGLE;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int status = 1;
  if (provided < MPI_THREAD_FUNNELED) {
    cli::say("error: this MPI library allows no threads; use one that gives MPI_THREAD_FUNNELED");
  } else {
    world everyone(received.first());
    status = cli::run_program({argv + 1, argv + argc}, everyone, received);
  }
  MPI_Finalize();
  return status;
}
