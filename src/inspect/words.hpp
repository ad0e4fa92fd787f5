#pragma once

// Numbers and names for people to read. None of it depends on the locale.

#include <string>
#include <vector>

#include "sluice/runtime/report.hpp"
#include "support/text.hpp"

namespace sluice::inspect::detail {

std::string percent(double share);

/// Bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(std::string_view text);

const char* name_of(part::kind what);
/// `the upload` or `stage 'C'`, printable.
std::string title_of(const part& which);

/// The parts that did anything, as indices, in the order in which data passes them.
std::vector<std::size_t> parts_in_order(const report& run);

/// Right-aligned columns, and a last one that may hold anything.
std::string table(const std::vector<std::vector<std::string>>& rows);

inline double ratio(double amount, double whole) { return whole > 0 ? amount / whole : 0; }
inline bool is_copy(const part& which) {
  return which.what == part::kind::upload || which.what == part::kind::download;
}

}  // namespace sluice::inspect::detail
