#include "io/sigmf.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "io/bytes/posix.hpp"
#include "io/text.hpp"
#include "io/unicode.hpp"

namespace sluice::io::detail {
namespace {

using nlohmann::json;

constexpr std::size_t max_meta_bytes = 64 << 20;
constexpr int max_meta_depth = 100;

/// Bytes that are not samples, just before byte `position` of the samples.
struct gap {
  std::uint64_t position;
  std::uint64_t bytes_so_far;  // of this gap and all before it
};

class gapped_source final : public positioned_source {
 public:
  /// The first gap is at position 0.
  gapped_source(std::unique_ptr<source> file, std::vector<gap> gaps, std::uint64_t sample_bytes)
      : positioned_source(sample_bytes), file_(std::move(file)), gaps_(std::move(gaps)) {}

 private:
  void read_items(std::uint64_t offset, std::span<std::byte> into) override {
    while (!into.empty()) {
      const auto next = std::ranges::upper_bound(gaps_, offset, {}, &gap::position);
      const std::size_t count = next == gaps_.end() ? into.size() : std::min(into.size(), next->position - offset);
      file_->read_at(offset + std::prev(next)->bytes_so_far, into.first(count));
      offset += count;
      into = into.subspan(count);
    }
  }

  std::unique_ptr<source> file_;
  std::vector<gap> gaps_;
};

/// One object of the metadata. A field that is missing or null reads as nothing; one of a wrong kind is an error.
class fields {
 public:
  fields(const origin& from, const json& object, const char* name) : from_(from), object_(object) {
    if (!object.is_object()) from.fail(std::string(name) + " in its metadata is not a JSON object");
  }

  [[nodiscard]] const json* find(const char* key) const {
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  [[nodiscard]] std::string text(const char* key) const {
    const json* value = find(key);
    if (value != nullptr && !value->is_string()) reject(key, "a string");
    return value != nullptr ? value->get<std::string>() : "";
  }

  [[nodiscard]] std::optional<double> number(const char* key) const {
    const json* value = find(key);
    if (value == nullptr) return std::nullopt;
    // Some recorders put their numbers in quotes.
    const json unquoted =
        value->is_string() ? json::parse(text(key).substr(0, 400), nullptr, /*allow_exceptions=*/false) : json();
    if (unquoted.is_number()) return unquoted.get<double>();
    if (!value->is_number()) reject(key, "a number");
    return value->get<double>();
  }

  [[nodiscard]] std::optional<std::uint64_t> count(const char* key) const {
    const auto value = number(key);
    if (!value) return std::nullopt;
    if (*value < 0 || *value >= 0x1p63 || *value != std::floor(*value)) reject(key, "a whole number from 0");
    return find(key)->is_number_unsigned() ? find(key)->get<std::uint64_t>() : static_cast<std::uint64_t>(*value);
  }

  [[noreturn]] void reject(const char* key, const std::string& expected) const {
    const json* value = find(key);
    const std::string found = value == nullptr         ? "missing"
                              : value->is_structured() ? value->type_name()
                                                       : value->dump();
    from_.fail(std::string(key) + " must be " + expected + ", but is " + found.substr(0, 60));
  }

 private:
  const origin& from_;
  const json& object_;
};

/// Bounds the memory that a file of nothing but brackets would take.
void check_depth(const origin& from, std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_string = !in_string;
    } else if (!in_string && (text[i] == ']' || text[i] == '}')) {
      --depth;
    } else if (!in_string && (text[i] == '[' || text[i] == '{') && ++depth > max_meta_depth) {
      from.fail("its metadata is nested more than " + std::to_string(max_meta_depth) + " deep");
    }
  }
}

json parse_meta(input& meta) {
  const std::string_view text = meta.peek(max_meta_bytes + 1);
  if (text.size() > max_meta_bytes) meta.from().fail("its metadata is larger than 64 MiB");
  check_depth(meta.from(), text);
  try {
    return json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const json::exception& failure) {
    const std::string_view what = failure.what();
    meta.from().fail("its metadata is not valid JSON:" + std::string(what.substr(what.find(']') + 1, 200)));
  }
}

stored_type datatype_of(const fields& global) {
  const std::string name = global.text("core:datatype");
  const auto stored = parse_type(name);
  if (!stored) global.reject("core:datatype", "a type such as cf32_le, ri16_be or cu8");
  return *stored;
}

stream_format format_of(const fields& global, sample_type type) {
  const stream_format format{.type = type,
                             .channels = global.count("core:num_channels").value_or(1),
                             .rate_hz = global.number("core:sample_rate"),
                             .scaled = !is_floating(type),
                             .normalized = is_floating(type)};
  if (format.channels == 0 || format.channels > max_channels) {
    global.reject("core:num_channels", "from 1 to " + std::to_string(max_channels));
  }
  if (format.rate_hz && *format.rate_hz <= 0) global.reject("core:sample_rate", "above 0");
  return format;
}

struct capture {
  std::uint64_t start;
  std::uint64_t header_bytes;
  std::optional<double> frequency_hz;
  std::optional<std::uint64_t> global_index;
};

/// In order, with starts that count from the first sample of the dataset.
std::vector<capture> captures_of(const origin& from, const fields& top, std::uint64_t offset) {
  const json* list = top.find("captures");
  if (list == nullptr) return {};
  if (!list->is_array()) top.reject("captures", "an array");
  std::vector<capture> captures;
  for (const json& entry : *list) {
    const fields segment(from, entry, "a capture");
    captures.push_back({segment.count("core:sample_start").value_or(0), segment.count("core:header_bytes").value_or(0),
                        segment.number("core:frequency"), segment.count("core:global_index")});
  }
  std::ranges::sort(captures, {}, &capture::start);
  // Some writers count from core:offset, and some from 0.
  if (!captures.empty() && captures[0].start >= offset) {
    for (capture& segment : captures) segment.start -= offset;
  }
  return captures;
}

void report_changes(origin& from, const std::vector<capture>& captures) {
  const auto report_first = [&](const char* what, auto changes) {
    const auto before = std::ranges::adjacent_find(captures, changes);
    if (before != captures.end()) from.notice(what + std::to_string(std::next(before)->start));
  };
  report_first("only its first centre frequency carries through; it changes at sample ",
               [](const capture& a, const capture& b) { return b.frequency_hz && a.frequency_hz != b.frequency_hz; });
  report_first("the recorder lost samples, first before sample ", [](const capture& a, const capture& b) {
    return b.global_index && *b.global_index - a.global_index.value_or(a.start) != b.start - a.start;
  });
}

/// Leaves out the header of each capture and the trailing bytes.
std::unique_ptr<source> samples_only(origin& from, std::unique_ptr<source> file, const std::vector<capture>& captures,
                                     std::uint64_t trailing_bytes, std::size_t frame_bytes) {
  std::vector<gap> gaps = {{0, 0}};
  if (!file->random_access()) {
    if (trailing_bytes == 0 && std::ranges::none_of(captures, &capture::header_bytes)) return file;
    from.fail("its samples have header or trailing bytes, so they must be in a regular file");
  }
  if (trailing_bytes > *file->size()) from.fail("its dataset is shorter than its core:trailing_bytes");
  std::uint64_t sample_bytes = *file->size() - trailing_bytes;
  for (const capture& segment : captures) {
    const bool starts_inside = segment.start <= sample_bytes / frame_bytes;
    const std::uint64_t position = segment.start * frame_bytes;
    if (!starts_inside || segment.header_bytes > sample_bytes - position) {
      from.notice("is cut off before the capture that starts at sample " + std::to_string(segment.start));
      if (starts_inside) sample_bytes = position;
      break;
    }
    sample_bytes -= segment.header_bytes;
    if (segment.header_bytes > 0) gaps.push_back({position, gaps.back().bytes_so_far + segment.header_bytes});
  }
  return std::make_unique<gapped_source>(std::move(file), std::move(gaps), sample_bytes);
}

}  // namespace

sigmf_pair sigmf_pair_of(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension != ".sigmf-meta" && extension != ".sigmf-data") {
    const std::string stem = extension == ".sigmf" ? path : path + ".sigmf";
    return {stem + "-meta", stem + "-data"};
  }
  const std::string stem = path.substr(0, path.size() - 4);
  const bool capitals = path.back() == 'A';
  if (extension == ".sigmf-meta") return {path, stem + (capitals ? "DATA" : "data")};
  return {stem + (capitals ? "META" : "meta"), path};
}

samples open_sigmf(origin& from, const sigmf_pair& pair, const std::stop_token& stop) {
  return open_sigmf(std::make_unique<input>(from, open_bytes(from, pair.meta), stop), [&](const std::string& dataset) {
    const std::string path = dataset.empty() ? pair.data : pair.meta.substr(0, pair.meta.rfind('/') + 1) + dataset;
    if (::access(path.c_str(), F_OK) != 0) from.fail("its samples, " + path + ", are missing");
    return open_bytes(from, path);
  });
}

samples open_sigmf(std::unique_ptr<input> meta,
                   const std::function<std::unique_ptr<source>(const std::string&)>& open_dataset) {
  origin& from = meta->from();
  meta = as_utf8(std::move(meta));
  const json document = parse_meta(*meta);
  const fields top(from, document, "the top level");
  if (top.find("global") == nullptr) top.reject("global", "an object");
  const fields global(from, *top.find("global"), "global");

  const stored_type stored = datatype_of(global);
  stream_format format = format_of(global, stored.type);
  const std::vector<capture> captures = captures_of(from, top, global.count("core:offset").value_or(0));
  if (!captures.empty()) format.centre_hz = captures[0].frequency_hz;
  report_changes(from, captures);

  const std::string dataset = global.text("core:dataset");
  if (dataset == "-" || dataset.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos) {
    global.reject("core:dataset", "the name of a file in the same folder");
  }
  auto bytes = samples_only(from, open_dataset(dataset), captures, global.count("core:trailing_bytes").value_or(0),
                            format.frame_bytes());
  return open_frames(std::make_unique<input>(from, std::move(bytes), meta->stop()), format, encoding_of(stored));
}

std::string make_sigmf_meta(sample_type type, const stream_format& format) {
  std::string datatype = is_complex(type) ? "" : "r";
  datatype.append(name_of(type)).append(size_of(component_of(type)) > 1 ? "_le" : "");
  json global = {{"core:datatype", datatype},
                 {"core:num_channels", format.channels},
                 {"core:recorder", "sluice"},
                 {"core:version", "1.2.0"}};
  json segment = {{"core:sample_start", 0}};
  if (format.rate_hz) global["core:sample_rate"] = *format.rate_hz;
  if (format.centre_hz) segment["core:frequency"] = *format.centre_hz;
  return json{{"global", global}, {"captures", json::array({segment})}, {"annotations", json::array()}}.dump(2) + "\n";
}

}  // namespace sluice::io::detail
