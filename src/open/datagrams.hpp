#pragma once

#include <functional>

#include "sluice/open/open.hpp"

namespace sluice::detail {

/// Reads what `open` gives as samples. That gets `listening` with all that follows from their format.
std::unique_ptr<io::reader> open_datagrams(
    const std::string& name, const io::read_options& reading, net::source_options listening,
    const std::function<std::unique_ptr<net::socket_source>(const net::source_options&)>& open);

/// The bytes of several captures, as those of one.
std::unique_ptr<source> join_captures(const std::vector<std::string>& names, const std::stop_token& stop);

}  // namespace sluice::detail
