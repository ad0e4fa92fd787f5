#pragma once

// Pipelines, maps, windows, filters and users' own stages. What is slow to compile has a header of its own:
// sluice/flow/gather.hpp, stencil.hpp, reshape.hpp, unpack.hpp and untyped.hpp;
// sluice/flow/reduce.hpp, records.hpp, histogram.hpp and check.hpp.

#include "sluice/detail/forgotten_tables.hpp"
#include "sluice/device/simulator.hpp"
#include "sluice/flow/absent.hpp"
#include "sluice/flow/arithmetic.hpp"
#include "sluice/flow/fir.hpp"
#include "sluice/flow/iir.hpp"
#include "sluice/flow/per_message.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/version.hpp"
