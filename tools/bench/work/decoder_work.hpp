#pragma once

#include "harness/measure.hpp"
#include "sluice/runtime/endpoint.hpp"
#include "work/frame_files.hpp"

namespace bench {

/// Uploads all of a source's frames as they are stored. Each turn then decodes them, with the calls that a run makes,
/// on a few streams. The source and the frames must outlive it.
contender decoder_alone(std::string name, sluice::source& stored, const detector_frames& expected);

}  // namespace bench
