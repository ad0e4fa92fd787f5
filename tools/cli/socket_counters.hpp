#pragma once

// What a socket has counted, for people, for the JSON report and for Prometheus.

#include <map>
#include <string>
#include <vector>

#include "sluice/open/open.hpp"

namespace sluice::cli {

void describe_datagrams(const std::string& name, const net::socket_source& socket, std::vector<std::string>& lines);
std::string as_json(std::size_t input, const net::socket_source& socket);
std::string as_metrics(const std::map<std::size_t, net::counters>& of_inputs);

}  // namespace sluice::cli
