#pragma once

namespace test {

/// Whether, within a minute, the kernel says several times in a row that every thread but the caller sleeps. One that
/// spins or yields never does. A slow or busy machine only delays the answer.
bool other_threads_fall_asleep();

}  // namespace test
