#include "work/decoder_work.hpp"

#ifdef __CUDACC__
#include <algorithm>

#include "baselines/cuda_handles.cuh"
#include "sluice/device/memory.hpp"
#include "sluice/runtime/stored_form.hpp"

namespace bench {
namespace {

using device_bytes = sluice::device_array<std::byte>;

constexpr std::size_t packet_frames = 8;

class resident_frames {
 public:
  resident_frames(sluice::source& stored, const detector_frames& expected) : expected_(expected) {
    sluice::stored_form& form = *stored.compressed_form();
    const std::size_t bytes = packet_frames * expected.frame_bytes();
    for (lane& each : lanes_) {
      each.out = device_bytes(bytes);
      each.scratch = device_bytes(packet_frames * form.frames().value().scratch_bytes);
    }
    std::vector<std::byte> content;
    for (std::uint64_t offset = 0; offset + bytes <= *stored.size(); offset += bytes) {
      auto packed = form.pack(offset, bytes);
      content.resize((packed->size() + 15) / 16 * 16);
      packed->read_at(0, std::span(content).first(packed->size()));
      packets_.emplace_back(std::move(packed), device_bytes(content));
    }
  }

  [[nodiscard]] std::size_t decoded_bytes() const { return packets_.size() * packet_frames * expected_.frame_bytes(); }

  void poison() {
    for (lane& each : lanes_)
      check(cudaMemsetAsync(each.out.span().data(), 0xFF, each.out.size(), each.queue), "poisoning");
    wait();
  }

  void decode() {
    for (std::size_t index = 0; index < packets_.size(); ++index) {
      lane& next = lanes_[index % lanes_.size()];
      packets_[index].first->decode(
          {.buffers = {packets_[index].second.span().data(), next.out.span().data()},
           .scratch = next.scratch.span().data(),
           .stream = next.queue,
           .fault = {fault_.span().data(), reinterpret_cast<std::uint32_t*>(fault_.span().data() + 1)}},
          true);
    }
    wait();
  }

  /// Each lane holds its last packet's frames.
  void verify() const {
    require(fault_.to_vector().front() == 0, "the decoder found damage");
    for (std::size_t index = packets_.size() - std::min(packets_.size(), lanes_.size()); index < packets_.size();
         ++index) {
      const std::vector<std::byte> got = lanes_[index % lanes_.size()].out.to_vector();
      for (std::size_t frame = 0; frame < packet_frames; ++frame) {
        const std::span<const std::byte> wanted = expected_.frame(index * packet_frames + frame);
        require(std::equal(wanted.begin(), wanted.end(), &got[frame * wanted.size()]), "a frame is wrong");
      }
    }
  }

 private:
  struct lane {
    stream queue;
    device_bytes out;
    device_bytes scratch;
  };

  void wait() const {
    for (const lane& each : lanes_) each.queue.wait();
  }

  const detector_frames& expected_;
  std::array<lane, 4> lanes_;
  std::vector<std::pair<std::unique_ptr<const sluice::packet>, device_bytes>> packets_;
  sluice::device_array<unsigned long long> fault_{std::vector<unsigned long long>(2)};
};

}  // namespace

contender decoder_alone(std::string name, sluice::source& stored, const detector_frames& expected) {
  const auto work = std::make_shared<resident_frames>(stored, expected);
  return rate(std::move(name), work->decoded_bytes(), [work] { work->decode(); },
              {[work] { work->poison(); }, [work] { work->verify(); }});
}

}  // namespace bench
#else
bench::contender bench::decoder_alone(std::string, sluice::source&, const detector_frames&) {
  throw std::logic_error("this build has no CUDA");
}
#endif
