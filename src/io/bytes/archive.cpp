#include "io/bytes/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <clocale>
#include <condition_variable>
#include <map>
#include <thread>

#include "io/bytes/layers.hpp"

namespace sluice::io::detail {
namespace {

/// Owns what a C library made.
template <class T, auto Free>
using c_owner = std::unique_ptr<T, std::integral_constant<decltype(Free), Free>>;

[[noreturn]] void damaged(const origin& from, const char* cause) {
  from.fail("is a cut-off or damaged archive or compressed file: {}", cause != nullptr ? cause : "it ends early");
}

/// zlib unpacks gzip, because libarchive does not verify its checksum.
conversion gunzip(const origin& from) {
  const std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* used) {
    inflateEnd(used);
    delete used;
  });
  if (inflateInit2(stream.get(), 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  return [&from, stream, status = Z_OK](std::string_view& rest, std::string& out, bool ended) mutable {
    out.resize(block_bytes);
    stream->next_out = reinterpret_cast<Bytef*>(out.data());
    stream->avail_out = out.size();
    do {
      if (status == Z_STREAM_END) {  // padding or another member may follow
        rest.remove_prefix(std::min(rest.find_first_not_of('\0'), rest.size()));
        if (rest.empty()) break;
        inflateReset(stream.get());
      }
      stream->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(rest.data()));
      stream->avail_in = rest.size();
      status = inflate(stream.get(), Z_NO_FLUSH);
      rest.remove_prefix(rest.size() - stream->avail_in);
      if (status < Z_OK && (status != Z_BUF_ERROR || ended)) damaged(from, stream->msg);
    } while (stream->avail_out > 0 && !rest.empty());
    out.resize(out.size() - stream->avail_out);
  };
}

/// libzstd unpacks zstd, because libarchive refuses the windows of `zstd --long`, which go up to 2 GiB.
conversion unzstd(const origin& from) {
  const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  return [&from, context, is_within_frame = false](std::string_view& rest, std::string& out, bool ended) mutable {
    if (rest.empty() && !is_within_frame) return;
    out.resize(block_bytes);
    ZSTD_inBuffer packed{rest.data(), rest.size(), 0};
    ZSTD_outBuffer room{out.data(), out.size(), 0};
    do {
      const std::size_t status = ZSTD_decompressStream(context.get(), &room, &packed);
      if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        from.fail("needs more memory to unpack than there is");
      if (ZSTD_isError(status) != 0) damaged(from, ZSTD_getErrorName(status));
      is_within_frame = status != 0;
    } while (room.pos < room.size && packed.pos < packed.size);
    rest.remove_prefix(packed.pos);
    out.resize(room.pos);
    if (ended && is_within_frame && out.empty()) damaged(from, nullptr);
  };
}

/// Reads the current entry of a tar or zip archive, or what a compressed file holds. It ignores deadlines.
class libarchive_reader {
 public:
  libarchive_reader(input_ptr bytes, bool has_members) : file_{std::move(bytes)}, has_members_(has_members) {}

  /// Null after the last.
  archive_entry* next_entry() {
    if (!archive_) open();
    archive_entry* entry = nullptr;
    // libarchive converts names to the thread's locale, and loses those that do not fit.
    locale_t const before = ::uselocale(utf8_.get());
    const int status = archive_read_next_header(archive_.get(), &entry);
    ::uselocale(before);
    check(status == ARCHIVE_WARN ? ARCHIVE_OK : status);
    if (status == ARCHIVE_EOF) return nullptr;
    if (has_members_) size_ = archive_entry_size(entry);
    return entry;
  }

  /// Where the bytes of `entry` start, if they are stored as they are.
  [[nodiscard]] std::optional<std::uint64_t> offset_of(archive_entry* entry) const {
    const bool packed = archive_format(archive_.get()) == ARCHIVE_FORMAT_ZIP &&
                        !std::string_view(archive_format_name(archive_.get())).ends_with("(uncompressed)");
    if (packed || archive_entry_is_encrypted(entry) != 0 || archive_entry_sparse_count(entry) != 0) return std::nullopt;
    return archive_filter_bytes(archive_.get(), 0);
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const { return size_; }
  [[nodiscard]] bool has_checksums() const { return archive_format(archive_.get()) == ARCHIVE_FORMAT_ZIP; }

  read_result read(std::span<std::byte> into, source::time_point /*deadline*/, const std::stop_token& stop) {
    file_.stop = stop;
    if (!archive_ && next_entry() == nullptr) return std::nullopt;
    const la_ssize_t count = archive_read_data(archive_.get(), into.data(), std::min(into.size(), 8 * block_bytes));
    check(count);
    delivered_ += count;
    if (count > 0 && delivered_ <= size_.value_or(endless)) return count;
    const bool whole = has_members_ ? size_ == delivered_ : archive_filter_bytes(archive_.get(), -1) == file_.position;
    if (!whole) damaged(file_.bytes->from(), "its length is wrong");
    return std::nullopt;
  }

 private:
  void open() {
    archive_.reset(archive_read_new());
    if (!archive_) throw std::bad_alloc();
    if (has_members_) {
      archive_read_support_format_tar(archive_.get());
      archive_read_support_format_zip_seekable(archive_.get());
      archive_read_set_seek_callback(archive_.get(), [](archive*, void* self, la_int64_t offset, int whence) {
        const la_int64_t position = static_cast<libarchive_reader*>(self)->file_.seek(offset, whence);
        return position < 0 ? ARCHIVE_FATAL : position;
      });
    } else {
      archive_read_support_format_empty(archive_.get());
      archive_read_support_format_raw(archive_.get());
      archive_read_support_filter_xz(archive_.get());
      archive_read_support_filter_bzip2(archive_.get());
    }
    const auto read_block = [](archive*, void* erased, const void** block) -> la_ssize_t {
      auto& self = *static_cast<libarchive_reader*>(erased);
      *block = self.block_.data();
      return self.file_.read(self.block_.data(), block_bytes);
    };
    check(archive_read_open(archive_.get(), this, nullptr, read_block, nullptr));
    if (!has_members_ && archive_filter_count(archive_.get()) < 2) damaged(file_.bytes->from(), "a bad header");
  }

  void check(la_ssize_t status) const {
    if (file_.failure) std::rethrow_exception(file_.failure);
    if (status < ARCHIVE_OK) damaged(file_.bytes->from(), archive_error_string(archive_.get()));
  }

  callback_file file_;
  bool has_members_;
  std::vector<std::byte> block_ = std::vector<std::byte>(block_bytes);
  c_owner<std::remove_pointer_t<locale_t>, ::freelocale> utf8_{::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)};
  c_owner<archive, archive_read_free> archive_;
  std::optional<std::uint64_t> size_;
  std::uint64_t delivered_ = 0;
};

/// Reads a source that ignores deadlines on a thread of its own, a block ahead.
class background_reader {
 public:
  explicit background_reader(input_ptr bytes)
      : bytes_(std::move(bytes)), worker_([this](const std::stop_token& leaving) { read_ahead(leaving); }) {}

  bool take(std::string& out, source::time_point deadline, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, deadline, [&] { return !ready_.empty() || ended_; });
    if (ready_.empty() && failure_) std::rethrow_exception(failure_);
    out.swap(ready_);
    changed_.notify_all();
    return !out.empty() || !ended_;
  }

 private:
  void read_ahead(const std::stop_token& leaving) {
    for (std::string block; !ended_ && !leaving.stop_requested();) {
      std::exception_ptr failure;
      try {
        append_some(*bytes_, block, forever, leaving);
      } catch (...) {
        failure = std::current_exception();
      }
      std::unique_lock lock(mutex_);
      changed_.wait(lock, leaving, [&] { return ready_.empty(); });
      failure_ = failure;
      ended_ = failure || block.empty();
      if (!ended_) ready_.swap(block);
      changed_.notify_all();
    }
  }

  input_ptr bytes_;
  std::mutex mutex_;  // guards the next three, which the worker alone sets
  std::string ready_;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::condition_variable_any changed_;
  std::jthread worker_;
};

}  // namespace

input_ptr decompressed(const input_ptr& packed) {
  origin& from = packed->from();
  if (packed->buffered().starts_with('\x1f')) return converted(packed, gunzip(from));
  if (!packed->buffered().starts_with('\xfd') && !packed->buffered().starts_with('B'))
    return converted(packed, unzstd(from));
  const auto reader = std::make_shared<libarchive_reader>(packed, /*has_members=*/false);
  input_ptr unpacked = streamed(from, std::bind_front(&libarchive_reader::read, reader));
  if (packed->random_access()) return unpacked;
  return batched(from, std::bind_front(&background_reader::take, std::make_shared<background_reader>(unpacked)));
}

std::vector<archive_member> list_members(const input_ptr& archive) {
  libarchive_reader walk(archive, /*has_members=*/true);
  std::vector<archive_member> members;
  std::map<std::string, std::size_t> last_entry;
  for (std::size_t index = 1; archive_entry* const entry = walk.next_entry(); ++index) {
    const char* const given = archive_entry_pathname(entry);
    const std::string name = given != nullptr ? given : std::to_string(index);
    last_entry[std::filesystem::path(name).lexically_normal()] = index;
    if (archive_entry_filetype(entry) == AE_IFREG)
      members.push_back({name, index, *walk.size(), walk.offset_of(entry)});
  }
  std::erase_if(members, [&](const archive_member& each) {
    return each.entry != last_entry[std::filesystem::path(each.name).lexically_normal()];
  });
  return members;
}

input_ptr open_member(const input_ptr& archive, const archive_member& member) {
  origin& from = archive->from();
  if (member.offset && (member.offset > archive->size() || member.bytes > *archive->size() - *member.offset))
    damaged(from, nullptr);
  const auto walk = std::make_shared<libarchive_reader>(archive, /*has_members=*/true);
  for (std::size_t index = 0; index < member.entry; ++index) walk->next_entry();
  if (!member.offset)
    return std::make_shared<input>(from, member.bytes, std::bind_front(&libarchive_reader::read, walk));
  // A run may read any part of the member, in any order, so its checksum is verified first.
  for (std::vector<std::byte> block(8 * block_bytes); walk->has_checksums() && walk->read(block, forever, from.stop);) {
    if (from.stop.stop_requested()) throw cancelled();
  }
  return joined(archive, {{*member.offset, member.bytes}});
}

}  // namespace sluice::io::detail
