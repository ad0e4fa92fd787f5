// Searches a log for the lines that hold a word, and counts its lines by the value of one field.
#include "log.hpp"

#include <algorithm>
#include <cstdio>
#include <random>
#include <unordered_map>

#include "sluice/flow/keys.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/text.hpp"

namespace log_job {
namespace {

struct field_of {
  std::size_t index;

  SLUICE_FN sluice::text_view operator()(sluice::text_view line) const { return line.field(index); }
};

struct hash_of {
  SLUICE_FN std::uint64_t operator()(sluice::text_view text) const { return text.hash(); }
};

struct offset_of {
  SLUICE_FN std::uint64_t operator()(sluice::text_view text) const { return text.offset(); }
};

}  // namespace

pipeline define(std::string_view word, std::size_t field) {
  const auto text = sluice::input<char>("text");
  const auto lines = sluice::split(text, '\n', {.longest = 1 << 14});
  const auto offsets = sluice::map(offset_of{}, sluice::filter(lines, sluice::contains(word)));

  const auto fields = sluice::stage("field", sluice::map(field_of{field}, lines));
  const auto values = sluice::reduce_by_key(sluice::map(hash_of{}, fields), sluice::map(offset_of{}, fields),
                                            sluice::minimum<std::uint64_t>{}, {.capacity = 4096});
  return {sluice::inputs(text), sluice::outputs(offsets, values)};
}

void by_plain_loop(std::span<const char> text, std::string_view word, std::size_t field, results& found) {
  const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
  const std::string_view all(text.data(), text.size());
  std::unordered_map<std::string_view, std::size_t> places;
  found.offsets.clear();
  found.values.clear();
  for (std::size_t start = 0, end = 0; start < all.size(); start = end + 1) {
    end = std::min(all.find('\n', start), all.size());
    std::string_view line = all.substr(start, end - start);
    if (end != all.size() && line.ends_with('\r')) line.remove_suffix(1);
    if (line.find(word) != line.npos) found.offsets.push_back(start);

    std::string_view value = line.substr(0, 0);
    for (std::size_t index = 0; index <= field; ++index) {
      const char* const first = std::find_if_not(value.end(), line.end(), is_blank);
      value = {first, std::find_if(first, line.end(), is_blank)};
    }
    const auto [place, is_new] = places.try_emplace(value, places.size());
    if (is_new) found.values.push_back({0, 0, static_cast<std::uint64_t>(value.data() - all.data())});
    ++found.values[place->second].count;
  }
}

bool agree(const results& found, const results& expected) {
  const auto end = std::ranges::find(found.values, 0U, &field_value::count);
  const auto same = [](const field_value& a, const field_value& b) { return a.count == b.count && a.total == b.total; };
  return found.offsets == expected.offsets &&
         std::equal(found.values.begin(), end, expected.values.begin(), expected.values.end(), same);
}

void make_up(std::span<char> text) {
  const std::string components[] = {"node", "node", "node", "switch", "switch", "disk", "partition", "fan", "network"};
  const std::string messages[] = {"state changed from booting to running", "temperature is 41 degrees and steady",
                                  "link error on port 7, trying again", "ready"};
  std::mt19937 random(1);
  std::string lines;
  for (unsigned line = 0; lines.size() < std::min<std::size_t>(text.size(), 1'000'000); ++line) {
    lines += std::to_string(100'000 + line) + " host-" + std::to_string(random() % 1000) + " ";
    lines += components[random() % std::size(components)] + " status " + std::to_string(random()) + " ";
    lines += messages[random() % std::size(messages)] + (line % 3 == 0 ? "\r\n" : "\n");
  }
  for (std::size_t at = 0; at < text.size();) at += lines.copy(&text[at], text.size() - at);
}

void run_example(const sluice::device& device) {
  std::vector<char> text(3'000'000);
  make_up(text);
  results found, expected;
  define("error", 2).run({text}, {found.offsets, found.values}, {.device = device, .chunk = 100'000});
  by_plain_loop(text, "error", 2, expected);
  if (!agree(found, expected)) throw std::runtime_error("the results are not those of a plain loop");

  std::printf("%zu lines hold 'error'\n", found.offsets.size());
  for (const field_value& value : found.values) {
    if (value.count == 0) break;
    const sluice::text_view name = sluice::text_view(&text[value.total], text.size() - value.total).field(0);
    std::printf("%8zu %.*s\n", std::size_t{value.count}, static_cast<int>(name.size()), name.data());
  }
}

}  // namespace log_job
