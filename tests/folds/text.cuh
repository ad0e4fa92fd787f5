// Lines and other records across seams, against a loop over the whole text.
#pragma once

#include "sluice/flow/text.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "folds/chain.hpp"
#include "folds/hash.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace {

using sluice::text_place;
using sluice::text_view;
using text = std::vector<char>;

struct digest {
  text_place place;
  std::uint64_t hash;

  bool operator==(const digest&) const = default;
};

struct digest_of {
  SLUICE_FN void operator()(sluice::sample<text_view> line, sluice::emitter<digest>& emit) const {
    emit((*this)(line.value()));
  }
  SLUICE_FN digest operator()(text_view line) const { return {line.detached(), line.hash()}; }
};

/// As `test::record_format` says.
struct length_field {
  std::size_t at;
  std::size_t bytes;
  std::size_t added;

  SLUICE_FN std::size_t operator()(text_view header) const {
    return header.substr(at, bytes).little_endian<std::uint32_t>(0) + added;
  }
};

auto digests_of_records(const test::record_format& form) {
  const auto in = sluice::input<char>("bytes");
  const auto records = sluice::split(in, length_field{form.header - form.field_bytes, form.field_bytes, form.added},
                                     {.header = form.header, .skip = form.skip, .longest = form.longest});
  return sluice::pipeline(sluice::inputs(in), sluice::outputs(sluice::emit<digest>({}, digest_of{}, records)));
}

text_view view_of(std::string_view letters) { return {letters.data(), letters.size()}; }
std::string string_of(text_view view) { return {view.begin(), view.end()}; }

std::vector<text_place> split_by_hand(const text& all, char delimiter) {
  std::vector<text_place> records;
  std::size_t start = 0;
  for (std::size_t at = 0; at < all.size(); ++at) {
    if (all[at] != delimiter) continue;
    const bool pair = delimiter == '\n' && at > start && all[at - 1] == '\r';
    records.push_back({start, at - start - (pair ? 1 : 0)});
    start = at + 1;
  }
  if (start < all.size()) records.push_back({start, all.size() - start});
  return records;
}

/// Records of up to `longest` bytes, many of them empty or full. The last is unended for an odd seed.
text random_text(std::size_t records, std::size_t longest, char delimiter, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  text all;
  for (std::size_t record = 0; record < records; ++record) {
    const std::size_t size = random() % 4 != 0 ? random() % (longest + 1) : random() % 2 * longest;
    for (std::size_t at = 0; at < size; ++at) all.push_back("ab\r\xFF"[random() % 4]);
    if (record + 1 == records && seed % 2 == 1) break;
    if (delimiter == '\n' && random() % 2 == 0) all.push_back('\r');
    all.push_back(delimiter);
  }
  return all;
}

}  // namespace

TEST_CASE("split gives whole records wherever the chunks end, to maps and searches") {
  struct text_case {
    std::size_t records;
    std::size_t longest;
    char delimiter = '\n';
  };
  std::uint64_t seed = 0;
  for (const auto [count, longest, delimiter] : {text_case{0, 5},
                                                 {1, 5},
                                                 {1, 5},
                                                 {3000, 1},
                                                 {400, 14},
                                                 {400, 15, '\0'},
                                                 {300, 100},
                                                 {9, 40'000},
                                                 {60'000, 30}}) {
    const text all = random_text(count, longest, delimiter, ++seed);
    std::vector<digest> lines;
    std::vector<digest> kept;
    std::vector<sluice::hit<text_place>> hits;
    for (const text_place place : split_by_hand(all, delimiter)) {
      const std::string_view line(all.data() + place.offset, place.size);
      if (line.find("ab\xFF") != line.npos) hits.push_back({lines.size(), 0, 0, place});
      lines.push_back({place, view_of(line).hash()});
      if (line.find("ab\xFF") != line.npos) kept.push_back(lines.back());
    }

    const auto in = sluice::input<char>("text");
    const auto views = sluice::split(in, delimiter, {.longest = longest});
    const sluice::contains word("ab\xFF");
    const sluice::pipeline numbered(
        sluice::inputs(in), sluice::outputs(sluice::emit<digest>({}, digest_of{}, views), sluice::find(views, word)));
    const sluice::pipeline splittable(
        sluice::inputs(in),
        sluice::outputs(sluice::map(digest_of{}, views), sluice::map(digest_of{}, sluice::filter(views, word))));
    std::vector<digest> found_lines;
    std::vector<digest> found_kept;
    const auto agrees = [&](sluice::schedule how) {
      std::vector<sluice::hit<text_place>> found_hits;
      numbered.run({all}, {found_lines, found_hits}, how);
      CHECK((found_lines == lines && found_hits == hits));
      how.device = sluice::device::several({test::accelerator(1), test::accelerator(2)});
      splittable.run({all}, {found_lines, found_kept}, how);
      CHECK((found_lines == lines && found_kept == kept));
    };
    INFO(count, " records of up to ", longest);
    agrees({.device = test::accelerator(), .chunk = sluice::whole});
    test::for_random_schedules(seed, all.size() < 50'000 ? 5 : 1, all.size(), agrees);

    found_lines.clear();
    auto live =
        splittable.start([&](sluice::chunk<digest> more, sluice::chunk<digest>) { test::append(found_lines, more); },
                         {.device = test::devices().back(), .chunk = all.size() / 5 + 1});
    live.push(all);
    live.flush();
    live.finish();
    CHECK((found_lines == lines));

    const std::array<sluice::any_input, 1> inputs{all};
    const std::array<sluice::any_output, 2> outputs{found_lines, found_kept};
    std::vector<std::vector<std::byte>> partials;
    found_lines.clear();
    found_kept.clear();
    for (const sluice::extent range : splittable.split(all.size(), 4)) {
      partials.push_back(splittable.run_range(range, inputs, outputs, {.device = test::accelerator()}).bytes);
    }
    splittable.merge(partials, outputs, {.device = test::accelerator()});
    CHECK((found_lines == lines && found_kept == kept));
  }
}

TEST_CASE("a record that is too long fails the run at its start, whether it ends or not") {
  const auto in = sluice::input<char>("text");
  const sluice::pipeline subject(sluice::inputs(in),
                                 sluice::outputs(sluice::map(digest_of{}, sluice::split(in, '\n', {.longest = 14}))));
  for (const std::string& rest :
       {std::string(15, 'x') + "\n", std::string(15, 'x') + "\r\nab", std::string(14, 'x') + "\r",
        std::string(900, 'x'), std::string(900, 'x') + "\nab\n"}) {
    const std::string all = "one\r\n" + std::string(14, 'y') + "\r\n" + rest;
    test::for_random_schedules(rest.size(), 5, all.size(), [&](sluice::schedule how) {
      std::vector<digest> found;
      const std::string message = test::error_from([&] { subject.run({text(all.begin(), all.end())}, {found}, how); });
      CHECK_MESSAGE(
          test::contains(message, "stage 'split' failed at item 21: the record that starts there is longer than 14"),
          message);
    });
  }
}

TEST_CASE("records that hold their length are found across seams and checkpoints, and a bad one fails at its start") {
  std::set<std::string> outcomes;
  for (std::uint64_t seed = 0; seed < (test::on_gpu() ? 120 : 24); ++seed) {
    const auto [form, all] = test::random_records(seed, seed % 30 == 29 ? 20'000'000 : seed % 4 == 0 ? 200'000 : 3000);
    const test::found_records expected = test::records_by_hand(form, all);
    std::vector<digest> records;
    records.reserve(expected.records.size());
    for (const auto& [start, size] : expected.records)
      records.push_back({{start, size}, view_of({&all[start], size}).hash()});
    const std::string reasons[] = {"the record that starts there is longer than",
                                   "the record that starts there has a length below", "the stream ends within"};
    const std::string reason = expected.fault ? reasons[expected.fault->second] : "";
    outcomes.insert(reason);

    INFO("seed ", seed);
    const auto subject = digests_of_records(form);
    std::vector<digest> found;
    const auto check = [&](const std::function<void()>& run) {
      found.clear();
      const std::string message = test::error_from(run);
      if (expected.fault) {
        CHECK_MESSAGE(
            test::contains(message, "failed at item " + std::to_string(expected.fault->first) + ": " + reason),
            message);
      } else {
        CHECK_MESSAGE((message.empty() && found == records), message);
      }
    };
    const auto agrees = [&](const sluice::schedule& how) { check([&] { subject.run({all}, {found}, how); }); };
    agrees({.device = test::accelerator(), .chunk = sluice::whole});
    test::for_random_schedules(seed, 2, all.size(), agrees);
    check([&] {
      const auto keep = [&](sluice::chunk<digest> more) { test::append(found, more); };
      const std::size_t cut = seed * 7919 % (all.size() + 1);
      auto first = subject.start(keep, {.device = test::accelerator(), .chunk = all.size() / 5 + 1});
      first.push(std::span(all).first(cut));
      first.flush();
      const std::vector<std::byte> saved = first.suspend();
      auto second =
          subject.start(keep, {.device = test::devices().back(), .chunk = all.size() / 3 + 1, .resume = saved});
      second.push(std::span(all).subspan(cut));
      second.finish();
    });
  }
  CHECK(outcomes.size() == 4);
}

TEST_CASE("a view finds its fields, and knows where they lie") {
  const text_view line("  one\t two  ,,x", 15, 100);
  CHECK(string_of(line.field(0)) == "one");
  CHECK(line.field(1).detached() == text_place{107, 3});
  CHECK(string_of(line.field(2)) == ",,x");
  CHECK(line.field(3).detached() == text_place{115, 0});
  CHECK(line.field(1, ',').detached() == text_place{113, 0});
  CHECK(string_of(line.field(2, ',')) == "x");
  CHECK(line.field(3, ',').empty());
  CHECK(line.substr(7, 3) == view_of("two"));
  CHECK(line.substr(99).detached() == text_place{115, 0});
  CHECK(view_of("a\x01\xFF").big_endian<std::uint16_t>(1) == 0x01FF);
  CHECK(view_of("a\x01\xFF").little_endian<std::int16_t>(1) == -255);
  CHECK(view_of("a\x01\xFF").big_endian<std::uint64_t>(1) == 0x01FF'0000'0000'0000U);
  CHECK(view_of("a").little_endian<std::uint32_t>(5) == 0);
  CHECK(view_of("a").hash() == 0xAF63'DC4C'8601'EC8CU);
}

TEST_CASE("what split cannot take, and views as outputs, are refused") {
  const auto in = sluice::input<char>("text");
  CHECK(test::contains(test::error_from([] { sluice::split(sluice::input<char>("pairs", 2)); }),
                       "(), but 'pairs' has (2,)"));
  CHECK(test::contains(test::error_from([&] { sluice::split(in, ',', {.longest = 0}); }), "from 1 to 2^30, not 0"));
  CHECK(test::contains(test::error_from([&] { sluice::split(in, length_field{}, {}); }), "needs a `header` from 1 to"));
  CHECK(test::contains(test::error_from([] { sluice::contains(std::string(256, 'x')); }), "at most 255 bytes"));
  CHECK(test::contains(
      test::error_from([&] { sluice::pipeline(sluice::inputs(in), sluice::outputs(sluice::split(in))); }),
      "holds views"));
}
