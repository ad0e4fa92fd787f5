// Picks the format of an input from its first bytes, its name and the options.

#include <sys/stat.h>

#include <array>

#include "io/bytes/posix.hpp"
#include "io/formats.hpp"
#include "io/sigmf.hpp"
#include "io/text.hpp"
#include "io/unicode.hpp"

namespace sluice::io::detail {
namespace {

using namespace std::literals;

enum class content { npy, npz, wav, flac, foreign };

struct signature {
  std::string_view magic;
  content kind;
  const char* name;
};

constexpr auto signatures = std::to_array<signature>({
    {"\x93NUMPY", content::npy, "npy"},
    {"PK\3\4", content::npz, "npz"},
    {"PK\5\6", content::npz, "npz"},
    {"RIFF", content::wav, "WAV"},
    {"RIFX", content::wav, "WAV"},
    {"RF64", content::wav, "WAV"},
    {"BW64", content::wav, "WAV"},
    {"fLaC", content::flac, "FLAC"},
    {"\x1f\x8b\x08\x00"sv, content::foreign, "gzip"},
    {"\x1f\x8b\x08\x08", content::foreign, "gzip"},
    {"\x28\xb5\x2f\xfd", content::foreign, "Zstandard"},
    {"\xfd\x37zXZ", content::foreign, "xz"},
    {"\x89HDF\r\n", content::foreign, "HDF5"},
    {"MATLAB 5.0 MAT", content::foreign, "MATLAB"},
    {"MATLAB 7.3 MAT", content::foreign, "MATLAB"},
    {"OggS\0"sv, content::foreign, "Ogg"},
});

/// How long a silent pipe of a given type may hold up opening. The writer of several FIFOs may be waiting for us to
/// open the next one.
constexpr auto magic_patience = 500ms;

const signature* find_signature(input& bytes, source::time_point deadline) {
  for (const signature& candidate : signatures) {
    if (bytes.starts_with(candidate.magic, deadline)) return &candidate;
  }
  return nullptr;
}

/// A pipe that was taken for raw samples before its first bytes came. Keeps a late header from passing as samples.
class presumed_raw final : public source {
 public:
  explicit presumed_raw(std::unique_ptr<input> bytes) : bytes_(std::move(bytes)) {}

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    const auto count = bytes_->read(into, deadline, stop);
    constexpr std::size_t magic_bytes = 6;
    if (!count || start_.size() == magic_bytes) return count;
    start_.append(reinterpret_cast<const char*>(into.data()), std::min(*count, magic_bytes - start_.size()));
    for (const signature& known : signatures) {
      if (known.kind != content::foreign && start_.starts_with(known.magic)) {
        bytes_->from().fail("holds "s + known.name + " data, not raw samples; leave out --type");
      }
    }
    return count;
  }

 private:
  std::unique_ptr<input> bytes_;
  std::string start_;
};

/// For formats that have no parts.
void check_whole(origin& from, const std::string& member, const read_options& options) {
  if (!member.empty()) from.refuse("only npz, record arrays and CSV have named parts such as " + excerpt(member));
  if (!options.column.empty()) from.refuse("has no named columns, so --column does not apply");
}

/// For formats that say for themselves what the options would.
samples check_described(origin& from, samples opened, const read_options& options, bool skipped = false) {
  const stream_format& format = opened.format;
  if (options.type && options.type->type != format.type) {
    from.notice("is read as its own type, "s.append(name_of(format.type)) + "; --type is for raw samples");
  }
  if (options.skip_bytes > 0 && !skipped) from.notice("has a header of its own, so --skip does not apply");
  if (options.channels && *options.channels != format.channels) {
    from.refuse("has " + counted(format.channels, "channel") + ", not the " + std::to_string(*options.channels) +
                " of --channels");
  }
  return opened;
}

bool exists(const std::string& path) {
  struct stat status{};
  return path == "-" || ::stat(path.c_str(), &status) == 0;
}

/// Splits `file:member`. A file whose own name has a colon comes first.
std::pair<std::string, std::string> split_name(const std::string& name) {
  if (exists(name)) return {name, ""};
  for (std::size_t colon = name.rfind(':'); colon != std::string::npos && colon > 0;
       colon = name.rfind(':', colon - 1)) {
    if (exists(name.substr(0, colon))) return {name.substr(0, colon), name.substr(colon + 1)};
  }
  return {name, ""};
}

samples open_signed(std::unique_ptr<input> bytes, content kind, const std::string& member,
                    const read_options& options) {
  if (kind == content::npy) return open_npy(std::move(bytes), member.empty() ? options.column : member);
  if (kind == content::npz) return open_npz(std::move(bytes), member, options.column);
  check_whole(bytes->from(), member, options);
  return kind == content::wav ? open_wav(std::move(bytes)) : open_codec(std::move(bytes));
}

/// Reads a pipe until its start is either not text, or text with a whole line that has a digit.
bool may_be_text(input& bytes) {
  constexpr std::size_t most_bytes = 4 << 10;
  for (std::size_t seen = 0; seen < most_bytes && bytes.peek(seen + 1).size() > seen;) {
    const std::string_view start = bytes.peek(most_bytes, std::chrono::steady_clock::now());
    if (!looks_like_text(start)) return false;
    if (start.find_first_of("\r\n", start.find_first_of("0123456789")) != std::string_view::npos) return true;
    seen = start.size();
  }
  return bytes.peek(most_bytes).find_first_of("\n,; ") != std::string_view::npos;
}

}  // namespace

samples open_samples(std::unique_ptr<input> bytes, const std::string& extension, const std::string& member,
                     const read_options& options) {
  origin& from = bytes->from();
  const auto conventional = type_of_extension(extension);
  const bool named_as_text = extension == ".csv" || extension == ".tsv" || extension == ".txt";
  const bool named_as_binary =
      extension == ".npy" || extension == ".npz" || extension == ".wav" || extension == ".flac";
  const bool typed = (options.type || conventional) && !named_as_text;
  const auto deadline =
      typed && !named_as_binary ? std::chrono::steady_clock::now() + magic_patience : source::time_point::max();

  const signature* found = find_signature(*bytes, deadline);
  if (found != nullptr && found->kind != content::foreign) {
    return check_described(from, open_signed(std::move(bytes), found->kind, member, options), options);
  }
  if (found != nullptr) {
    if (!options.type || !typed)
      from.fail("holds "s + found->name + " data, which must be unpacked or converted first");
    from.notice("is read as raw samples, though it starts like "s + found->name + " data");
  }
  if (typed) {
    check_whole(from, member, options);
    if (named_as_binary) from.notice("is read as raw samples, as it has no " + extension + " header");
    if (options.type && conventional && options.type->type != conventional) {
      from.notice("is read as --type says, though " + extension + " stands for " + std::string(name_of(*conventional)));
    }
    if (!bytes->random_access()) {
      bytes = std::make_unique<input>(from, std::make_unique<presumed_raw>(std::move(bytes)), options.stop);
    }
    return open_raw(std::move(bytes), options.type ? *options.type : stored_type{*conventional}, options);
  }
  if (named_as_binary)
    from.fail(bytes->peek(1).empty() ? "is empty" : "does not start with a " + extension + " header");
  if (extension == ".sigmf") from.fail("is a SigMF archive; unpack it with tar first");

  bytes->skip(options.skip_bytes);
  if (!named_as_text && !may_be_text(*bytes)) from.refuse(type_is_missing);
  if (!named_as_text && !extension.empty()) from.notice("is read as text; --type would read it as raw samples");
  samples table = open_csv(std::move(bytes), member.empty() ? options.column : member, options, named_as_text);
  return check_described(from, std::move(table), options, /*skipped=*/true);
}

samples open_named(origin& from, const std::string& name, const read_options& options) {
  const auto [path, member] = split_name(name);
  const std::string extension = extension_of(path);
  const sigmf_pair pair = sigmf_pair_of(path);
  const bool named_as_sigmf = path == pair.meta || path == pair.data;
  if ((named_as_sigmf || !exists(path)) && exists(pair.meta)) {
    check_whole(from, member, options);
    return check_described(from, open_sigmf(from, pair, options.stop), options);
  }
  auto bytes = std::make_unique<input>(from, open_bytes(from, path), options.stop);
  if (named_as_sigmf && !options.type) from.fail("its metadata, " + pair.meta + ", is missing; --type reads it as raw");
  return open_samples(std::move(bytes), extension, member, options);
}

}  // namespace sluice::io::detail
