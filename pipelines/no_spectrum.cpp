#include "ready.hpp"

namespace sluice::ready {

job spectrum(const io::stream_format&, const spectrum_options&) {
  throw error("spectrum needs sluice::fft, which this build lacks; install FFTW (libfftw3-dev) and build again");
}

}  // namespace sluice::ready
