#include "harness/table.hpp"

#include <array>
#include <cmath>
#include <cstdio>

namespace bench {
namespace {

template <class... Values>
std::string formatted(const char* format, Values... values) {
  std::array<char, 256> text{};
  std::snprintf(text.data(), text.size(), format, values...);
  return text.data();
}

void print(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

std::string readable(double value) {
  if (!std::isfinite(value)) return "-";
  return formatted("%.*f", value >= 1000 ? 0 : value >= 10 ? 1 : value >= 2 ? 2 : 3, value);
}

std::string columns(const std::string& name, double value, const std::string& unit) {
  return formatted("  %-58s %9s %-10s", name.c_str(), readable(value).c_str(), unit.c_str());
}

std::string json_of(double value) { return std::isfinite(value) ? formatted("%.6g", value) : "null"; }
std::string json_of(bool value) { return value ? "true" : "false"; }

std::string json_of(const std::string& text) {
  std::string quoted = "\"";
  for (const char each : text) {
    const bool is_plain = static_cast<unsigned char>(each) >= ' ' && each != '"' && each != '\\';
    quoted += is_plain ? std::string(1, each) : formatted("\\u%04x", each);
  }
  return quoted + '"';
}

template <class T>
std::string member(const std::string& key, const T& value) {
  return ", \"" + key + "\": " + json_of(value);
}

}  // namespace

void table::begin(const std::string& group, const std::string& title) {
  group_ = group;
  title_ = title;
  print("\n" + group + ": " + title);
}

void table::add(const figure& measured) {
  if (measured.failure.empty()) {
    std::string line = columns(measured.name, measured.median(), measured.unit);
    if (measured.samples.size() > 1) line += formatted(" spread %4.1f%%", 100 * measured.spread());
    if (measured.samples.size() >= 100) line += "  p99 " + readable(measured.p99());
    print(line);
  }
  keep(measured);
}

void table::add_line(const std::string& label, const std::vector<figure>& figures) {
  std::string line = formatted("  %-36s", label.c_str());
  for (const figure& each : figures) line += formatted(" %s:%6s ", each.name.c_str(), readable(each.median()).c_str());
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
    line += formatted(" goal %s %g %s ", each.is_floor ? ">=" : "<=", each.bound, met ? "met" : "MISSED");
    verdicts += std::string(verdicts.empty() ? "" : ", ") + "{\"met\": " + json_of(met) +
                member(each.is_floor ? "at_least" : "at_most", each.bound) + "}";
  }
  print(line);
  keep_row("comparison", member("name", name) + member("value", value) + ", \"goals\": [" + verdicts + "]");
}

void table::note(const std::string& text) {
  print("  (" + text + ")");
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
  print(formatted("\n%u goals met, %u missed; %u skipped; %u failed", goals_met_, goals_missed_, skipped_, failures_));
}

std::string table::json(const std::string& gpu_model, unsigned cores, bool quick) const {
  return "{\"version\": 1" + member("gpu", gpu_model) + member("cores", static_cast<double>(cores)) +
         member("quick", quick) + ", \"rows\": [" + json_rows_ + "\n]}\n";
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
  json_rows_ += std::string(json_rows_.empty() ? "" : ",") + "\n  {\"kind\": " + json_of(kind) +
                member("group", group_) + member("case", title_) + members + "}";
}

}  // namespace bench
