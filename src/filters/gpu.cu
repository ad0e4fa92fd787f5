#include "filters/devices.hpp"
#ifdef __CUDACC__
#include "filters/gpu_kernels.cuh"
#endif

namespace sluice::detail {

#ifdef __CUDACC__
namespace {

template <class T, class Tap>
entry entry_for(const polyphase& filter) {
  const bool tiled = gpu_filter_tuning::prefers_tiles(filter);
  return [filter, launch = tiled ? launch_tiled<T, Tap> : launch_strided<T, Tap>](const call& arguments) {
    launch(filter,
           {static_cast<const T*>(arguments.buffers[0]), static_cast<const Tap*>(arguments.buffers[1]),
            static_cast<filtered_t<T, Tap>*>(arguments.buffers.back()), arguments.in, arguments.out, arguments.flag},
           arguments.stream);
  };
}

/// To real taps, a complex value is two columns.
template <class Real>
entry entry_for(const filter_definition& defined) {
  const std::size_t parts = defined.complex_values && !defined.complex_taps ? 2 : 1;
  const polyphase filter(defined.tap_count(), defined.up, defined.down, defined.output.dims.count() * parts);
  if (!defined.complex_taps) return entry_for<Real, Real>(filter);
  return defined.complex_values ? entry_for<complex<Real>, complex<Real>>(filter)
                                : entry_for<Real, complex<Real>>(filter);
}

}  // namespace

void add_gpu_filter(stage& to, const filter_definition& filter) {
  if (filter.real_bytes > sizeof(double)) return;
  to.cuda = filter.real_bytes == sizeof(float) ? entry_for<float>(filter) : entry_for<double>(filter);
  to.launches.raises_flag = true;
}
#else
void add_gpu_filter(stage&, const filter_definition&) {}
#endif

}  // namespace sluice::detail
