#include "sluice/flow/untyped.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sluice/runtime/any_pipeline.hpp"
#include "support/text.hpp"

namespace sluice {
namespace {

using detail::typed_port;

std::string type_text(const port& of) {
  if (of.type != element_type::opaque && of.type != element_type::view) return std::string(to_string(of.type));
  return fmt::format("a {} of {} aligned to {}", of.type == element_type::view ? "view" : "struct",
                     counted(of.value_bytes, "byte"), of.alignment);
}

std::vector<detail::wire> wires_of(const std::vector<any_signal>& signals) {
  std::vector<detail::wire> wires;
  wires.reserve(signals.size());
  for (const any_signal& each : signals) wires.push_back(wire_of(each));
  return wires;
}

}  // namespace

any_pipeline::any_pipeline(const std::vector<any_signal>& inputs, const std::vector<any_signal>& outputs)
    : any_pipeline(wires_of(inputs), wires_of(outputs)) {}

void any_pipeline::set(const any_constant& which, std::span<const std::byte> value) const {
  detail::set_parameter(*state_, *constant_of(which), value);
}

void detail::require_type(const port& given, const port& wanted) {
  if (given.type == wanted.type && given.value_bytes == wanted.value_bytes && given.alignment == wanted.alignment)
    return;
  throw usage_error(fmt::format("the values of '{}' are {}, not {}", given.name, type_text(given), type_text(wanted)));
}

any_signal input(std::string name, element_type type, const dims& sizes) {
  return any_signal(detail::make_input(typed_port(std::move(name), type, sizes)));
}

any_constant::any_constant(element_type type, std::span<const std::byte> bytes, const dims& sizes, bool changeable)
    : port_(typed_port(changeable ? "parameter" : "table", type, sizes)) {
  if (bytes.size() != port_.item_bytes()) {
    throw usage_error(fmt::format("a {} of {} with dimensions {} holds {}, not {}", port_.name, to_string(type),
                                  to_string(sizes), counted(port_.item_bytes(), "byte"), bytes.size()));
  }
  values_ = std::make_shared<detail::constant>(detail::constant{{bytes.begin(), bytes.end()}, changeable, {}});
}

any_constant any_constant::table(element_type type, std::span<const std::byte> bytes, const dims& sizes) {
  return {type, bytes, sizes, false};
}

any_constant any_constant::parameter(element_type type, std::span<const std::byte> bytes, const dims& sizes) {
  return {type, bytes, sizes, true};
}

void any_constant::require_kind(bool changeable, bool one_value) const {
  if (changeable != values_->changeable) {
    throw usage_error(fmt::format("a {} cannot be used as a {}", port_.name, changeable ? "parameter" : "table"));
  }
  if (one_value && port_.dims.count() != 1) {
    throw usage_error(fmt::format("a parameter of dimensions {} is not one value", to_string(port_.dims)));
  }
}

std::shared_ptr<const detail::constant> any_constant::with_dims() const {
  return std::make_shared<detail::constant>(detail::constant{values_->bytes, false, port_.dims});
}

std::vector<any_signal> custom(const stage_options& declared, const std::vector<element_type>& outputs,
                               std::function<void(const context&, std::span<const any_view>)> function,
                               const std::vector<any_operand>& operands) {
  if (outputs.empty() || !function) {
    throw usage_error(fmt::format("stage '{}' needs a function and at least one output", declared.name));
  }
  const auto ports = std::make_shared<std::vector<port>>();
  std::vector<detail::operand> reads;
  std::vector<std::size_t> value_bytes;
  for (const any_operand& each : operands) {
    const auto* const signal = std::get_if<any_signal>(&each);
    reads.push_back(signal != nullptr ? detail::operand{wire_of(*signal)}
                                      : detail::operand{{}, constant_of(std::get<any_constant>(each))});
    ports->push_back(std::visit([](const auto& given) { return given.port(); }, each));
    value_bytes.push_back(ports->back().value_bytes);
  }
  std::vector<port> results;
  results.reserve(outputs.size());
  for (const element_type type : outputs) results.push_back(typed_port(declared.name, type, {}));

  detail::custom_stage stage(declared, std::move(reads), value_bytes, std::move(results), detail::reading::items);
  const auto shared = std::make_shared<const decltype(function)>(std::move(function));
  const auto entry_on = [&](bool on_gpu) {
    return [shared, ports, rules = stage.rules, on_gpu](const detail::call& arguments) {
      std::vector<any_view> views;
      views.reserve(rules.size());
      for (std::size_t index = 0; index < rules.size(); ++index) {
        const port& its = (*ports)[index];
        views.push_back({static_cast<std::byte*>(arguments.buffers[index]) - rules[index].before * its.value_bytes,
                         rules[index].size(arguments) * its.value_bytes, &its, on_gpu});
      }
      (*shared)(context(arguments), views);
    };
  };
  detail::entry cpu = entry_on(false);
  detail::entry cuda = entry_on(true);
  std::vector<any_signal> signals;
  for (const detail::wire& output : std::move(stage).finish(std::move(cpu), std::move(cuda))) {
    signals.emplace_back(output);
    ports->push_back(signals.back().port());
  }
  return signals;
}

}  // namespace sluice
