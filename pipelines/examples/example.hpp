#pragma once

// What the examples share. Each takes one optional argument, its device: auto, cpu, simulated or cuda.

#include "sluice/device/device.hpp"

/// The example itself. It throws if a result is wrong.
void run_example(const sluice::device& device);

/// Throws unless `claim` holds.
void expect(bool holds, const char* claim);
