#include "io/sigmf.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "io/bytes/posix.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

using nlohmann::json;

constexpr std::size_t max_meta_bytes = 64 << 20;
constexpr int max_meta_depth = 100;
constexpr std::uint64_t most_lost_bytes = 256 << 20;  // Or as many as were recorded.

/// One object of the metadata. A field that is missing or null reads as nothing; one of a wrong kind is an error.
class fields {
 public:
  fields(const origin& from, const json& object, const char* name) : from_(from), object_(object) {
    if (!object.is_object()) from.fail("{} in its metadata is not a JSON object", name);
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
    from_.fail("{} must be {}, but is {}", key, expected, found.substr(0, 60));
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
      from.fail("its metadata is nested more than {} deep", max_meta_depth);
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
    meta.from().fail("its metadata is not valid JSON:{}", what.substr(what.find(']') + 1, 200));
  }
}

stream_format format_of(const fields& global, sample_type type) {
  stream_format format =
      recording_of(type, global.count("core:num_channels").value_or(1), global.number("core:sample_rate"));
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
  std::uint64_t lost_before = 0;  // The samples that a gap stands for.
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
  if (!captures.empty()) captures[0].global_index = captures[0].global_index.value_or(captures[0].start);
  // Some writers count from core:offset, and some from 0.
  if (!captures.empty() && captures[0].start >= offset) {
    for (capture& segment : captures) segment.start -= offset;
  }
  return captures;
}

void report_retuning(origin& from, const std::vector<capture>& captures) {
  const auto before = std::ranges::adjacent_find(
      captures, [](const capture& a, const capture& b) { return b.frequency_hz && a.frequency_hz != b.frequency_hz; });
  if (before == captures.end()) return;
  from.notice("only its first centre frequency carries through; it changes at sample {}", std::next(before)->start);
}

/// Samples that the global index passes over were lost, unless they are so many that only bursts were recorded.
void find_losses(origin& from, std::vector<capture>& captures, std::size_t frame_bytes) {
  if (captures.empty()) return;
  std::uint64_t room = std::max(captures.back().start, most_lost_bytes / frame_bytes);
  for (std::size_t index = 1; index < captures.size(); ++index) {
    const capture& before = captures[index - 1];
    capture& own = captures[index];
    const std::uint64_t expected = *before.global_index + (own.start - before.start);
    own.global_index = own.global_index.value_or(expected);
    own.lost_before = *own.global_index - expected;
    if (*own.global_index < expected || own.lost_before > room) {
      from.notice("its captures are joined, though their core:global_index jumps, as before sample {}", own.start);
      for (capture& each : captures) each.lost_before = 0;
      return;
    }
    room -= own.lost_before;
  }
}

/// An extension that is not optional changes what the dataset means.
void check_extensions(const origin& from, const fields& global) {
  const json* declared = global.find("core:extensions");
  if (declared == nullptr || !declared->is_array()) return;  // before version 1.0 it was an object
  for (const json& each : *declared) {
    if (!each.contains("optional") || each["optional"] != false) continue;
    from.fail("needs the SigMF extension {}, which is not supported; if the samples are plain, mark it as optional",
              excerpt(fields(from, each, "an extension").text("name")));
  }
}

/// The parts of a dataset that has so many bytes: its samples without each capture's header, and what was lost.
std::vector<byte_range> parts_of(origin& from, std::uint64_t bytes, const std::vector<capture>& captures,
                                 std::size_t frame_bytes) {
  std::vector<byte_range> parts = {{0, bytes}};
  std::uint64_t last_start = 0;  // of the last part, in samples
  for (const capture& segment : captures) {
    const byte_range rest = parts.back();
    const bool starts_inside = segment.start - last_start <= rest.bytes / frame_bytes;
    const std::uint64_t before = starts_inside ? (segment.start - last_start) * frame_bytes : rest.bytes;
    if (starts_inside && segment.header_bytes == 0 && segment.lost_before == 0) continue;
    parts.back().bytes = before;
    if (!starts_inside || segment.header_bytes > rest.bytes - before) {
      from.notice("is cut off before the capture that starts at sample {}", segment.start);
      break;
    }
    if (segment.lost_before > std::max(bytes, most_lost_bytes) / frame_bytes) {
      from.fail("is far shorter than its captures say");
    }
    if (segment.lost_before != 0) parts.push_back({byte_range::nowhere, segment.lost_before * frame_bytes});
    parts.push_back({rest.offset + before + segment.header_bytes, rest.bytes - before - segment.header_bytes});
    last_start = segment.start;
  }
  return parts;
}

std::vector<extent> lost_among(const std::vector<byte_range>& parts) {
  std::vector<extent> lost;
  std::uint64_t position = 0;
  for (const byte_range& each : parts) {
    if (each.offset == byte_range::nowhere) lost.push_back({position, each.bytes});
    position += each.bytes;
  }
  return lost;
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

samples open_sigmf(origin& from, const sigmf_pair& pair, const std::function<input_ptr(const std::string&)>& open) {
  const json document = parse_meta(*as_utf8(open(pair.meta)));
  const fields top(from, document, "the top level");
  if (top.find("global") == nullptr) top.reject("global", "an object");
  const fields global(from, *top.find("global"), "global");

  check_extensions(from, global);
  const auto stored = parse_type(global.text("core:datatype"));
  if (!stored) global.reject("core:datatype", "a type such as cf32_le, ri16_be or cu8");
  stream_format format = format_of(global, stored->type);
  std::vector<capture> captures = captures_of(from, top, global.count("core:offset").value_or(0));
  if (!captures.empty()) format.centre_hz = captures[0].frequency_hz;
  report_retuning(from, captures);
  find_losses(from, captures, format.frame_bytes());

  const std::string dataset = global.text("core:dataset");
  if (dataset == "-" || dataset.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos) {
    global.reject("core:dataset", "the name of a file in the same folder");
  }
  const std::string path = dataset.empty() ? pair.data : pair.meta.substr(0, pair.meta.rfind('/') + 1) + dataset;
  auto bytes = open(path);
  if (!bytes) from.fail("its samples, {}, are missing", path);
  const std::uint64_t trailing_bytes = global.count("core:trailing_bytes").value_or(0);
  std::vector<extent> lost;
  if (bytes->random_access() || trailing_bytes != 0 ||
      std::ranges::any_of(captures, [](const capture& each) { return each.header_bytes + each.lost_before != 0; })) {
    bytes = with_random_access(bytes);
    if (trailing_bytes > *bytes->size()) from.fail("its dataset is shorter than its core:trailing_bytes");
    const std::vector<byte_range> parts =
        parts_of(from, *bytes->size() - trailing_bytes, captures, format.frame_bytes());
    bytes = joined(bytes, parts, silent_byte(format.type));
    lost = lost_among(parts);
  }
  if (!lost.empty()) {
    from.notice("the recorder lost samples, which are absent, the first at sample {}",
                lost[0].position / format.frame_bytes());
  }
  samples opened = open_frames(bytes, format, encoding_of(*stored));
  opened.lost = std::move(lost);
  return opened;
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
