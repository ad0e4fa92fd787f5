#pragma once

#include <string>
#include <vector>

#include "harness/measure.hpp"

namespace bench {

struct goal {
  double bound = 0;
  bool is_floor = true;

  [[nodiscard]] bool met_by(double value) const { return is_floor ? value >= bound : value <= bound; }
};

constexpr goal at_least(double bound) { return {bound, true}; }
constexpr goal at_most(double bound) { return {bound, false}; }

/// The results. Each row is printed as it is added, and kept for the JSON.
class table {
 public:
  /// Starts the rows of one case.
  void begin(const std::string& group, const std::string& title);

  void add(const figure& measured);
  /// Prints only the medians, on one line.
  void add_line(const std::string& label, const std::vector<figure>& figures);
  /// A value, usually a ratio, beside its goals. The first goal is the requirement, and a second is an ambition.
  void compare(const std::string& name, double value, const std::vector<goal>& goals = {});
  void note(const std::string& text);
  void skip(const std::string& reason);
  void fail(const std::string& reason);

  /// A figure that was added earlier, or null.
  [[nodiscard]] const figure* find(const std::string& title, const std::string& name) const;
  [[nodiscard]] bool has_failures() const { return failures_ != 0; }
  void print_summary() const;
  [[nodiscard]] std::string json(const std::string& gpu_model, unsigned cores, bool quick) const;

 private:
  void keep(const figure& measured);
  void keep_row(const std::string& kind, const std::string& members);

  std::string group_;
  std::string title_;
  std::string json_rows_;
  std::vector<std::pair<std::string, figure>> figures_;  // With the titles of their cases.
  unsigned goals_met_ = 0;
  unsigned goals_missed_ = 0;
  unsigned skipped_ = 0;
  unsigned failures_ = 0;
};

}  // namespace bench
