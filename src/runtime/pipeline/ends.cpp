#include "runtime/pipeline/ends.hpp"

#include <fmt/core.h>

#include <map>

#include "runtime/pipeline/arguments.hpp"
#include "sluice/detail/decoding.hpp"
#include "support/printable.hpp"
#include "support/stored_file.hpp"
#include "support/text.hpp"

namespace sluice::detail {
namespace {

/// One input with its source, or one output with its sink.
class end_check {
 public:
  end_check(bool is_output, const port& own, item_format given)
      : is_output_(is_output), own_(own), given_(std::move(given)) {
    if (given_.name.empty()) given_.name = is_output ? "its sink" : "its source";
  }

  /// Returns whether the values must be converted.
  [[nodiscard]] bool run() const {
    const bool is_bytes = own_.type == element_type::opaque && own_.value_bytes == 1;
    if (given_.type == element_type::opaque || is_bytes) return false;
    if (own_.type == element_type::opaque) return check_struct(), false;
    check_dims();
    return check_type();
  }

 private:
  [[noreturn]] void refuse(const std::string& own, const std::string& given, std::string_view advice) const {
    throw usage_error(printable(fmt::format("{} '{}' {}, but {} {}; {}", is_output_ ? "output" : "input", own_.name,
                                            own, given_.name, given, advice)));
  }

  /// Its members are not known, but they must be able to be the values of whole items.
  void check_struct() const {
    if (!given_.dims || (own_.item_bytes() % (given_.dims->count() * size_of(given_.type)) == 0 &&
                         own_.alignment >= size_of(component_of(given_.type)))) {
      return;
    }
    refuse("holds structs of " + counted(own_.value_bytes, "byte"),
           fmt::format("has items of {} of the shape {}", to_string(given_.type), to_string(*given_.dims)),
           "open it as bytes if they are those structs");
  }

  /// Channels in a row go with any shape of as many values. A summary may be written as several items.
  void check_dims() const {
    if (!given_.dims || *given_.dims == own_.dims) return;
    if (given_.dims->count() == own_.dims.count() && std::min(given_.dims->rank(), own_.dims.rank()) <= 1) return;
    if (own_.yield == yield::summary && own_.dims.count() % given_.dims->count() == 0) return;
    refuse("has items of the shape " + to_string(own_.dims), "has items of the shape " + to_string(*given_.dims),
           is_output_ ? "open it with that shape" : "declare the input with that shape, or open it along another axis");
  }

  [[nodiscard]] bool check_type() const {
    const bool is_scaled = given_.scale && *given_.scale != scaling{};
    const bool are_alike = sluice::is_complex(own_.type) == sluice::is_complex(given_.type);
    if (!is_output_ && is_scaled && are_alike && is_floating(own_.type)) return true;
    if (given_.type == own_.type) return false;
    // Values that a source has scaled itself have no precision of their own either.
    if (!is_output_ && given_.scale && are_alike && is_floating(given_.type) && is_floating(own_.type)) return true;
    if (is_output_ ? !is_scaled && widens_exactly(own_.type, given_.type) : widens_exactly(given_.type, own_.type))
      return true;
    refuse(fmt::format("holds {}", to_string(own_.type)),
           fmt::format("holds {}{}", is_scaled ? "scaled " : "", to_string(given_.type)),
           is_output_ ? "open it with the output's type, or convert the signal"
           : !are_alike && sluice::is_complex(own_.type)
               ? "if its values are I and Q in turn, open it as such"
               : "declare the input with that type, and convert it in the pipeline");
  }

  bool is_output_;
  const port& own_;
  item_format given_;
};

void require_one_rate(const graph& source, std::span<const any_input> inputs) {
  std::optional<std::pair<double, std::string>> first;
  for (std::size_t index = 0; inputs.size() > 1 && index < inputs.size(); ++index) {
    const item_format given = inputs[index].endpoint != nullptr ? inputs[index].endpoint->carries() : item_format{};
    if (!given.rate_hz) continue;
    const std::string name = given.name.empty() ? fmt::format("input '{}'", source.input(index).name) : given.name;
    if (!first) first.emplace(*given.rate_hz, name);
    if (first->first == given.rate_hz) continue;
    throw usage_error(
        printable(fmt::format("{} has a rate of {} Hz, but {} has {} Hz; resample one, or open them with one rate",
                              first->second, first->first, name, *given.rate_hz)));
  }
}

void require_separate_files(const graph& source, std::span<const any_input> inputs,
                            std::span<const any_output> outputs) {
  std::map<std::string, std::size_t> written;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index].endpoint == nullptr) continue;
    for (const std::string& path : outputs[index].endpoint->files()) {
      const auto [found, is_new] = written.emplace(identity_of(path), index);
      if (found->second == index || found->first.empty()) continue;
      throw usage_error(printable(fmt::format("{}: is named as two outputs, '{}' and '{}'", path,
                                              source.output(found->second).name, source.output(index).name)));
    }
  }
  written.erase("");
  for (const any_input& input : inputs) {
    if (input.endpoint == nullptr || written.empty()) continue;
    for (const std::string& path : input.endpoint->files()) {
      if (written.contains(identity_of(path)))
        throw usage_error(printable(path + ": is also an input; give the output another name"));
    }
  }
}

port in_type(const port& like, element_type type) {
  port other = typed_port(like.name, type, like.dims);
  other.has_bins = like.has_bins;
  return other;
}

}  // namespace

std::vector<conversion_of_end> check_ends(const graph& source, std::span<const any_input> inputs,
                                          std::span<const any_output> outputs) {
  require_count(inputs.size(), source.inputs.size(), "inputs");
  if (!outputs.empty()) require_count(outputs.size(), source.outputs.size(), "outputs");
  std::vector<conversion_of_end> conversions;
  const auto check = [&](bool is_output, std::size_t index, const auto* end) {
    if (end == nullptr) return;
    const item_format given = end->carries();
    const port& own = is_output ? source.output(index) : source.input(index);
    if (!end_check(is_output, own, given).run()) return;
    conversions.push_back(
        {is_output, index, given.type, is_floating(own.type) ? given.scale.value_or(scaling{}) : scaling{}});
  };
  for (std::size_t index = 0; index < inputs.size(); ++index) check(false, index, inputs[index].endpoint);
  for (std::size_t index = 0; index < outputs.size(); ++index) check(true, index, outputs[index].endpoint);
  require_one_rate(source, inputs);
  require_separate_files(source, inputs, outputs);
  return conversions;
}

graph with_conversions(const graph& source, const std::vector<conversion_of_end>& conversions) {
  std::vector<wire> inputs;
  while (inputs.size() < source.inputs.size()) inputs.push_back(make_input(source.input(inputs.size())));
  std::vector<wire> converted = inputs;
  for (const conversion_of_end& each : conversions) {
    if (each.is_output) continue;
    const port& wanted = source.input(each.index);
    inputs[each.index] = make_input(in_type(wanted, each.stored));
    converted[each.index] = add_decoding(inputs[each.index], {each.stored, wanted.type, each.scale}, wanted);
  }
  std::vector<wire> outputs = instantiate(source, converted);
  for (const conversion_of_end& each : conversions) {
    if (!each.is_output) continue;
    const port& given = source.output(each.index);
    outputs[each.index] = add_decoding(outputs[each.index], {given.type, each.stored}, in_type(given, each.stored));
  }
  return flatten(inputs, outputs);
}

}  // namespace sluice::detail
