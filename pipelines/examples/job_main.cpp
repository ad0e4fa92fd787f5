// A job's source is shared with the benchmark, so its example lies in its namespace, which the build names as JOB.
#include "example.hpp"

namespace JOB {
void run_example(const sluice::device& device);
}

void run_example(const sluice::device& device) { JOB::run_example(device); }
