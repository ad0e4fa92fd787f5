#pragma once

// A released path, which has what any_pipeline.hpp has.

#include "sluice/runtime/any_pipeline.hpp"
