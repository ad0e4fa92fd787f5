#pragma once

#include <functional>
#include <span>

#include "sluice/io/stream_format.hpp"

namespace sluice::cli {

/// Gives `take` the numbers that these samples stand for, some thousands at a time, with I before Q.
void for_each_block(const io::stream_format& format, std::span<const std::byte> bytes,
                    const std::function<void(std::span<const double>)>& take);

}  // namespace sluice::cli
