#pragma once

#include "sluice/flow/portable.hpp"
#include "sluice/kernels/complex.hpp"
