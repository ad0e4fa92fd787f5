// The manual's example, which is compiled but not run.
#include <array>
#include <sluice/io/reader.hpp>
#include <sluice/mpi/run.hpp>
#include <sluice/mpi/writer.hpp>

void from_scaling(MPI_Comm ranks, const sluice::any_pipeline& pipeline) {
  std::unique_ptr<sluice::io::reader> in;
  sluice::mpi::together(ranks, [&] { in = sluice::io::open_reader("in.npy"); });
  const auto out = sluice::mpi::open_writer(ranks, "out.npy", in->format());
  sluice::mpi::run(ranks, pipeline, std::array{sluice::any_input(*in)}, std::array{sluice::any_output(*out)});
  out->commit();
}
