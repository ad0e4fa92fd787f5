#include "cli/program.hpp"

int main(int argc, char** argv) {
  const sluice::cli::signals received;
  sluice::cli::team alone;
  return sluice::cli::run_program({argv + 1, argv + argc}, alone, received);
}
