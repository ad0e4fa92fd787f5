#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "io/bytes/input.hpp"

namespace sluice::io::detail {

void append_utf8(std::string& text, char32_t code_point);

/// True if these first bytes of a file have a byte-order mark or are free of control characters.
bool looks_like_text(std::string_view start);

/// Drops a byte-order mark and turns UTF-16 into UTF-8. Other bytes pass as they are.
std::unique_ptr<input> as_utf8(std::unique_ptr<input> text);

}  // namespace sluice::io::detail
