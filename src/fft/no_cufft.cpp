#include "fft/overlap_save.hpp"
#include "fft/transform.hpp"

namespace sluice::fft::detail {

device_code transform_on_gpu(const transform&, std::size_t) { return {}; }

sluice::detail::wire with_block_transform(const sluice::detail::wire& made, const transform&) { return made; }

device_code block_convolution_on_gpu(const filter_definition&, const block_layout&) { return {}; }

device_code overlap_save_on_gpu(const filter_definition&, const block_layout&) { return {}; }

}  // namespace sluice::fft::detail
