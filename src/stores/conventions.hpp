#pragma once

// What an array's attributes say of its values and its axes, by the conventions of CF, NWB and MATLAB.

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sluice/io/reader.hpp"

namespace sluice::stores::detail {

struct attribute {
  element_type type = element_type::f64;  ///< Of the numbers, as they are stored.
  std::vector<double> numbers;
  std::vector<std::string> texts;
};

/// Gives nothing for a name that the array lacks. It answers `_ARRAY_DIMENSIONS` with the names of the axes in their
/// stored order, however its format keeps them, and `channel_conversion` with NWB's array of that name.
using attributes = std::function<std::optional<attribute>(const std::string& name)>;

/// Those that decide what a stored number stands for.
inline constexpr std::array value_attributes{"scale_factor", "add_offset", "_Unsigned",   "_FillValue", "missing_value",
                                             "valid_min",    "valid_max",  "valid_range", "conversion", "offset"};

/// The reader of what an array's numbers stand for, unless the options ask for those that are `stored`. It has random
/// access, as `stored` must. The options that all formats share are applied to it. `of` is not kept.
std::unique_ptr<io::reader> with_conventions(std::unique_ptr<io::reader> stored, const attributes& of,
                                             const io::read_options& options);

}  // namespace sluice::stores::detail
