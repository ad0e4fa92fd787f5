// The zip format, as far as npz files use it. Offsets are those of PKWARE's APPNOTE, section 4.3.

#include "io/npy/zip.hpp"

#include <zlib.h>

#include <algorithm>

#include "io/bytes/endian.hpp"
#include "io/bytes/layers.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

constexpr std::size_t max_directory_bytes = 64 << 20;

[[noreturn]] void damaged(const origin& from, const std::string& detail) {
  from.fail("is a cut-off or damaged npz: " + detail);
}

std::string record_at(input& archive, std::uint64_t offset, std::size_t bytes, std::string_view signature = "") {
  if (offset > *archive.size() || bytes > *archive.size() - offset) damaged(archive.from(), "it points past its end");
  std::string record(bytes, 0);
  archive.read_at(offset, std::as_writable_bytes(std::span(record)));
  if (!record.starts_with(signature)) damaged(archive.from(), "no record at byte " + std::to_string(offset));
  return record;
}

std::string read_directory(input& archive) {
  constexpr std::size_t end_bytes = 22;
  constexpr std::size_t locator_bytes = 20;
  const std::size_t tail_bytes = std::min<std::uint64_t>(*archive.size(), locator_bytes + end_bytes + 0xffff);
  const std::string tail = record_at(archive, *archive.size() - tail_bytes, tail_bytes);
  const std::size_t end = tail_bytes < end_bytes ? std::string::npos : tail.rfind("PK\5\6", tail_bytes - end_bytes);
  if (end == std::string::npos) damaged(archive.from(), "its list of members is missing");
  std::uint64_t bytes = load<std::uint32_t>(tail, end + 12);
  std::uint64_t offset = load<std::uint32_t>(tail, end + 16);
  if (end >= locator_bytes && tail.compare(end - locator_bytes, 4, "PK\6\7") == 0) {
    const std::string end64 = record_at(archive, load<std::uint64_t>(tail, end - locator_bytes + 8), 56, "PK\6\6");
    bytes = load<std::uint64_t>(end64, 40);
    offset = load<std::uint64_t>(end64, 48);
  }
  if (bytes > max_directory_bytes) archive.from().fail("its list of members is larger than 64 MiB");
  return record_at(archive, offset, bytes);
}

/// Replaces the sizes that did not fit into 32 bits.
void apply_zip64(std::string_view extras, zip_member& member) {
  for (std::size_t at = 0; at + 4 <= extras.size(); at += 4 + load<std::uint16_t>(extras, at + 2)) {
    if (load<std::uint16_t>(extras, at) != 1) continue;
    std::size_t next = at + 4;
    for (std::uint64_t* value : {&member.bytes, &member.stored_bytes, &member.header_offset}) {
      if (*value == 0xffffffff) *value = load<std::uint64_t>(extras, std::exchange(next, next + 8));
    }
  }
}

class inflated_source final : public source {
 public:
  inflated_source(std::unique_ptr<input> deflated, zip_member member)
      : deflated_(std::move(deflated)), member_(std::move(member)) {
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  inflated_source(const inflated_source&) = delete;
  inflated_source& operator=(const inflated_source&) = delete;
  ~inflated_source() override { inflateEnd(&stream_); }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return member_.bytes; }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    if (inflated_ == member_.bytes) return std::nullopt;
    const auto wanted = static_cast<uInt>(std::min<std::uint64_t>({into.size(), member_.bytes - inflated_, 4 << 20}));
    auto* out = reinterpret_cast<Bytef*>(into.data());
    stream_.next_out = out;
    stream_.avail_out = wanted;
    while (stream_.avail_out > 0) {
      if (stream_.avail_in == 0) {
        block_.clear();
        append_some(*deflated_, block_, deadline, stop);
        stream_.next_in = reinterpret_cast<Bytef*>(block_.data());
        stream_.avail_in = block_.size();
      }
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && (status != Z_STREAM_END || stream_.avail_out > 0)) {
        damaged(deflated_->from(), stream_.msg != nullptr ? stream_.msg : "a member ends early");
      }
    }
    checksum_ = crc32(checksum_, out, wanted);
    inflated_ += wanted;
    if (inflated_ == member_.bytes && checksum_ != member_.checksum) damaged(deflated_->from(), "wrong checksum");
    return wanted;
  }

 private:
  std::unique_ptr<input> deflated_;
  zip_member member_;
  z_stream stream_{};
  std::string block_;
  std::uint64_t inflated_ = 0;
  uLong checksum_ = 0;
};

}  // namespace

std::vector<zip_member> list_zip(input& archive) {
  const std::string directory = read_directory(archive);
  std::vector<zip_member> members;
  for (std::string_view rest = directory; !rest.empty();) {
    constexpr std::size_t fixed_bytes = 46;
    const std::size_t name_bytes = load<std::uint16_t>(rest, 28);
    const std::size_t extra_bytes = load<std::uint16_t>(rest, 30);
    const std::size_t entry_bytes = fixed_bytes + name_bytes + extra_bytes + load<std::uint16_t>(rest, 32);
    if (!rest.starts_with("PK\1\2") || entry_bytes > rest.size()) damaged(archive.from(), "a bad list of members");
    members.push_back({.name = std::string(rest.substr(fixed_bytes, name_bytes)),
                       .flags = load<std::uint16_t>(rest, 8),
                       .method = load<std::uint16_t>(rest, 10),
                       .checksum = load<std::uint32_t>(rest, 16),
                       .stored_bytes = load<std::uint32_t>(rest, 20),
                       .bytes = load<std::uint32_t>(rest, 24),
                       .header_offset = load<std::uint32_t>(rest, 42)});
    apply_zip64(rest.substr(fixed_bytes + name_bytes, extra_bytes), members.back());
    if (members.back().name == "[Content_Types].xml") archive.from().fail("is an office document; save it as CSV");
    rest.remove_prefix(entry_bytes);
  }
  return members;
}

std::unique_ptr<input> open_zip_member(std::unique_ptr<input> archive, const zip_member& member) {
  origin& from = archive->from();
  if ((member.flags & 1) != 0) from.fail("is encrypted");
  if (member.method != 0 && member.method != Z_DEFLATED) {
    from.fail("uses zip method " + std::to_string(member.method) + "; stored and deflated members can be read");
  }
  const std::string local = record_at(*archive, member.header_offset, 30, "PK\3\4");
  archive->skip(member.header_offset + local.size() + load<std::uint16_t>(local, 26) + load<std::uint16_t>(local, 28));
  archive->limit(member.stored_bytes, [&](std::uint64_t found) {
    if (found < member.stored_bytes) damaged(from, "a member reaches past its end");
  });
  const std::stop_token stop = archive->stop();
  if (member.method == 0) return std::make_unique<input>(from, std::move(archive), stop);

  constexpr std::uint64_t best_deflate_ratio = 1032;
  if (member.bytes / best_deflate_ratio > member.stored_bytes) {
    damaged(from, counted(member.stored_bytes, "byte") + " cannot inflate to " + std::to_string(member.bytes));
  }
  return std::make_unique<input>(from, std::make_unique<inflated_source>(std::move(archive), member), stop);
}

}  // namespace sluice::io::detail
