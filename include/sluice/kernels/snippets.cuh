#pragma once

// All that the kernels of `snippets` need, since NVRTC is given one header.

#include "sluice/kernels/search.cuh"
#include "sluice/kernels/snippets.hpp"
