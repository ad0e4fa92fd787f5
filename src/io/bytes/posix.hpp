#pragma once

#include "io/bytes/input.hpp"

namespace sluice::io::detail {

/// The bytes of a file, FIFO or device, or of standard input for `-`. Regular files have random access.
/// Does not wait for a FIFO's writer.
input_ptr open_bytes(origin& from, const std::string& path);

/// Copies the rest of `bytes` to a nameless file under TMPDIR, unless they have random access already.
input_ptr with_random_access(const input_ptr& bytes);

}  // namespace sluice::io::detail
