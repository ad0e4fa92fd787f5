#pragma once

#include "sluice/device/call.hpp"
#include "sluice/device/vectors.hpp"
#include "sluice/kernels/portable.hpp"
