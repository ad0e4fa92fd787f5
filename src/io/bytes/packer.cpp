#include "io/bytes/packer.hpp"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <deque>
#include <future>
#include <utility>
#include <vector>

#include "sluice/error.hpp"
#include "sluice/support/threads.hpp"

namespace sluice::io::detail {
namespace {

using namespace std::literals;

unsigned packing_threads() { return std::min(usable_cores(), 16U); }

std::string little_endian_bytes(std::uint64_t number, std::size_t count) {
  std::string bytes;
  for (; bytes.size() < count; number >>= 8U) bytes += static_cast<char>(number);
  return bytes;
}

/// Blocks are deflated each on its own and end on a byte, so that they join into one stream.
class gzip_packer final : public packer {
 public:
  void add(std::span<const std::byte> bytes, const output& to) override {
    while (!bytes.empty()) {
      const std::size_t count = std::min(bytes.size(), gathered_bytes - gathered_.size());
      gathered_.append(reinterpret_cast<const char*>(bytes.data()), count);
      bytes = bytes.subspan(count);
      if (gathered_.size() < gathered_bytes) return;
      if (working_.size() == threads_) give_oldest(to);
      working_.push_back(std::async(std::launch::async, deflated, std::exchange(gathered_, {}), level, Z_SYNC_FLUSH));
    }
  }

  void end_member(const output& to) override {
    working_.push_back(std::async(std::launch::deferred, deflated, std::exchange(gathered_, {}), level, Z_FINISH));
    while (!working_.empty()) give_oldest(to);
    const std::string end = trailer(std::exchange(checksum_, 0), std::exchange(member_bytes_, 0));
    to(std::as_bytes(std::span(end)));
  }

  [[nodiscard]] std::string plain_member(std::string_view text) const override {
    const block whole = deflated(std::string(text), Z_NO_COMPRESSION, Z_FINISH);
    return std::string(magic).append(whole.packed).append(trailer(whole.checksum, whole.bytes));
  }

 private:
  static constexpr std::size_t gathered_bytes = 1 << 20;
  static constexpr int level = Z_DEFAULT_COMPRESSION;
  static constexpr std::string_view magic = "\x1f\x8b\x08\0\0\0\0\0\0\3"sv;

  struct block {
    std::string packed;
    uLong checksum = 0;
    std::size_t bytes = 0;
  };

  static block deflated(std::string text, int effort, int flush) {
    constexpr std::size_t flush_bytes = 16;
    auto* const first = reinterpret_cast<Bytef*>(text.data());
    block result{std::string(compressBound(text.size()) + flush_bytes, '\0'), crc32_z(0, first, text.size()),
                 text.size()};
    z_stream stream{.next_in = first,
                    .avail_in = static_cast<uInt>(text.size()),
                    .next_out = reinterpret_cast<Bytef*>(result.packed.data()),
                    .avail_out = static_cast<uInt>(result.packed.size())};
    if (deflateInit2(&stream, effort, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK) throw std::bad_alloc();
    const int status = deflate(&stream, flush);
    deflateEnd(&stream);
    if (status < Z_OK || stream.avail_out == 0) throw error("zlib could not compress a block");
    result.packed.resize(stream.total_out);
    return result;
  }

  static std::string trailer(uLong checksum, std::uint64_t bytes) {
    return little_endian_bytes(checksum, 4) + little_endian_bytes(bytes, 4);
  }

  void give_oldest(const output& to) {
    const block done = working_.front().get();
    working_.pop_front();
    if (member_bytes_ == 0) to(std::as_bytes(std::span(magic)));
    to(std::as_bytes(std::span(done.packed)));
    checksum_ = crc32_combine(checksum_, done.checksum, static_cast<z_off_t>(done.bytes));
    member_bytes_ += done.bytes;
  }

  std::size_t threads_ = packing_threads();
  std::string gathered_;
  std::deque<std::future<block>> working_;
  uLong checksum_ = 0;
  std::uint64_t member_bytes_ = 0;
};

class zstd_packer final : public packer {
 public:
  zstd_packer() {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_nbWorkers, static_cast<int>(packing_threads()));
  }

  void add(std::span<const std::byte> bytes, const output& to) override {
    for (ZSTD_inBuffer rest{bytes.data(), bytes.size(), 0}; rest.pos < rest.size;) step(rest, ZSTD_e_continue, to);
  }

  void end_member(const output& to) override {
    for (ZSTD_inBuffer nothing{}; step(nothing, ZSTD_e_end, to) != 0;) {
    }
  }

  /// A frame of one segment, which states its size in four bytes, with one raw block.
  [[nodiscard]] std::string plain_member(std::string_view text) const override {
    return ("\x28\xb5\x2f\xfd\xa0" + little_endian_bytes(text.size(), 4) +
            little_endian_bytes(text.size() << 3U | 1U, 3))
        .append(text);
  }

 private:
  std::size_t step(ZSTD_inBuffer& rest, ZSTD_EndDirective directive, const output& to) {
    ZSTD_outBuffer room{packed_.data(), packed_.size(), 0};
    const std::size_t left = ZSTD_compressStream2(context_.get(), &room, &rest, directive);
    if (ZSTD_isError(left) != 0) throw error("zstd could not compress: "s + ZSTD_getErrorName(left));
    to(std::span(packed_).first(room.pos));
    return left;
  }

  std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::vector<std::byte> packed_ = std::vector<std::byte>(1 << 20);
};

}  // namespace

std::unique_ptr<packer> packer_for(std::string_view extension) {
  if (extension == ".gz") return std::make_unique<gzip_packer>();
  if (extension == ".zst") return std::make_unique<zstd_packer>();
  return nullptr;
}

}  // namespace sluice::io::detail
