#include "sluice/mpi/writer.hpp"

#include <fmt/core.h>

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "mpi/group.hpp"
#include "sluice/detail/output_parts.hpp"
#include "support/file_descriptor.hpp"

namespace sluice::mpi {
namespace {

/// A multiple of every sample's size.
constexpr std::size_t relayed_bytes = std::size_t{16} << 20U;

/// A nameless file, in which a rank keeps a part that only rank 0 can write. The first write makes it.
class kept_part {
 public:
  void append(std::span<const std::byte> bytes) {
    if (!file_) {
      path_ = std::filesystem::temp_directory_path() / "sluice-part-XXXXXX";
      file_ = file_descriptor(::mkostemp(path_.data(), O_CLOEXEC));
      check(file_ ? 0 : errno, "create");
      ::unlink(path_.c_str());
    }
    check(file_.write_at(bytes_, bytes), "write");
    bytes_ += bytes.size();
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) const { check(file_.read_at(offset, into), "read"); }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  void check(int code, const char* doing) const {
    if (code != 0) throw error(fmt::format("{}: cannot {}: {}", path_, doing, std::generic_category().message(code)));
  }

  std::string path_;
  file_descriptor file_;
  std::uint64_t bytes_ = 0;
};

class joint_writer final : public io::writer {
 public:
  joint_writer(MPI_Comm ranks, const std::function<std::unique_ptr<io::writer>()>& open, std::stop_token stop)
      : all_(ranks), stop_(std::move(stop)) {
    all_.together([&] {
      if (all_.leads()) whole_ = open();
      if (all_.leads() && all_.size() > 1) invitation_ = io::detail::invite_to_parts(*whole_);
    });
    all_.broadcast(invitation_, 0);
    all_.together([&] {
      if (!all_.leads() && !invitation_.empty()) part_ = io::detail::open_part(invitation_, open);
    });
    placed_ = all_.size() == 1 ? whole_->random_access() : !invitation_.empty();
    share_format();
  }

  [[nodiscard]] item_format carries() const override { return carries_; }
  [[nodiscard]] std::vector<std::string> files() const override {
    return whole_ ? whole_->files() : std::vector<std::string>();
  }

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override {
    if (whole_) return whole_->write(bytes, stop);
    if (placed_) throw usage_error("only rank 0 can append to a shared file");
    kept_.append(bytes);
  }

  [[nodiscard]] bool random_access() const override { return placed_; }

  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) override {
    placed_ ? own()->write_at(offset, bytes) : writer::write_at(offset, bytes);
  }

  [[nodiscard]] encoded_form* device_encoding() override { return placed_ ? own()->device_encoding() : nullptr; }

  void commit() override {
    const std::vector<std::uint64_t> kept = all_.collect(kept_.bytes());
    for (int rank = 1; rank < all_.size(); ++rank) relay(rank, kept[rank]);
    if (placed_) write_leftovers();
    all_.together([&] {
      if (whole_) whole_->commit();
    });
  }

  [[nodiscard]] std::vector<std::string> notices() const override {
    return whole_ ? whole_->notices() : std::vector<std::string>();
  }

 private:
  [[nodiscard]] io::writer* own() const { return whole_ ? whole_.get() : part_.get(); }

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
    all_.together([&] {
      if (part_) left = part_->leave();
    });
    const std::vector<std::vector<std::byte>> leftovers = all_.gather(std::move(left));
    all_.together([&] {
      for (std::size_t rank = 1; whole_ && rank < leftovers.size(); ++rank)
        io::detail::take_over_part(*whole_, invitation_, leftovers[rank]);
    });
  }

  void relay(int from, std::uint64_t bytes) {
    const bool sends = all_.rank() == from;
    std::vector<std::byte> piece;
    for (std::uint64_t offset = 0; offset < bytes; offset += relayed_bytes) {
      all_.together([&] {
        if (stop_.stop_requested()) throw cancelled();
        if (sends || whole_) piece.resize(std::min<std::uint64_t>(relayed_bytes, bytes - offset));
        if (sends) kept_.read_at(offset, piece);
      });
      if (sends || whole_) all_.pass(piece, from);
      all_.together([&] {
        if (whole_) whole_->write(piece, stop_);
      });
    }
  }

  detail::group all_;
  std::stop_token stop_;
  std::unique_ptr<io::writer> whole_;  ///< On rank 0 alone.
  std::unique_ptr<io::writer> part_;   ///< On the others, if all can write it.
  kept_part kept_;
  std::string invitation_;
  item_format carries_;
  bool placed_ = false;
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
