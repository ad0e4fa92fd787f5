#include "sluice/mpi/writer.hpp"

#include <fmt/core.h>

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <system_error>

#include "mpi/group.hpp"
#include "mpi/whole_pages.hpp"
#include "support/file_descriptor.hpp"

namespace sluice::mpi {
namespace {

/// A multiple of every sample's size.
constexpr std::size_t relayed_bytes = std::size_t{16} << 20U;

/// What a rank other than 0 writes to: the shared file, or a nameless one of its own. It is opened by the first write,
/// so a rank that has nothing to write needs no access.
class part_file {
 public:
  void place_in(std::string shared_path) { shared_path_ = std::move(shared_path); }

  /// Several threads may call it at once.
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
    open();
    check(file_.write_at(offset, bytes), "write");
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) const { check(file_.read_at(offset, into), "read"); }

  /// Closing is what sends a network file system the data, and where a full disk may show.
  void close() { check(file_.close(), "write"); }

 private:
  void open() {
    const std::lock_guard lock(opening_);
    if (file_) return;
    if (!shared_path_.empty()) {
      path_ = shared_path_;
      file_ = file_descriptor(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
      return check(file_ ? 0 : errno, "open", "; every rank must see the output's folder");
    }
    path_ = std::filesystem::temp_directory_path() / "sluice-part-XXXXXX";
    file_ = file_descriptor(::mkostemp(path_.data(), O_CLOEXEC));
    check(file_ ? 0 : errno, "create");
    ::unlink(path_.c_str());
  }

  void check(int code, const char* doing, const char* advice = "") const {
    if (code == 0) return;
    throw error(fmt::format("{}: cannot {}: {}{}", path_, doing, std::generic_category().message(code), advice));
  }

  std::string shared_path_;
  std::mutex opening_;
  std::string path_;
  file_descriptor file_;
};

class joint_writer final : public io::writer {
 public:
  joint_writer(MPI_Comm ranks, const std::function<std::unique_ptr<io::writer>()>& open, std::stop_token stop)
      : all_(ranks), stop_(std::move(stop)) {
    io::shared_output shared;
    std::string invitation;
    all_.together([&] {
      if (all_.leads()) whole_ = open();
      if (!all_.leads() || all_.size() == 1) return;
      invitation = whole_->invite().value_or("");
      if (invitation.empty()) shared = whole_->share().value_or(shared);
    });
    all_.broadcast(invitation, 0);
    is_store_ = !invitation.empty();
    if (is_store_) {
      all_.together([&] {
        if (!all_.leads()) (joined_ = open())->join(invitation);
      });
    }
    all_.broadcast(shared.path, 0);
    data_offset_ = all_.collect(shared.data_offset)[0];
    placed_ = all_.size() == 1 ? whole_->random_access() : is_store_ || !shared.path.empty();
    part_.place_in(std::move(shared.path));
    share_format();
  }

  [[nodiscard]] item_format carries() const override { return carries_; }
  [[nodiscard]] std::vector<std::string> files() const override {
    return whole_ ? whole_->files() : std::vector<std::string>();
  }

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override {
    if (whole_) return whole_->write(bytes, stop);
    if (placed_) throw usage_error("only rank 0 can append to a shared file");
    part_.write_at(kept_bytes_, bytes);
    kept_bytes_ += bytes.size();
  }

  [[nodiscard]] bool random_access() const override { return placed_; }

  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) override {
    if (!placed_) return writer::write_at(offset, bytes);
    return own() != nullptr ? own()->write_at(offset, bytes) : pages_.write_at(data_offset_ + offset, bytes);
  }

  [[nodiscard]] encoded_form* device_encoding() override {
    return placed_ && own() != nullptr ? own()->device_encoding() : nullptr;
  }

  void commit() override {
    const std::vector<std::uint64_t> kept = all_.collect(kept_bytes_);
    for (int rank = 1; rank < all_.size(); ++rank) relay(rank, kept[rank]);
    all_.together([&] { part_.close(); });
    if (placed_) write_leftovers();
    all_.together([&] {
      if (whole_) whole_->commit();
    });
  }

  [[nodiscard]] std::vector<std::string> notices() const override {
    return whole_ ? whole_->notices() : std::vector<std::string>();
  }

 private:
  [[nodiscard]] io::writer* own() const { return whole_ ? whole_.get() : joined_.get(); }

  /// Every rank must convert its part alike.
  void share_format() {
    if (whole_) carries_ = whole_->carries();
    const auto share = [this]<class T>(T& value) {
      static_assert(std::is_trivially_copyable_v<T>);
      std::string bytes(reinterpret_cast<const char*>(&value), sizeof value);
      all_.broadcast(bytes, 0);
      std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    };
    share(carries_.type);
    share(carries_.dims);
    share(carries_.scale);
    all_.broadcast(carries_.name, 0);
  }

  /// Rank 0 writes every page, or chunk of a store, that holds bytes of more than one rank.
  void write_leftovers() {
    std::vector<std::byte> left;
    all_.together([&] { left = joined_ ? joined_->leave() : pages_.take_leftovers(); });
    const std::vector<std::vector<std::byte>> leftovers = all_.gather(std::move(left));
    all_.together([&] {
      for (std::size_t rank = 1; whole_ && rank < leftovers.size(); ++rank) {
        if (is_store_) {
          whole_->take_over(leftovers[rank]);
          continue;
        }
        detail::whole_pages::write_leftovers(
            leftovers[rank], [&](std::uint64_t offset, auto bytes) { whole_->write_at(offset - data_offset_, bytes); });
      }
    });
  }

  void relay(int from, std::uint64_t bytes) {
    const bool sends = all_.rank() == from;
    std::vector<std::byte> piece;
    for (std::uint64_t offset = 0; offset < bytes; offset += relayed_bytes) {
      all_.together([&] {
        if (stop_.stop_requested()) throw cancelled();
        if (sends || whole_) piece.resize(std::min<std::uint64_t>(relayed_bytes, bytes - offset));
        if (sends) part_.read_at(offset, piece);
      });
      if (sends || whole_) all_.pass(piece, from);
      all_.together([&] {
        if (whole_) whole_->write(piece, stop_);
      });
    }
  }

  detail::group all_;
  std::stop_token stop_;
  std::unique_ptr<io::writer> whole_;   ///< On rank 0 alone.
  std::unique_ptr<io::writer> joined_;  ///< On the others, if it is a store that all can write.
  bool is_store_ = false;
  item_format carries_;
  part_file part_;
  detail::whole_pages pages_{[this](std::uint64_t offset, auto bytes) { part_.write_at(offset, bytes); }};
  std::uint64_t data_offset_ = 0;
  bool placed_ = false;
  std::uint64_t kept_bytes_ = 0;
};

}  // namespace

std::unique_ptr<io::writer> share_writer(MPI_Comm ranks, const std::function<std::unique_ptr<io::writer>()>& open,
                                         const std::stop_token& stop) {
  return std::make_unique<joint_writer>(ranks, open, stop);
}

std::unique_ptr<io::writer> open_writer(MPI_Comm ranks, const std::string& name, const io::stream_format& format,
                                        const std::stop_token& stop) {
  return share_writer(ranks, [&] { return io::open_writer(name, format, stop); }, stop);
}

}  // namespace sluice::mpi
