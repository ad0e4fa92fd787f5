#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "io/origin.hpp"
#include "sluice/runtime/endpoint.hpp"
#include "support/file_descriptor.hpp"

namespace sluice::io::detail {

/// Sleeps until `file` is ready for the poll `events`. Returns false once `deadline` passes or `stop` is requested.
bool wait_until_ready(const origin& from, const file_descriptor& file, short events, source::time_point deadline,
                      const std::stop_token& stop);

/// The bytes of a file, FIFO or device, or of standard input for `-`. Regular files have random access.
/// Does not wait for a FIFO's writer.
std::unique_ptr<source> open_bytes(const origin& from, const std::string& path);

/// Reads `bytes` to their end into a nameless file under TMPDIR, and returns that.
std::unique_ptr<source> spool(const origin& from, source& bytes, const std::stop_token& stop);

}  // namespace sluice::io::detail
