// The code in docs/hdf5.md, which needs files, and so is compiled but not run.
#include <algorithm>
#include <iostream>
#include <sluice/hdf5/frames.hpp>
#include <sluice/hdf5/reader.hpp>
#include <sluice/hdf5/writer.hpp>
#include <sluice/sluice.hpp>
#include <sluice/stores/frames.hpp>

void from_a_file(const sluice::pipeline<sluice::in<std::uint16_t>, sluice::out<float>>& analysis) {
  const auto file = sluice::hdf5::open_reader("master.h5:/entry/data");  // an io::reader
  std::vector<float> result;
  const sluice::report done = analysis.run({*file}, {result});  // any pipeline whose input has its type
  std::cout << done.input_bytes << " bytes were stored in " << done.stored_bytes << '\n';

  const auto out = sluice::hdf5::open_writer("out.h5:/result", {.type = sluice::io::sample_type::f32},
                                             {.compress = sluice::io::compression::lz4});
  analysis.run({*file}, {*out});
  out->commit();
}

class frames_in_memory final : public sluice::stores::frame_store {
 public:
  std::uint64_t count() const override { return frames.size(); }
  place find(std::uint64_t frame) override { return {.bytes = frames[frame].size()}; }
  void read(std::uint64_t frame, const place&, std::size_t skip, std::span<std::byte> into) override {
    std::copy_n(frames[frame].data() + skip, into.size(), into.data());
  }

  std::vector<std::vector<std::byte>> frames;
};

std::unique_ptr<sluice::source> decoded(frames_in_memory& stored) {
  return sluice::stores::open_frames(stored, {.type = {sluice::io::sample_type::u16}, .values = 2048 * 2048});
}

static_assert(requires(frames_in_memory stored, sluice::hdf5::frame_feed& arriving, sluice::hdf5::frame_format format) {
  sluice::hdf5::open_frames(static_cast<sluice::hdf5::frame_store&>(stored), format);
  sluice::hdf5::open_frames(arriving, format);
});
