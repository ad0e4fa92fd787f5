#include <cstdio>
#include <sluice/version.hpp>

int main() { std::printf("sluice %s links with all its components\n", sluice::version()); }
