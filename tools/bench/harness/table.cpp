#include "harness/table.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstdio>

namespace bench {
namespace {

void print(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

std::string readable(double value) {
  if (!std::isfinite(value)) return "-";
  return fmt::format("{:.{}f}", value, value >= 1000 ? 0 : value >= 10 ? 1 : value >= 2 ? 2 : 3);
}

std::string columns(const std::string& name, double value, const std::string& unit) {
  return fmt::format("  {:<58} {:>9} {:<10}", name, readable(value), unit);
}

std::string json_of(double value) { return std::isfinite(value) ? fmt::format("{:.6g}", value) : "null"; }
std::string json_of(bool value) { return value ? "true" : "false"; }

std::string json_of(const std::string& text) {
  std::string quoted = "\"";
  for (const char each : text) {
    const bool is_plain = static_cast<unsigned char>(each) >= ' ' && each != '"' && each != '\\';
    quoted += is_plain ? std::string(1, each) : fmt::format("\\u{:04x}", +each);
  }
  return quoted + '"';
}

template <class T>
std::string member(const std::string& key, const T& value) {
  return fmt::format(R"(, "{}": {})", key, json_of(value));
}

}  // namespace

void table::begin(const std::string& group, const std::string& title) {
  group_ = group;
  title_ = title;
  print(fmt::format("\n{}: {}", group, title));
}

void table::add(const figure& measured) {
  if (measured.failure.empty()) {
    std::string line = columns(measured.name, measured.median(), measured.unit);
    if (measured.samples.size() > 1) line += fmt::format(" spread {:4.1f}%", 100 * measured.spread());
    if (measured.samples.size() >= 100) line += "  p99 " + readable(measured.p99());
    print(line);
  }
  keep(measured);
}

void table::add_line(const std::string& label, const std::vector<figure>& figures) {
  std::string line = fmt::format("  {:<36}", label);
  for (const figure& each : figures) line += fmt::format(" {}:{:>6} ", each.name, readable(each.median()));
  print(line + figures.front().unit);
  for (figure each : figures) {
    each.name = label + " " + each.name;
    keep(each);
  }
}

void table::compare(const std::string& name, double value, const std::vector<goal>& goals) {
  std::string line = columns("= " + name, value, "");
  std::string verdicts;
  for (const goal& each : goals) {
    const bool met = each.met_by(value);
    ++(met ? goals_met_ : goals_missed_);
    line += fmt::format(" goal {} {:g} {} ", each.is_floor ? ">=" : "<=", each.bound, met ? "met" : "MISSED");
    verdicts += fmt::format(R"({}{{"met": {}{}}})", verdicts.empty() ? "" : ", ", met,
                            member(each.is_floor ? "at_least" : "at_most", each.bound));
  }
  print(line);
  keep_row("comparison", fmt::format(R"({}{}, "goals": [{}])", member("name", name), member("value", value), verdicts));
}

void table::note(const std::string& text) {
  print(fmt::format("  ({})", text));
  keep_row("note", member("text", text));
}

void table::skip(const std::string& reason) {
  ++skipped_;
  print("  skipped: " + reason);
  keep_row("skipped", member("text", reason));
}

void table::fail(const std::string& reason) {
  ++failures_;
  print("  FAILED: " + reason);
  keep_row("failure", member("text", reason));
}

const figure* table::find(const std::string& title, const std::string& name) const {
  for (const auto& [its_title, kept] : figures_) {
    if (its_title == title && kept.name == name) return &kept;
  }
  return nullptr;
}

void table::print_summary() const {
  print(
      fmt::format("\n{} goals met, {} missed; {} skipped; {} failed", goals_met_, goals_missed_, skipped_, failures_));
}

std::string table::json(const std::string& gpu_model, unsigned cores, bool quick) const {
  return fmt::format("{{\"version\": 1{}{}{}, \"rows\": [{}\n]}}\n", member("gpu", gpu_model),
                     member("cores", static_cast<double>(cores)), member("quick", quick), json_rows_);
}

void table::keep(const figure& measured) {
  if (!measured.failure.empty()) return fail(measured.name + ": " + measured.failure);
  figures_.emplace_back(title_, measured);
  keep_row("figure", member("name", measured.name) + member("unit", measured.unit) +
                         member("median", measured.median()) + member("spread", measured.spread()) +
                         member("p99", measured.p99()) +
                         member("samples", static_cast<double>(measured.samples.size())));
}

void table::keep_row(const std::string& kind, const std::string& members) {
  json_rows_ += fmt::format("{}\n  {{\"kind\": {}{}{}{}}}", json_rows_.empty() ? "" : ",", json_of(kind),
                            member("group", group_), member("case", title_), members);
}

}  // namespace bench
