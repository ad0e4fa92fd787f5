// The host's side of resident mode. sluice/detail/resident.hpp has the kernel.
#include "runtime/service/transport.hpp"

#include <cstring>

#include "runtime/resident/emulator.hpp"
#include "runtime/resident/mailbox.hpp"

namespace sluice::detail {
namespace {

// Words that short messages leave alone are marked afresh this often, or their ticket would come round again.
constexpr std::uint32_t tickets_between_sweeps = 1U << 12U;
constexpr double lifetime_seconds = resident_board::lifetime_ns * 1e-9;

class resident final : public transport {
 public:
  explicit resident(run_context& run)
      : run_(run),
        stage_(run.graph().vertices.front()),
        board_(run.plan().board),
        device_(run.devices().members.front()),
        is_watched_(run.plan().asked.timing == timing::watchdog),
        cells_(device_, memory::pinned, run.plan().pinned_bytes()),
        shared_(device_, memory::device, sizeof(resident_control)),
        stream_(new_stream(device(), "sluice resident")),
        ended_(new_event(device(), event_use::order)),
        users_(board_.cell_count) {
    std::memset(cells_.data(), 0, cells_.bytes());
    const resident_control fresh{};
    shared_.write_and_wait(&fresh, sizeof fresh);
    board_.cells = reinterpret_cast<marked_word*>(cells_.data());
    for (user& each : users_) each.result.resize(std::size_t{board_.result_room} * marked_word::data_bytes);
    board_.control = reinterpret_cast<resident_control*>(shared_.data());
    for (std::size_t operand = 0; operand < stage_.operands.size(); ++operand) {
      if (stage_.operands[operand].edge != none) continue;
      const std::vector<std::byte>& bytes = run.graph().constants[stage_.operands[operand].constant]->bytes;
      tables_.emplace_back(device_, memory::device, bytes.size()).write_and_wait(bytes.data(), bytes.size());
      board_.tables[operand] = tables_.back().data();
    }
  }

  ~resident() override {
    emulator_ = {};
    device().drain(stream_);
  }

  void start() override {
    run_.watch([this] { return oldest_awaited(); });
  }

  [[nodiscard]] unsigned busy_cells() const override {
    return static_cast<unsigned>(std::ranges::count_if(users_, [](const user& each) { return each.busy.load(); }));
  }

  std::optional<parcel> send(const outgoing& message) override {
    for (unsigned tried = 0; tried < board_.cell_count; ++tried) {
      const unsigned cell = (message.hint + tried) % board_.cell_count;
      std::atomic<bool>& busy = users_[cell].busy;
      if (busy.load(std::memory_order_relaxed) || busy.exchange(true, std::memory_order_acquire)) continue;
      const parcel sent{cell, 0, {message.work.position, message.work.count}};
      post(sent, message.inputs);
      keep_running(sent, message.work.born);
      return sent;
    }
    return std::nullopt;
  }

  bool has_arrived(const parcel& sent, bool thorough) override {
    user& own = users_[sent.place];
    const std::span words(board_.result(sent.place), board_.result_words(sent.items.count));
    if (!own.unpacked && has_ticket(words.back(), own.ticket))
      own.unpacked = unpack(words, own.ticket, own.result.data());
    if (own.unpacked) return true;
    keep_running(sent, 0);
    // This throws if the kernel has died.
    if (thorough)
      blaming([this] { return stage_.title(); }, sent.items.position, [this] { device().done(ended_, true); });
    return false;
  }

  /// The kernel returns only when somebody looks for a message, so only that time counts against the timeout.
  void await(const parcel& sent) override {
    user& own = users_[sent.place];
    if (is_watched_) {
      own.position = sent.items.position;
      own.awaited_since = host_seconds();
    }
    poll_until([&](bool thorough) { return has_arrived(sent, thorough); }, run_.waits());
    if (is_watched_) own.awaited_since = 0;
  }

  any_chunk result(const parcel& arrived, std::size_t) override {
    return {users_[arrived.place].result.data(), arrived.items.count * board_.result_item_bytes,
            arrived.items.position};
  }

  void release(const parcel& arrived) override { users_[arrived.place].busy.store(false, std::memory_order_release); }

 private:
  struct alignas(128) user {
    std::atomic<bool> busy = false;
    std::uint32_t ticket = 0;
    std::uint32_t request_words = 0;
    bool unpacked = false;
    std::vector<std::byte> result;
    std::atomic<double> awaited_since = 0;  // These two are for the watchdog.
    std::atomic<std::uint64_t> position = 0;
  };

  [[nodiscard]] backend& device() const { return *device_.backend; }

  std::optional<busy_job> oldest_awaited() const {
    std::optional<busy_job> oldest;
    for (const user& each : users_) {
      const double since = each.awaited_since;
      if (since != 0 && (!oldest || since < oldest->claimed_at))
        oldest = {since, each.position, [name = stage_.title()] { return name; }};
    }
    return oldest;
  }

  void post(const parcel& sent, std::span<const address> inputs) {
    user& own = users_[sent.place];
    const std::uint32_t ticket = ++own.ticket;
    own.unpacked = false;
    marked_word* const request = board_.request(sent.place);
    if (ticket % tickets_between_sweeps == 0) {
      for (marked_word& word : std::span(request, board_.request_room + board_.result_room))
        set_ticket(word, ticket - 1);
    }
    const auto count = static_cast<std::uint32_t>(sent.items.count);
    marked_word* next = request + 1;
    for (std::uint32_t operand = 0; operand < board_.operands; ++operand) {
      const std::uint32_t bytes = count * board_.item_bytes[operand];
      if (bytes == 0) continue;
      const std::span words(next, resident_board::words_for(bytes));
      pack({inputs[stage_.operands[operand].edge].data, bytes}, words,
           ticket);  // A graph's inputs are its first edges.
      next += words.size();
    }
    const std::uint64_t position = sent.items.position;
    const request_head head{static_cast<std::uint32_t>(position), static_cast<std::uint32_t>(position >> 32U), count};
    pack(std::as_bytes(std::span(&head, 1)), {request, 1}, ticket);
    marked_word* const expected_end = request + std::exchange(own.request_words, next - request);
    if (next < expected_end && expected_end - request <= resident_board::most_eager_words) {
      pack({}, {next, expected_end}, ticket);
    }
  }

  /// Launches again if the newest launch has left this cell. While messages keep coming, the next launch is queued
  /// before the running one leaves, so that none waits for the host. A wait for the whole device does not include
  /// launches that come after it, so it still ends.
  void keep_running(const parcel& sent, double now) {
    const std::uint32_t left = std::atomic_ref(board_.left(sent.place)).load(std::memory_order_acquire);
    const auto is_wanted = [&] {
      const std::uint32_t queued = launches_.load(std::memory_order_acquire) - left;
      return queued == 0 || (queued == 1 && now > renew_at_.load(std::memory_order_relaxed));
    };
    if (!is_wanted()) return;
    const std::lock_guard lock(launch_mutex_);
    if (!is_wanted()) return;
    renew_at_ = host_seconds() + (launches_ == left ? 0.8 : 1.0) * lifetime_seconds;
    resident_board next = board_;
    next.launch = ++launches_;
    blaming([this] { return stage_.title(); }, sent.items.position, [&] { launch(next); });
  }

  void launch(const resident_board& next) {
    const entry on_gpu = [&](const call& arguments) { stage_.what->resident.launch(next, arguments.stream); };
    static const entry nothing = [](const call&) {};
    call arguments;
    device().launch(stream_, {stage_.name, &nothing, &on_gpu}, arguments);
    device().record(ended_, stream_);
    if (device().about().runs_cuda()) return;
    const auto before = std::make_shared<std::jthread>(std::move(emulator_));
    emulator_ = start_thread("sluice resident", [this, next, before](const std::stop_token&) {
      if (before->joinable()) before->join();
      run_.stop().guard([&] { emulate_resident_kernel(next, stage_); });
    });
  }

  run_context& run_;
  const vertex& stage_;
  resident_board board_;
  open_device device_;
  bool is_watched_;
  allocation cells_;
  allocation shared_;
  std::vector<allocation> tables_;
  owned<stream_id> stream_;
  owned<event_id> ended_;
  std::vector<user> users_;
  std::atomic<std::uint32_t> launches_ = 0;
  std::atomic<double> renew_at_ = 0;
  std::mutex launch_mutex_;
  std::jthread emulator_;
};

}  // namespace

std::unique_ptr<transport> resident_transport(run_context& run) { return std::make_unique<resident>(run); }

}  // namespace sluice::detail
