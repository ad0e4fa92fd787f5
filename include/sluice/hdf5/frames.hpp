#pragma once

// Chunks of HDF5's filter 32008 that lie in no HDF5 file, as a detector streams them.

#include "sluice/stores/frames.hpp"

namespace sluice::hdf5 {

using stores::frame_feed;
using stores::frame_format;
using stores::frame_store;
using stores::open_frames;

}  // namespace sluice::hdf5
