#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "sluice/flow/keyed.hpp"
#include "sluice/flow/pipeline.hpp"

namespace log_job {

/// The hash of a field's value, the number of lines that have it, and the offset at which it first stands.
using field_value = sluice::keyed<std::uint64_t>;
using pipeline = sluice::pipeline<sluice::in<char>, sluice::out<std::uint64_t, field_value>>;

struct results {
  std::vector<std::uint64_t> offsets;
  std::vector<field_value> values;
};

/// Gives the offset of each line that holds `word`, and the values of field `field`, counted from 0.
pipeline define(std::string_view word, std::size_t field);
void by_plain_loop(std::span<const char> text, std::string_view word, std::size_t field, results& found);
bool agree(const results& found, const results& expected);

/// Fills `text` with a cluster's log, whose third field names a component.
void make_up(std::span<char> text);

}  // namespace log_job
