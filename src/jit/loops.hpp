#pragma once

#include <cstddef>
#include <string_view>

namespace sluice::jit {

/// Loops take whole groups of this many values, so that they need no code for a remainder.
inline constexpr std::size_t group_values = 64;

/// One operation on arrays. The result may lie exactly where an argument of its size does.
using loop = void (*)(void* result, const void* const* arguments, std::size_t groups);

/// The loop, for this CPU, of a function in sluice/kernels/operations.hpp or of the C library, for arguments of `type`,
/// such as `f32`. Throws `usage_error` if there is none.
loop find_loop(std::string_view operation, std::string_view type);

/// The same from the C library's vector functions, or null if it or the CPU has none for this.
loop find_vector_math(std::string_view operation, std::string_view type);

}  // namespace sluice::jit
