#pragma once

#include "sluice/flow/complex.hpp"
#include "sluice/kernels/reducers.hpp"
