#include "cli/console.hpp"
#include "cli/program.hpp"

int main(int argc, char** argv) {
  sluice::cli::reserve_standard_descriptors();
  const sluice::cli::signals received;
  sluice::cli::team alone;
  return sluice::cli::run_program({argv + 1, argv + argc}, alone, received);
}
