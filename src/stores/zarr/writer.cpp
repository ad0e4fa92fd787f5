#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <random>

#include "sluice/stores/zarr.hpp"
#include "stores/chunk_writer.hpp"
#include "stores/messages.hpp"
#include "stores/zarr/nodes.hpp"
#include "support/printable.hpp"
#include "support/stored_file.hpp"

namespace sluice::zarr {
namespace detail {
namespace {

namespace fs = std::filesystem;

chunk_codec codec_for(io::compression asked) {
  switch (asked) {
    case io::compression::none: return chunk_codec::none;
    case io::compression::zstd: return chunk_codec::zstd;
    case io::compression::gzip: return chunk_codec::gzip;
    case io::compression::lz4: break;
  }
  return chunk_codec::blosc_lz4;
}

/// Whether an array's folder may hold something of that name without its user having put it there.
bool belongs_to_array(const std::string& name) {
  const std::size_t digits = name.starts_with("c.") ? 2 : 0;
  return name == "zarr.json" || name == ".zarray" || name == ".zattrs" || name == ".DS_Store" || name == "c" ||
         name.find_first_not_of("0123456789.", digits) == std::string::npos;
}

/// Other processes may still be adding to it, so it first loses the name that they know. Returns an `errno`.
int remove_shared_folder(const fs::path& folder) {
  std::error_code failure;
  const fs::path renamed = folder.string() + ".removed";
  fs::rename(folder, renamed, failure);
  fs::remove_all(failure ? folder : renamed, failure);
  return failure.value();
}

/// The chunks go to a folder beside the output, which gets its metadata and its name last.
class store_writer final : public chunk_writer {
 public:
  store_writer(const std::string& name, const io::stream_format& format, chunk_codec codec)
      : chunk_writer(name, format, codec), name_(name), stored_(format), grid_(grid_of(most_values)) {
    if (name.empty()) throw usage_error("an output needs a name");
    stored_.type = type();
    keys_ = {.shape = grid_.shape(), .key_prefix = "c"};
    std::error_code failure;
    target_ = fs::absolute(name);
    for (int hops = 0; hops < 40; ++hops) {  // A link is followed, even to a folder that does not exist yet.
      if (!target_.has_filename()) target_ = target_.parent_path();
      if (!fs::is_symlink(target_, failure)) break;
      target_ = target_.parent_path() / fs::read_symlink(target_);
    }
    check_target();
    for (std::random_device random; folder_.empty();) {
      const std::string path = fmt::format("{}.{:08x}.partial", target_.string(), random());
      if (::mkdir(path.c_str(), 0777) == 0) folder_ = path;
      check(folder_.empty() && errno != EEXIST ? errno : 0, "create");
    }
    // The new folder takes an older one's place in this respect too, before anything is in it.
    if (const fs::file_status older = fs::status(target_, failure); fs::exists(older)) {
      fs::permissions(folder_, older.permissions(), failure);
    }
  }
  store_writer(const store_writer&) = delete;
  store_writer& operator=(const store_writer&) = delete;
  ~store_writer() override { discard(); }

  [[nodiscard]] std::vector<std::string> files() const override {
    return {target_, target_ / "zarr.json", target_ / ".zarray"};
  }
  [[nodiscard]] std::vector<std::string> notices() const override { return notices_; }

  std::optional<std::string> invite() override {
    check(::mkdir(drafts().c_str(), 0777) == 0 || errno == EEXIST ? 0 : errno, "create");
    return folder_.filename();
  }
  void join(const std::string& invitation) override {
    discard();
    folder_ = beside_target(invitation);
    stays_ = has_joined_ = true;
    if (!fs::is_directory(drafts())) fail(name_, "cannot be joined: every process must see the output's folder");
  }

 private:
  void check(int code, const char* doing) const {
    if (code != 0) fail(name_, fmt::format("cannot {}: {}", doing, reason_for(code)));
  }

  [[nodiscard]] fs::path beside_target(const std::string& name) const {
    if (!name.starts_with(target_.filename().string() + ".") || !name.ends_with(".partial") ||
        name.find('/') != std::string::npos) {
      refuse("was begun under another name");
    }
    return target_.parent_path() / name;
  }

  /// Where those that have joined write a chunk before it gets its name. So it is whole even if one of them dies while
  /// writing it again, and none can change the store once this folder has gone.
  [[nodiscard]] fs::path drafts() const { return folder_ / "drafts"; }

  void discard() {
    if (!stays_) remove_shared_folder(folder_);
  }

  /// Returns whether there is something to replace.
  bool check_target() const {
    std::error_code failure;
    if (!fs::exists(target_, failure)) return false;
    if (!fs::is_directory(target_)) refuse("is a file, and a Zarr store is a folder; remove it or pick another name");
    check(::access(target_.c_str(), R_OK | W_OK | X_OK) == 0 ? 0 : errno, "replace");
    if (fs::is_empty(target_)) return true;
    const fs::path file = metadata_file(target_);
    if (file.empty()) refuse("is a folder but not a Zarr store, so it is not replaced");
    if (file.filename() != ".zarray" && load_json(name_, file)["node_type"] != "array") {
      refuse("is a Zarr group, which one array does not replace; remove it or pick another name");
    }
    for (const fs::path& member : fs::directory_iterator(target_)) {
      if (belongs_to_array(member.filename())) continue;
      refuse(fmt::format("is not replaced, since '{}' in it is no part of a Zarr array", member.filename().string()));
    }
    return true;
  }

  [[nodiscard]] std::string key_of(std::uint64_t chunk) const {
    coordinates index{};
    for (std::size_t axis = grid_.counts().size(); axis-- > 1; chunk /= grid_.counts()[axis]) {
      index[axis] = chunk % grid_.counts()[axis];
    }
    index[0] = chunk;
    return keys_.key_of(index);
  }

  void write_file(const fs::path& name, std::span<const std::byte> bytes) const {
    file_descriptor file(::open((folder_ / name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    check(file ? file.write_at(0, bytes) : errno, "write");
    check(file.close(), "write");
  }

  void put(std::uint64_t chunk, std::span<const std::byte> stored) override {
    if (!has_joined_) return write_file(key_of(chunk), stored);
    const fs::path draft = drafts() / fmt::format("{}.{:08x}", chunk, std::random_device()());
    write_file(draft, stored);
    check(std::rename(draft.c_str(), (folder_ / key_of(chunk)).c_str()) == 0 ? 0 : errno, "write");
  }

  void finish(const extents& shape) override {
    check(remove_shared_folder(drafts()), "create");
    if (shape.empty()) fs::rename(folder_ / key_of(0), folder_ / "c");
    stored_.shape = shape;
    const std::string text = write_metadata(stored_, shape.empty() ? shape : chunk_shape(), codec());
    write_file("zarr.json", std::as_bytes(std::span(text)));
    stays_ = true;
    try {
      check_target() ? replace_target()
                     : check(std::rename(folder_.c_str(), target_.c_str()) == 0 ? 0 : errno, "create");
    } catch (const std::exception& failure) {
      throw error(printable(fmt::format("{}; the result is kept as {}", failure.what(), folder_.string())));
    }
  }

  /// In one step where the file system can, which NFS cannot.
  void replace_target() {
    fs::path older = folder_;
    if (::renameat2(AT_FDCWD, folder_.c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) != 0) {
      older.replace_extension(".replaced");
      check(std::rename(target_.c_str(), older.c_str()) == 0 ? 0 : errno, "replace");
      if (std::rename(folder_.c_str(), target_.c_str()) != 0) {
        const int code = errno;
        std::ignore = std::rename(older.c_str(), target_.c_str());
        check(code, "replace");
      }
    }
    std::error_code failure;
    fs::remove_all(older, failure);
    if (!failure) return;
    notices_.push_back(
        printable(fmt::format("{}: what it replaced is left in {}: {}", name_, older.string(), failure.message())));
  }

  /// The sizes of the files from `first` on. Nothing if one is missing.
  [[nodiscard]] std::optional<std::uint64_t> sizes_in(const fs::path& folder, std::uint64_t first,
                                                      std::uint64_t end) const {
    std::uint64_t bytes = 0;
    std::error_code failure;
    for (; first < end && !failure; ++first) bytes += fs::file_size(folder / key_of(first), failure);
    return failure ? std::nullopt : std::optional(bytes);
  }

  [[nodiscard]] std::uint64_t samples_in(const fs::path& folder, std::uint64_t chunks) const {
    constexpr std::uint64_t most_samples = 8;
    std::uint64_t sum = 0;
    for (std::uint64_t chunk = 0; chunk < chunks; chunk += chunks / most_samples + 1) {
      const stored_file file(folder / key_of(chunk), O_RDONLY);
      sum = 31 * sum + file.checksum_of_samples(0, file.size());
    }
    return sum;
  }

  std::vector<std::byte> keep(std::uint64_t chunks) override {
    if (!lock_) lock_.emplace(folder_, O_RDONLY).lock();
    const file_descriptor folder(::open(folder_.c_str(), O_RDONLY | O_CLOEXEC));
    check(folder && ::syncfs(folder.get()) == 0 ? 0 : errno, "write");
    const std::optional<std::uint64_t> more = sizes_in(folder_, kept_chunks_, chunks);
    if (!more) fail(name_, fmt::format("chunks have gone from {}", folder_.string()));
    kept_chunks_ = chunks;
    kept_bytes_ += *more;
    stays_ = true;
    sluice::detail::field_writer fields;
    fields.put_text(folder_.filename());
    fields.put_number(kept_bytes_);
    fields.put_number(samples_in(folder_, chunks));
    return std::move(fields.bytes);
  }

  void resume(std::uint64_t chunks, std::span<const std::byte> kept) override {
    sluice::detail::field_reader fields(kept, "the checkpoint was taken with another kind of sink");
    const fs::path begun = beside_target(fields.take_text());
    const std::uint64_t bytes = fields.take_number();
    const auto holds_them = [&, samples = fields.take_number()](const fs::path& folder) {
      return sizes_in(folder, 0, chunks) == bytes && samples_in(folder, chunks) == samples;
    };
    if (fs::is_directory(fs::symlink_status(begun)) && holds_them(begun)) {
      if (begun != folder_) {
        stored_file found(begun, O_RDONLY);
        found.lock();
        discard();
        lock_ = std::move(found);
        folder_ = begun;
      }
      stays_ = true;
    } else if (holds_them(target_)) {  // The run went on to its end, and so they are in the output.
      for (std::uint64_t chunk = 0; chunk < chunks; ++chunk) {
        fs::copy_file(target_ / key_of(chunk), folder_ / key_of(chunk), fs::copy_options::overwrite_existing);
      }
    } else {
      refuse(fmt::format("the results before the checkpoint were kept in {}, which is missing or has changed",
                         begun.string()));
    }
    kept_chunks_ = chunks;
    kept_bytes_ = bytes;
  }

  std::string name_;
  io::stream_format stored_;
  chunk_grid grid_;  // Its first axis does not count.
  array_metadata keys_;
  fs::path target_;
  fs::path folder_;
  bool stays_ = false;  // The folder is the output now, or a checkpoint or another process needs it.
  bool has_joined_ = false;
  std::optional<stored_file> lock_;  // Of a folder that a checkpoint names.
  std::uint64_t kept_chunks_ = 0;
  std::uint64_t kept_bytes_ = 0;
  std::vector<std::string> notices_;
};

}  // namespace
}  // namespace detail

std::unique_ptr<io::writer> open_writer(const std::string& name, const io::stream_format& format,
                                        const io::write_options& options) {
  return std::make_unique<detail::store_writer>(name, format,
                                                detail::codec_for(options.compress.value_or(io::compression::lz4)));
}

}  // namespace sluice::zarr
