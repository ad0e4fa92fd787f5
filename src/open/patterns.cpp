#include "open/patterns.hpp"

#include <fmt/core.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <set>

#include "sluice/error.hpp"
#include "support/printable.hpp"
#include "support/text.hpp"

namespace sluice::detail {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

/// A name as text and numbers in turn. Each number is spelt as its length and its digits, so that text order is right.
struct numbered_name {
  explicit numbered_name(std::string its_path) : path(std::move(its_path)) {
    for (std::string_view rest = path; !rest.empty();) {
      const bool is_number = runs.size() % 2 == 1;
      std::string_view run =
          rest.substr(0, is_number ? rest.find_first_not_of(decimal_digits) : rest.find_first_of(decimal_digits));
      rest.remove_prefix(run.size());
      if (is_number) run.remove_prefix(std::min(run.find_first_not_of('0'), run.size() - 1));
      runs.emplace_back(is_number ? run.size() : 0, run);
    }
  }

  /// How much larger the one number is in which it differs from `before`, if that is all.
  [[nodiscard]] std::optional<std::uint64_t> step_from(const numbered_name& before) const {
    const auto [own, other] = std::ranges::mismatch(runs, before.runs);
    if (own == runs.end() || runs.size() != before.runs.size() || own->first == 0 || own->first > 19 ||
        !std::equal(own + 1, runs.end(), other + 1))
      return std::nullopt;
    return std::stoull(own->second) - std::stoull(other->second);
  }

  auto operator<=>(const numbered_name&) const = default;

  std::vector<std::pair<std::size_t, std::string>> runs;
  std::string path;
};

std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
  // A folder that cannot be listed may hold a part of the stream.
  const auto is_fatal = [](const char* /*folder*/, int code) { return code == ENOENT || code == ENOTDIR ? 0 : 1; };
  const int status = ::glob(pattern.c_str(), GLOB_NOSORT, is_fatal, &found);
  if (status != 0 && status != GLOB_NOMATCH) throw error(printable(pattern + ": one of its folders cannot be listed"));
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

/// The path without its extension, which is no number, and without the suffix of a compressor.
std::string_view stem_of(std::string_view path) {
  for (const std::string_view suffix : {".gz", ".zst", ".xz", ".bz2"}) {
    if (path.ends_with(suffix)) path.remove_suffix(suffix.size());
  }
  const std::size_t dot = path.find_last_of("./");
  const bool has_extension = dot != std::string_view::npos && path[dot] == '.' &&
                             path.find_first_not_of(decimal_digits, dot + 1) != std::string_view::npos;
  return has_extension ? path.substr(0, dot) : path;
}

/// The two files of a SigMF recording count as one. Other files of one numbered name would be a stream twice over, or
/// samples and their description.
void require_one_of_each(const std::string& pattern, std::vector<numbered_name>& files) {
  std::set<std::string, std::less<>> recordings;
  for (const numbered_name& each : files) {
    if (each.path.find(".sigmf-meta") != std::string::npos) recordings.emplace(stem_of(each.path));
  }
  std::erase_if(files, [&](const numbered_name& each) {
    return each.path.find(".sigmf-data") != std::string::npos && recordings.contains(stem_of(each.path));
  });
  const auto twin = std::ranges::adjacent_find(files, [](const numbered_name& one, const numbered_name& other) {
    const std::string_view stem = stem_of(one.path);
    return stem == stem_of(other.path) &&
           stem.find_first_of(decimal_digits, stem.rfind('/') + 1) != std::string_view::npos;
  });
  if (twin == files.end()) return;
  throw usage_error(printable(fmt::format("{}: matches both {} and {}; end the pattern with the extension of one",
                                          pattern, twin[0].path, twin[1].path)));
}

/// Numbers may go up in any steps, as long as those are equal.
void note_gaps(const std::string& pattern, const std::vector<numbered_name>& files, std::vector<std::string>& notices) {
  std::vector<std::pair<std::uint64_t, std::size_t>> steps;
  for (std::size_t index = 1; index < files.size(); ++index) {
    if (const auto step = files[index].step_from(files[index - 1])) steps.emplace_back(*step, index);
  }
  const std::uint64_t usual = steps.size() > 1 ? std::ranges::min(steps).first : 1;
  std::erase_if(steps, [&](const auto& each) { return each.first == usual; });
  if (steps.empty()) return;
  const std::size_t after = steps.front().second;
  notices.push_back(printable(
      fmt::format("{}: has a gap in its numbers between {} and {}{}; the stream goes on without any missing files",
                  pattern, files[after - 1].path, files[after].path,
                  steps.size() > 1 ? ", and " + counted(steps.size() - 1, "later one", digit_style::grouped) : "")));
}

}  // namespace

std::string file_of_name(const std::string& name) {
  for (std::size_t end = name.size(); end != std::string::npos && end > 0; end = name.rfind(':', end - 1)) {
    if (::access(name.substr(0, end).c_str(), F_OK) == 0) return name.substr(0, end);
  }
  return "";
}

void expand_pattern(const std::string& name, std::vector<std::string>& names, std::vector<std::string>& notices) {
  const std::size_t wildcard = name.find_first_of("*?[");
  if (wildcard == std::string::npos || !file_of_name(name).empty()) return names.push_back(name);
  for (std::size_t end = name.size(); end != std::string::npos && end > wildcard; end = name.rfind(':', end - 1)) {
    std::vector<numbered_name> files;
    for (std::string& path : matches_of(name.substr(0, end))) files.emplace_back(std::move(path));
    if (files.empty()) continue;
    std::ranges::sort(files);
    require_one_of_each(name, files);
    note_gaps(name, files, notices);
    for (const numbered_name& each : files) names.push_back(each.path + name.substr(end));
    return;
  }
  throw error(printable(name + ": matches nothing: No such file or directory"));
}

void note_disorder(const std::vector<std::string>& names, std::vector<std::string>& notices) {
  const std::vector<numbered_name> files(names.begin(), names.end());
  const auto first = std::ranges::adjacent_find(
      files, [](const numbered_name& one, const numbered_name& next) { return next < one && one.step_from(next); });
  if (first == files.end()) return;
  notices.push_back(printable(
      fmt::format("{} is read before {}, as the list says; a pattern with * takes files in the order of their numbers",
                  first[0].path, first[1].path)));
}

}  // namespace sluice::detail
