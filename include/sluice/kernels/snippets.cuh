#pragma once

#include "sluice/kernels/search.cuh"
#include "sluice/kernels/snippets.hpp"
