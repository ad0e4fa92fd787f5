// Picks the format of an input from its first bytes, its name and the options.

#include <unistd.h>

#include <algorithm>
#include <array>

#include "io/bytes/archive.hpp"
#include "io/bytes/posix.hpp"
#include "io/formats.hpp"
#include "io/sigmf.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

using namespace std::literals;

enum class content {
  plain,
  foreign,
  compressed,
  capture,
  archive,
  npy,
  wav,
  flac
};  // from `archive` on, they describe their samples

struct signature {
  std::string_view magic;  // in which ? is any byte
  content kind = content::plain;
  const char* name = "";
  const char* advice = "which must be unpacked or converted first";
  char first_byte_mask = '\xff';
};

constexpr const char* through_python =
    "which sluice does not read; convert it, or open it in Python with a library that does, and give that array to a "
    "pipeline";

constexpr auto signatures = std::to_array<signature>({
    {"\x93NUMPY", content::npy, "npy"},
    {"PK\3\4", content::archive, "npz or zip"},
    {"PK\5\6", content::archive, "npz or zip"},
    {"RIFF", content::wav, "WAV"},
    {"RIFX", content::wav, "WAV"},
    {"RF64", content::wav, "WAV"},
    {"BW64", content::wav, "WAV"},
    {"fLaC", content::flac, "FLAC"},
    {"\x1f\x8b\x08", content::compressed, "gzip"},
    {"\x28\xb5\x2f\xfd", content::compressed, "Zstandard"},
    {"\x50\x2a\x4d\x18", content::compressed, "Zstandard", "which must be unpacked first",
     '\xf0'},  // a skippable frame
    {"\xfd\x37zXZ", content::compressed, "xz"},
    {"BZh?1AY&SY", content::compressed, "bzip2"},
    {"BZh?\x17rE8P", content::compressed, "bzip2"},
    {"\xd4\xc3\xb2\xa1", content::capture, "pcap"},
    {"\xa1\xb2\xc3\xd4", content::capture, "pcap"},
    {"\x4d\x3c\xb2\xa1", content::capture, "pcap"},
    {"\xa1\xb2\x3c\x4d", content::capture, "pcap"},
    {"\n\r\r\n????\x4d\x3c\x2b\x1a", content::capture, "pcapng"},
    {"\n\r\r\n????\x1a\x2b\x3c\x4d", content::capture, "pcapng"},
    {"\x89HDF\r\n", content::foreign, "HDF5", "which is read only from a plain file, and by a build with libhdf5"},
    {"MATLAB ?.? MAT", content::foreign, "MATLAB", "which sluice reads only as HDF5; save it with -v7.3"},
    {"\x04\x22\x4d\x18", content::foreign, "LZ4 frame", "which sluice does not read; unpack it with lz4 -d"},
    {"\x02\x21\x4c\x18", content::foreign, "LZ4 frame", "which sluice does not read; unpack it with lz4 -d"},
    {"7z\xbc\xaf\x27\x1c", content::foreign, "7z"},
    {"Rar!\x1a\x07", content::foreign, "RAR"},
    {"OggS\0"sv, content::foreign, "Ogg"},
    {"FORM????AIF", content::foreign, "AIFF"},
    {"ID3?\0?\0"sv, content::foreign, "MP3"},
    {"II*\0"sv, content::foreign, "TIFF", through_python},
    {"MM\0*"sv, content::foreign, "TIFF", through_python},
    {"II+\0\x08\0"sv, content::foreign, "TIFF", through_python},
    {"MM\0+\0\x08"sv, content::foreign, "TIFF", through_python},
    {"PAR1\x15", content::foreign, "Parquet", through_python},
    {"ARROW1\0\0"sv, content::foreign, "Arrow", through_python},
    {"CDF\1", content::foreign, "netCDF-3", through_python},
    {"CDF\2", content::foreign, "netCDF-3", through_python},
    {"CDF\5", content::foreign, "netCDF-3", through_python},
    {"SIMPLE  =                    T", content::foreign, "FITS", through_python},
    {"TDSm?\0\0\0"sv, content::foreign, "TDMS", through_python},
    {"SQLite format 3\0"sv, content::foreign, "SQLite", through_python},
    {"\x89PNG\r\n", content::foreign, "PNG", through_python},
    {"\xff\xd8\xff???JFIF", content::foreign, "JPEG", through_python},
    {"\xff\xd8\xff???Exif", content::foreign, "JPEG", through_python},
});

constexpr std::array compression_suffixes{".gz", ".zst", ".xz", ".bz2"};
constexpr std::array text_extensions{".csv", ".tsv", ".txt"};
constexpr std::array headed_extensions{".npy", ".npz", ".wav", ".flac", ".sigmf", ".tar"};
constexpr std::size_t tar_header_bytes = 512;

/// How long a silent pipe of a given type may hold up opening. The writer of several FIFOs may be waiting for us to
/// open the next one.
constexpr auto magic_patience = 500ms;

/// Waits for no more bytes than it takes to tell, and gives nothing if the time is up before that.
/// The magic of tar lies too far in to wait for, but its writers send whole headers.
std::optional<signature> find_signature(input& bytes, source::time_point deadline, const std::stop_token& stop) {
  for (const signature& known : signatures) {
    for (std::size_t at = 0;; ++at) {
      if (at == known.magic.size()) return known;
      if (!bytes.fill(at + 1, deadline, stop)) return std::nullopt;
      if (at == bytes.buffered().size()) break;
      const char found =
          at == 0 ? static_cast<char>(bytes.buffered()[0] & known.first_byte_mask) : bytes.buffered()[at];
      if (known.magic[at] != '?' && known.magic[at] != found) break;
    }
  }
  const std::string_view magic = bytes.buffered().substr(std::min<std::size_t>(257, bytes.buffered().size()));
  const bool is_tar = magic.starts_with("ustar\0"sv) || magic.starts_with("ustar  \0"sv);
  return is_tar ? signature{"", content::archive, "tar"} : signature{};
}

/// A pipe that was taken for raw samples before its first bytes came. Keeps a late header from passing as samples.
input_ptr presumed_raw(input_ptr bytes) {
  return streamed(bytes->from(), [bytes, unpacked = false](auto into, auto deadline, auto& stop) mutable {
    while (bytes->position() == 0) {
      const auto found = find_signature(*bytes, deadline, stop);
      if (!found) return read_result(0);
      if (found->kind == content::foreign) bytes->from().fail("holds {} data, {}", found->name, found->advice);
      if (found->kind == content::capture) bytes->from().fail("holds a capture, whose header came late; give --port");
      if (found->kind > content::compressed)
        bytes->from().fail("holds {} data, not raw samples; leave out --type", found->name);
      if (found->kind != content::compressed || std::exchange(unpacked, true)) break;
      bytes = decompressed(bytes);
    }
    return bytes->read(into, deadline, stop);
  });
}

/// For formats that have no parts.
void check_whole(origin& from, const std::string& member, const read_options& options) {
  if (!member.empty()) from.refuse("only archives, record arrays and CSV have named parts such as {}", excerpt(member));
  if (!options.column.empty()) from.refuse("has no named columns, so --column does not apply");
}

samples described(origin& from, samples opened, const read_options& options, bool skipped = false) {
  move_axis_first(from, opened, options);
  check_described(from, opened.format, options, skipped);
  return opened;
}

bool exists(const std::string& path) { return path == "-" || ::access(path.c_str(), F_OK) == 0; }

std::string without_compression_suffix(const std::string& path) {
  return std::ranges::count(compression_suffixes, extension_of(path)) != 0 ? path.substr(0, path.rfind('.')) : path;
}

/// Splits `file:member`, or gives nothing if there is no such file. A file whose own name has a colon comes first.
std::optional<input_name> split_name(const std::string& name) {
  for (std::size_t end = name.size(); end != std::string::npos && end > 0; end = name.rfind(':', end - 1)) {
    if (exists(name.substr(0, end)))
      return input_name{name.substr(0, end), name.substr(std::min(end + 1, name.size()))};
  }
  return std::nullopt;
}

/// The parts of an archive are its SigMF recordings, or else its files, of which arrays go without their extension.
samples open_archive(const input_ptr& bytes, const std::string& wanted, const read_options& options, captures packets) {
  origin& from = bytes->from();
  const input_ptr archive = with_random_access(bytes);
  const std::vector<archive_member> members = list_members(archive);
  const auto open = [&](const std::string& path) {
    const auto found = std::ranges::find(members, path, &archive_member::name);
    return found == members.end() ? nullptr : open_member(archive, *found);
  };
  const auto is_recording = [](const archive_member& each) { return extension_of(each.name) == ".sigmf-meta"; };
  const bool has_recordings = std::ranges::any_of(members, is_recording);
  const auto part_name = [&](const std::string& path) {
    return path.ends_with(has_recordings ? ".sigmf-meta" : ".npy") ? path.substr(0, path.rfind('.')) : path;
  };
  std::vector<std::string> paths;
  std::vector<std::string> parts;
  for (const archive_member& each : members) {
    if (each.name == "[Content_Types].xml") from.fail("is an office document; save it as CSV");
    const bool from_macos = ("/" + each.name).find("/._") != std::string::npos;
    if (!from_macos && is_recording(each) == has_recordings) parts.push_back(part_name(paths.emplace_back(each.name)));
  }
  const bool exact = std::ranges::count(parts, wanted) != 0;
  const std::string part = exact ? wanted : wanted.substr(0, wanted.find(':'));
  const std::string& path =
      paths[pick(from, parts, exact ? part : part_name(part), has_recordings ? "recording" : "member")];
  const input_name inner{path, wanted.substr(std::min(part.size() + 1, wanted.size())), /*in_archive=*/true,
                         /*unpacked=*/false, packets};
  if (!has_recordings) return open_samples(open(path), inner, options);
  check_whole(from, inner.member, options);
  return described(from, open_sigmf(from, sigmf_pair_of(path), open), options);
}

}  // namespace

samples open_samples(const input_ptr& bytes, input_name name, const read_options& options) {
  origin& from = bytes->from();
  const std::string extension = extension_of(name.path);
  const bool named_as_text = std::ranges::count(text_extensions, extension) != 0;
  const bool named_as_headed = std::ranges::count(headed_extensions, extension) != 0;
  const bool typed = (options.type || convention_of(name.path).type) && !named_as_text;
  const bool patient = !typed || named_as_headed || name.unpacked || name.packets == captures::expected;
  if (extension == ".sigmf" || extension == ".tar") bytes->peek(tar_header_bytes);

  const auto found =
      find_signature(*bytes, patient ? forever : std::chrono::steady_clock::now() + magic_patience, from.stop);
  if (!found && from.stop.stop_requested()) throw cancelled();
  const content kind = found ? found->kind : content::plain;
  if (kind == content::compressed && !std::exchange(name.unpacked, true)) {
    name.path = without_compression_suffix(name.path);
    return open_samples(decompressed(bytes), name, options);
  }
  if (kind == content::archive && !name.in_archive) return open_archive(bytes, name.member, options, name.packets);
  if (options.as_bytes) check_whole(from, name.member, options);
  if (options.as_bytes) return open_raw(bytes, {.type = sample_type::u8}, {.skip_bytes = options.skip_bytes});
  if (kind == content::capture && name.packets != captures::unknown) {
    check_whole(from, name.member, options);
    if (options.axis.value_or(0) != 0) from.refuse("is a capture, whose items come in order, so --axis does not apply");
    samples packets = open_raw(bytes, {.type = sample_type::u8}, {});
    packets.is_capture = true;
    return packets;
  }
  const std::string& column = name.member.empty() ? options.column : name.member;
  if (kind == content::npy) return described(from, open_npy(bytes, column), options);
  if (kind > content::archive || typed) check_whole(from, name.member, options);
  if (kind > content::archive)
    return described(from, kind == content::wav ? open_wav(bytes) : open_codec(bytes), options);
  if (kind != content::plain) {
    // Samples may start like a container by chance, and those inside one may be wanted.
    const bool insists = kind != content::foreign || options.skip_bytes != 0 || convention_of(name.path).type;
    if (!options.type || !typed || !insists) from.fail("holds {} data, {}", found->name, found->advice);
    from.notice("is read as raw samples, though it starts like {} data", found->name);
  }
  if (typed) {
    if (named_as_headed || name.path != without_compression_suffix(name.path)) {
      from.notice("is read as raw samples, as it has no {} header", extension);
    }
    return open_raw(found ? bytes : presumed_raw(bytes), convention_of(name.path), options);
  }
  if (named_as_headed && bytes->peek(1).empty()) from.fail("is empty");
  if (named_as_headed) from.fail("does not start with a {} header", extension);

  bytes->skip(options.skip_bytes);
  samples table = open_csv(bytes, column, options, named_as_text);
  if (!named_as_text && !extension.empty()) from.notice("is read as text; --type would read it as raw samples");
  return described(from, std::move(table), options, /*skipped=*/true);
}

samples open_named(origin& from, const std::string& given, const read_options& options, captures packets) {
  const std::optional<input_name> existing = split_name(given);
  input_name name = existing.value_or(input_name{given});
  name.packets = packets;
  // Either file of a recording may be compressed.
  const auto stored_as = [](const std::string& path) {
    const auto* suffix = std::ranges::find_if(compression_suffixes, [&](auto each) { return exists(path + each); });
    return exists(path) ? path : suffix != compression_suffixes.end() ? path + *suffix : "";
  };
  const auto open = [&](const std::string& path) -> input_ptr {
    if (stored_as(path).empty()) return nullptr;
    auto bytes = open_bytes(from, path == without_compression_suffix(name.path) ? name.path : stored_as(path));
    const auto found = find_signature(*bytes, bytes->size() ? forever : std::chrono::steady_clock::now(), from.stop);
    return found && found->kind == content::compressed ? decompressed(bytes) : bytes;
  };
  const std::string path = existing ? without_compression_suffix(name.path) : name.path;
  const sigmf_pair pair = sigmf_pair_of(path);
  const bool named_as_sigmf = !options.as_bytes && (path == pair.meta || path == pair.data);
  if ((named_as_sigmf || !existing) && !stored_as(pair.meta).empty()) {
    check_whole(from, name.member, options);
    return described(from, open_sigmf(from, pair, open), options);
  }
  auto bytes = open_bytes(from, name.path);
  if (named_as_sigmf && !options.type) from.fail("its metadata, {}, is missing; --type reads it as raw", pair.meta);
  return open_samples(bytes, name, options);
}

}  // namespace sluice::io::detail
