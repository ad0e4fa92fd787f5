#include "plan/definition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/crc.hpp>

#include "sluice/error.hpp"

namespace sluice::detail {
namespace {

/// Works through a stage's definition, with `of_operand(use)` and `of_step(step, arguments)`.
template <class Result, class OfOperand, class OfStep>
Result evaluate(const graph& source, const vertex& at, const OfOperand& of_operand, const OfStep& of_step) {
  std::vector<Result> stack;
  auto next = at.operands.begin();
  for (const definition_step& step : at.what->definition) {
    if (step.arguments == definition_step::operand) {
      while (next->edge == none && source.constants[next->constant]->derived) ++next;
      stack.push_back(of_operand(*next++));
      continue;
    }
    Result result = of_step(step, std::span<const Result>(stack).last(step.arguments));
    stack.resize(stack.size() - step.arguments);
    stack.push_back(std::move(result));
  }
  return stack.back();
}

/// A parameter counts by its number, since its value is the checkpoint's.
std::vector<digest> digests_of_constants(const graph& source) {
  std::vector<digest> all;
  std::uint64_t parameters = 0;
  for (const auto& each : source.constants) {
    digest& own = all.emplace_back().add(each->dims).add({each->bytes.size(), each->changeable ? ++parameters : 0});
    if (each->changeable || each->derived) continue;
    each->add_to != nullptr ? each->add_to(own, each->bytes) : void(own.add(each->bytes));
  }
  return all;
}

}  // namespace

definition_digests::definition_digests(const graph& source) {
  const std::vector<digest> constants = digests_of_constants(source);
  std::vector<digest> signals(source.edges.size());
  for (std::size_t index = 0; index < source.inputs.size(); ++index) {
    whole.add(signals[source.inputs[index]].add({index}).add(source.input(index)));
  }
  for (const vertex& at : source.vertices) {
    const auto own = evaluate<digest>(
        source, at, [&](vertex::use use) { return use.edge != none ? signals[use.edge] : constants[use.constant]; },
        [](definition_step step, std::span<const digest> arguments) {
          for (const digest& each : arguments) step.what.add(each);
          return step.what;
        });
    for (std::size_t output = 0; output < at.outputs.size(); ++output) {
      signals[at.outputs[output]] = output == 0 ? own : digest(own).add({output});
    }
  }
  for (std::size_t index = 0; index < source.outputs.size(); ++index) {
    whole.add(signals[source.outputs[index]]).add(source.output(index).dims);
  }
  for (std::size_t index = 0; index < signals.size(); ++index) {
    carried.push_back({source.edges[index].history * source.edges[index].description.item_bytes(), signals[index]});
  }
  for (const vertex& at : source.vertices) {
    carried.push_back({at.what->state.size(), digest(signals[at.outputs.front()]).add("state")});
  }
  std::erase_if(carried, [](const carried_part& each) { return each.bytes == 0; });
}

std::uint64_t first_fingerprint(const graph& source) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true> sum;  // CRC-64/XZ
  const auto add = [&](std::initializer_list<std::uint64_t> numbers) {
    sum.process_bytes(numbers.begin(), numbers.size() * sizeof(std::uint64_t));
  };
  const auto add_text = [&](std::string_view text) {
    add({text.size()});
    sum.process_bytes(text.data(), text.size());
  };
  for (const edge& each : source.edges) {
    using enum element_type;
    const port& signal = each.description;
    const bool had_no_name = signal.type == f16 || signal.type == cu16 || signal.type == cu32 || signal.type == ci32;
    add_text(to_string(had_no_name ? opaque : signal.type));
    add({signal.value_bytes, signal.shape().channels, signal.shape().length});
  }
  for (const vertex& at : source.vertices) {
    const stage& code = *at.what;
    add_text(code.name);
    add_text(code.formula);
    add({code.rate.out, code.rate.in, code.rate.lead, code.history, code.ahead, code.state.size()});
    for (const vertex::use& use : at.operands) {
      add({static_cast<std::uint64_t>(use.edge), static_cast<std::uint64_t>(use.constant)});
    }
  }
  for (const auto& each : source.constants) {
    add({each->bytes.size(), each->changeable ? 1U : 0U});
    if (!each->changeable) sum.process_bytes(each->bytes.data(), each->bytes.size());
  }
  for (const int output : source.outputs) add({static_cast<std::uint64_t>(output)});
  return sum.checksum();
}

// A stage runs when its last signal has arrived. A map that is fused into it, and reads only earlier signals, would
// have run sooner on its own, and so with another value of the parameter.
void require_changeable_midway(const graph& source, const constant& which) {
  struct part {
    std::size_t signals = 0;
    bool is_last_to_arrive = false;
    bool reads_it = false;  // And has not been checked yet.
  };
  for (const vertex& at : source.vertices) {
    const auto all = static_cast<std::size_t>(std::ranges::count(at.operands, none, &vertex::use::constant));
    const auto of_operand = [&](vertex::use use) {
      if (use.edge == none) return part{.reads_it = source.constants[use.constant].get() == &which};
      return part{1, source.clocks.distance(source.edges[use.edge].clock, at.in_clock) == 0};
    };
    evaluate<part>(source, at, of_operand, [&](const definition_step&, std::span<const part> arguments) {
      part joined;
      for (const part& each : arguments) {
        joined = {joined.signals + each.signals, joined.is_last_to_arrive || each.is_last_to_arrive,
                  joined.reads_it || each.reads_it};
      }
      if (joined.signals == 0 || !std::exchange(joined.reads_it, false)) return joined;
      if (joined.is_last_to_arrive || joined.signals == all) return joined;
      throw usage_error(fmt::format(
          "stage '{}' waits for a signal that looks ahead, so a change of its parameter would reach earlier "
          "items too; make the part that reads the parameter a stage of its own, with sluice::stage",
          at.name));
    });
  }
}

}  // namespace sluice::detail
