#include "harness/process.hpp"

#include <fmt/core.h>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <system_error>

#include "harness/files.hpp"

namespace bench {
namespace {

pid_t spawn(std::vector<std::string>& words, const descriptor& output) {
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
  posix_spawn_file_actions_t redirection;
  posix_spawn_file_actions_init(&redirection);
  posix_spawn_file_actions_adddup2(&redirection, output.get(), STDOUT_FILENO);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, words.front().c_str(), &redirection, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&redirection);
  if (failure != 0) throw std::system_error(failure, std::generic_category(), "starting " + words.front());
  return child;
}

}  // namespace

std::string own_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

void run_program(std::vector<std::string> words, const std::function<void(const std::string&)>& on_line) {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "making a pipe");
  const descriptor output(ends[0]);
  const pid_t child = spawn(words, descriptor(ends[1]));
  std::string line;
  for (char next = 0; checked(::read(output.get(), &next, 1), "reading a pipe") == 1;) {
    if (next == '\n') {
      on_line(line);
      line.clear();
    } else {
      line += next;
    }
  }
  int status = 0;
  checked(::waitpid(child, &status, 0), "waiting for a process");
  if (status != 0) throw std::runtime_error(fmt::format("{} ended with wait status {}", words.front(), status));
}

}  // namespace bench
