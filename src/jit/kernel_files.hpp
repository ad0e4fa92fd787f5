#pragma once

// Compiled kernels, kept in the user's cache folder. Whatever goes wrong there only costs a compilation.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace sluice::jit {

/// `key` is all that decides the code.
std::optional<std::vector<std::byte>> read_kernel(const std::string& key);
void keep_kernel(const std::string& key, std::span<const std::byte> code);

}  // namespace sluice::jit
