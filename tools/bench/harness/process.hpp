#pragma once

#include <functional>
#include <string>
#include <vector>

namespace bench {

/// The path of the running program.
std::string own_path();

/// Runs a program to its end, without a shell, and hands over each line of its output as it comes.
/// Throws if it cannot start or its status is not zero.
void run_program(std::vector<std::string> words, const std::function<void(const std::string&)>& on_line);

}  // namespace bench
