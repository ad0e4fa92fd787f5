// Sources that Python's threads fill, and a sink that calls Python. A run's threads copy from the sources without the
// GIL. A failure in Python is raised again by a callback, when the run reaches its place.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "python/native/arrays.hpp"
#include "python/native/parts.hpp"
#include "sluice/plan/stage.hpp"

namespace sluice::binding {
namespace {

using namespace nb::literals;
using byte_array = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

[[noreturn]] void raise_failure(std::uint64_t callback, std::size_t index) {
  call_back(callback, [&] { return nb::make_tuple(index); });
  throw cancelled();
}

/// An array that Python loads in blocks. Those after a block that is read are asked for early.
class block_source final : public source {
 public:
  /// `starts` has the first byte of each block, and then the end. So many blocks are loaded `ahead`, and so many that
  /// have been read are `kept`.
  block_source(const port& item, const std::vector<nb::bytes>& files, std::vector<std::uint64_t> starts,
               std::size_t ahead, std::size_t kept, std::uint64_t on_failure)
      : format_{.type = item.type, .dims = item.dims, .name = item.name},
        starts_(std::move(starts)),
        ahead_(ahead),
        kept_(kept),
        on_failure_(on_failure),
        was_wanted_(starts_.size() - 1) {
    for (const nb::bytes& each : files) files_.emplace_back(each.c_str(), each.size());
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return starts_.back(); }
  [[nodiscard]] bool random_access() const override { return true; }
  [[nodiscard]] item_format carries() const override { return format_; }
  [[nodiscard]] std::vector<std::string> files() const override { return files_; }
  std::optional<std::size_t> read(std::span<std::byte>, time_point, const std::stop_token&) override {
    throw error("a lazy array is read by position");
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    while (!into.empty()) {
      const std::size_t index = std::ranges::upper_bound(starts_, offset) - starts_.begin() - 1;
      const std::size_t count = std::min<std::uint64_t>(into.size(), starts_.at(index + 1) - offset);
      block& found = begin_reading(index);
      std::memcpy(into.data(), found.values.data() + (offset - starts_[index]), count);
      end_reading(found);
      offset += count;
      into = into.subspan(count);
    }
  }

  /// Waits for a block to load. Nothing once the source is closed.
  std::optional<std::size_t> next_wanted() {
    std::unique_lock lock(mutex_);
    wanted_changed_.wait(lock, [&] { return is_closed_ || !wanted_.empty(); });
    if (is_closed_) return std::nullopt;
    const std::size_t index = wanted_.front();
    wanted_.pop_front();
    return index;
  }

  /// With the GIL, which is also what releasing the spent arrays needs. No values mean a failure.
  void provide(std::size_t index, std::optional<byte_array> values) {
    if (values && values->size() != starts_.at(index + 1) - starts_[index])
      throw usage_error("a block has another size");
    std::vector<byte_array> released;
    const std::scoped_lock lock(mutex_);
    released.swap(spent_);
    block& loaded = blocks_.at(index);
    loaded.is_loaded = true;
    if (values) loaded.values = std::move(*values);
    loaded_.notify_all();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    wanted_changed_.notify_all();
    loaded_.notify_all();
  }

 private:
  struct block {
    byte_array values;
    bool is_loaded = false;
    unsigned readers = 0;
    std::uint64_t last_read = 0;  // 0 until it has been.
  };

  block& begin_reading(std::size_t index) {
    std::unique_lock lock(mutex_);
    for (std::size_t next = index; next <= index + ahead_ && next < was_wanted_.size(); ++next) {
      if ((next != index && was_wanted_[next]) || !blocks_.try_emplace(next).second) continue;
      was_wanted_[next] = true;
      next == index ? wanted_.push_front(next) : wanted_.push_back(next);
      wanted_changed_.notify_one();
    }
    block& found = blocks_[index];
    ++found.readers;
    loaded_.wait(lock, [&] { return found.is_loaded || is_closed_; });
    if (!found.is_loaded) throw cancelled();
    lock.unlock();
    if (!found.values.is_valid()) raise_failure(on_failure_, index);
    return found;
  }

  void end_reading(block& done) {
    const std::scoped_lock lock(mutex_);
    --done.readers;
    if (std::exchange(done.last_read, ++reads_) == 0) ++read_blocks_;
    if (read_blocks_ <= kept_) return;
    const auto age = [](const auto& each) {
      return each.second.last_read == 0 || each.second.readers != 0 ? UINT64_MAX : each.second.last_read;
    };
    const auto oldest = std::ranges::min_element(blocks_, {}, age);
    if (age(*oldest) >= reads_) return;
    spent_.push_back(std::move(oldest->second.values));
    blocks_.erase(oldest);
    --read_blocks_;
  }

  item_format format_;
  std::vector<std::string> files_;
  std::vector<std::uint64_t> starts_;
  std::size_t ahead_;
  std::size_t kept_;
  std::uint64_t on_failure_;

  std::mutex mutex_;  // Guards the rest. Nobody waits for the GIL while holding it.
  std::condition_variable wanted_changed_;
  std::condition_variable loaded_;
  std::vector<bool> was_wanted_;
  std::deque<std::size_t> wanted_;
  std::map<std::size_t, block> blocks_;
  std::vector<byte_array> spent_;
  std::uint64_t reads_ = 0;
  std::size_t read_blocks_ = 0;
  bool is_closed_ = false;
};

/// The sources of one run that are fed piece by piece, all by one thread.
class piece_queues {
 public:
  static constexpr std::size_t enough_pieces = 2;

  class queue final : public source {
   public:
    queue(piece_queues& owner, std::size_t index) : owner_(owner), index_(index) {}

    std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                    const std::stop_token& stop) override {
      std::unique_lock lock(owner_.mutex_);
      if (!owner_.changed_.wait_until(lock, stop, deadline, [&] { return !pieces_.empty() || has_ended_; })) return 0;
      const bool is_spent = pieces_.empty();
      const std::span<const std::byte> rest =
          is_spent ? std::span<std::byte>() : std::span(pieces_.front()).subspan(taken_);
      lock.unlock();
      if (is_spent && has_failed_) raise_failure(owner_.on_failure_, index_);
      if (is_spent) return std::nullopt;
      const std::size_t count = std::min(rest.size(), into.size());
      std::memcpy(into.data(), rest.data(), count);
      taken_ = count == rest.size() ? 0 : taken_ + count;
      if (count != rest.size()) return count;
      lock.lock();
      pieces_.pop_front();
      owner_.changed_.notify_all();
      return count;
    }

   private:
    friend piece_queues;

    piece_queues& owner_;
    std::size_t index_;
    std::size_t taken_ = 0;  // Of the first piece.
    // The owner's mutex guards these.
    std::deque<std::vector<std::byte>> pieces_;
    bool has_ended_ = false;
    bool has_failed_ = false;
  };

  explicit piece_queues(std::uint64_t on_failure) : on_failure_(on_failure) {}

  source& add() { return queues_.emplace_back(*this, queues_.size()); }

  /// The emptiest queue that has room, or nothing if the time passes first or the run ends.
  std::optional<std::size_t> next_wanted(double seconds) {
    const auto fill = [](const queue& each) { return each.has_ended_ ? enough_pieces : each.pieces_.size(); };
    const auto emptiest = [&]() -> const queue& { return *std::ranges::min_element(queues_, {}, fill); };
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::duration<double>(seconds),
                      [&] { return is_closed_ || fill(emptiest()) < enough_pieces; });
    return !is_closed_ && fill(emptiest()) < enough_pieces ? std::optional(emptiest().index_) : std::nullopt;
  }

  /// It copies, since an iterator may use its array again.
  void put(std::size_t index, const byte_array& values) {
    const gil_released released;
    const std::span bytes = std::as_bytes(std::span(values.data(), values.size()));
    std::vector<std::byte> piece(bytes.begin(), bytes.end());
    const std::scoped_lock lock(mutex_);
    queues_.at(index).pieces_.push_back(std::move(piece));
    changed_.notify_all();
  }

  void end(std::size_t index, bool has_failed) {
    const std::scoped_lock lock(mutex_);
    queues_.at(index).has_ended_ = true;
    queues_[index].has_failed_ = has_failed;
    changed_.notify_all();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

  [[nodiscard]] bool is_open() {
    const std::scoped_lock lock(mutex_);
    return !is_closed_ && !std::ranges::all_of(queues_, &queue::has_ended_);
  }

 private:
  std::uint64_t on_failure_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<queue> queues_;
  bool is_closed_ = false;
};

/// Calls `callback(method, argument)`. Python may keep the bytes of a write.
class callback_sink final : public sink {
 public:
  explicit callback_sink(std::uint64_t callback) : callback_(callback) {}

  void write(std::span<const std::byte> bytes, const std::stop_token& /*stop*/) override {
    if (bytes.empty()) return;
    std::vector<std::byte> copy(bytes.begin(), bytes.end());
    call_back(callback_, [&] { return nb::make_tuple("write", array_of(std::move(copy))); });
  }
  std::vector<std::byte> keep_for_checkpoint(std::uint64_t bytes) override {
    call_back(callback_, [&] { return nb::make_tuple("flush", bytes); });
    return {};
  }
  void resume_after(std::uint64_t bytes, std::span<const std::byte> /*kept*/) override {
    call_back(callback_, [&] { return nb::make_tuple("resume_after", bytes); });
  }

 private:
  std::uint64_t callback_;
};

}  // namespace

void bind_streams(nb::module_& module) {
  const nb::call_guard<gil_released> unlocked;
  nb::class_<block_source, source>(module, "BlockSource")
      .def(nb::init<const port&, const std::vector<nb::bytes>&, std::vector<std::uint64_t>, std::size_t, std::size_t,
                    std::uint64_t>())
      .def("next_wanted", &block_source::next_wanted, unlocked)
      .def("provide", &block_source::provide, "index"_a, "values"_a.none())
      .def("close", &block_source::close);
  nb::class_<piece_queues>(module, "PieceQueues")
      .def(nb::init<std::uint64_t>())
      .def("add", &piece_queues::add, nb::rv_policy::reference_internal)
      .def("next_wanted", &piece_queues::next_wanted, unlocked)
      .def("put", &piece_queues::put)
      .def("end", &piece_queues::end)
      .def("close", &piece_queues::close)
      .def_prop_ro("is_open", &piece_queues::is_open);
  nb::class_<callback_sink, sink>(module, "CallbackSink").def(nb::init<std::uint64_t>());
}

}  // namespace sluice::binding
