#pragma once

// What the keyed stages give, for code that only uses their results.

#include "sluice/kernels/keyed.hpp"
