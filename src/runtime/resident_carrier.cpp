// The host's side of resident mode. sluice/flow/resident.hpp has the kernel.
#include <bit>
#include <cstring>

#include "runtime/carrier.hpp"
#include "runtime/marked_words.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t shared_memory_bytes = std::size_t{46} << 10U;  // A block holds a message and its result there.
constexpr std::size_t usual_message_bytes = std::size_t{16} << 10U;
constexpr unsigned usual_cells = 64;
constexpr unsigned most_cells = 128;  // All blocks must fit on the GPU at once.
// Words that short messages leave alone are marked afresh this often, or their ticket would come round again.
constexpr std::uint32_t tickets_between_sweeps = 1U << 12U;

const vertex& only_stage(const graph& source) {
  const auto refuse = [](const vertex& at, const std::string& why) {
    return usage_error("stage '" + at.what->name + "' does not fit resident mode: " + why + "; use the default mode");
  };
  if (source.vertices.empty()) throw usage_error("resident mode needs a stage to run");
  for (const vertex& at : source.vertices) {
    if (at.what->reads != reading::each_value && at.what->reads != reading::whole_message)
      throw refuse(at, "it is neither a map nor a per_message stage");
  }
  const vertex& only = source.vertices.back();
  if (source.vertices.size() > 1 || source.outputs != only.outputs) {
    throw refuse(only, "the whole pipeline must fuse into one kernel with one output");
  }
  if (only.operands.size() > resident_board::most_operands) {
    throw refuse(only, "it has more than " + std::to_string(resident_board::most_operands) + " operands");
  }
  for (const vertex::use& use : only.operands) {
    if (use.edge == none && source.constants[use.constant]->changeable) throw refuse(only, "it reads a parameter");
    if (use.edge != none && source.edges[use.edge].description.alignment > resident_board::alignment) {
      throw refuse(only, "it reads a type that is aligned to more than 16 bytes");
    }
  }
  return only;
}

struct layout {
  resident_board board;
  std::size_t chunk = 0;

  [[nodiscard]] std::size_t pinned_bytes() const { return board.cell_count * board.cell_words() * sizeof(marked_word); }
};

/// A request's first word.
struct head {
  std::uint32_t position_low;
  std::uint32_t position_high;
  std::uint32_t count;
};

layout lay_out(const graph& source, const schedule& how) {
  const vertex& only = only_stage(source);
  layout made;
  resident_board& board = made.board;
  std::size_t item_bytes = source.output(0).item_bytes();
  for (const vertex::use& use : only.operands)
    item_bytes += use.edge == none ? 0 : source.edges[use.edge].description.item_bytes();
  const std::size_t most = shared_memory_bytes / item_bytes;
  made.chunk = how.chunk.value_or(std::max<std::size_t>(1, std::bit_floor(usual_message_bytes / item_bytes)));
  if (made.chunk == 0 || made.chunk > most) {
    throw usage_error("in resident mode, stage '" + only.what->name + "' takes chunks of 1 to " + std::to_string(most) +
                      " items, not " + std::to_string(made.chunk));
  }
  board.cell_count = how.slots.value_or(usual_cells);
  if (board.cell_count == 0 || board.cell_count > most_cells) {
    throw usage_error("resident mode takes 1 to " + std::to_string(most_cells) + " slots, not " +
                      std::to_string(board.cell_count));
  }
  const auto count = static_cast<std::uint32_t>(made.chunk);
  board.request_room = 1;
  for (const vertex::use& use : only.operands) {
    const std::uint32_t bytes = use.edge == none ? 0 : source.edges[use.edge].description.item_bytes();
    board.item_bytes[board.operands++] = bytes;
    board.request_room += resident_board::words_for(count * bytes);
  }
  const auto whole_lines = [](std::uint32_t words) { return words + -words % resident_board::line_words; };
  board.request_room = whole_lines(board.request_room);
  board.result_item_bytes = source.output(0).item_bytes();
  board.result_room = whole_lines(board.result_words(count));
  if (const std::size_t pinned = made.pinned_bytes(); pinned > how.memory) {
    throw usage_error("resident mode needs " + std::to_string(pinned) + " pinned bytes, but the schedule's memory is " +
                      std::to_string(how.memory) + "; use fewer slots");
  }
  return made;
}

class resident final : public carrier {
 public:
  resident(const graph& source, const site& where, const schedule& how, run_control& control)
      : stage_(only_stage(source)),
        layout_(lay_out(source, how)),
        board_(layout_.board),
        device_(where.backends.front()),
        control_(control),
        timeout_(std::chrono::duration<double>(how.timeout).count()),
        cells_(device_, memory::pinned, layout_.pinned_bytes()),
        shared_(device_, memory::device, sizeof(resident_control)),
        stream_(new_stream(*device_, "sluice resident")),
        ended_(new_event(*device_, event_use::order)),
        users_(board_.cell_count) {
    std::memset(cells_.data(), 0, cells_.bytes());
    const resident_control fresh{};
    shared_.write_and_wait(&fresh, sizeof fresh);
    board_.cells = reinterpret_cast<marked_word*>(cells_.data());
    for (user& each : users_) each.result.resize(std::size_t{board_.result_room} * marked_word::data_bytes);
    board_.control = reinterpret_cast<resident_control*>(shared_.data());
    for (std::size_t operand = 0; operand < stage_.operands.size(); ++operand) {
      if (stage_.operands[operand].edge != none) continue;
      const std::vector<std::byte>& bytes = source.constants[stage_.operands[operand].constant]->bytes;
      tables_.emplace_back(device_, memory::device, bytes.size()).write_and_wait(bytes.data(), bytes.size());
      board_.tables[operand] = tables_.back().data();
    }
  }

  ~resident() override {
    emulator_ = {};
    device_->drain(stream_);
  }

  [[nodiscard]] report describe() const override {
    report made{.device = device_->about().name,
                .mode = mode::resident,
                .chunk = layout_.chunk,
                .streams = 1,
                .slots = board_.cell_count};
    for (const user& each : users_) made.ring_depth += each.busy ? 1 : 0;
    return made;
  }

  [[nodiscard]] bool timed_out() const override { return timed_out_; }

  std::optional<parcel> send(std::span<const std::byte* const> inputs, const job& work, unsigned hint) override {
    for (unsigned tried = 0; tried < board_.cell_count; ++tried) {
      const unsigned cell = (hint + tried) % board_.cell_count;
      std::atomic<bool>& busy = users_[cell].busy;
      if (busy.load(std::memory_order_relaxed) || busy.exchange(true, std::memory_order_acquire)) continue;
      const parcel made{cell, 0, {work.position, work.count}};
      post(made, inputs);
      keep_running(made);
      return made;
    }
    return std::nullopt;
  }

  bool has_arrived(const parcel& sent, bool thorough) override {
    user& own = users_[sent.place];
    const std::span words(board_.result(sent.place), board_.result_words(sent.items.count));
    if (!own.unpacked && has_ticket(words.back(), own.ticket))
      own.unpacked = unpack(words, own.ticket, own.result.data());
    if (own.unpacked) return true;
    keep_running(sent);
    // This throws if the kernel has died.
    if (thorough) blaming([this] { return title(); }, sent.items.position, [this] { device_->done(ended_, true); });
    return false;
  }

  void await(const parcel& sent) override {
    double asleep_since = 0;
    const auto check_timeout = [&] {
      if (asleep_since == 0) asleep_since = host_seconds();
      if (timeout_ <= 0 || host_seconds() - asleep_since < timeout_) return;
      timed_out_ = true;
      throw error("it did not end within the timeout of " + std::to_string(timeout_) + " s");
    };
    poll_until(
        [&](bool thorough) {
          if (has_arrived(sent, thorough)) return true;
          if (thorough) blaming([this] { return title(); }, sent.items.position, check_timeout);
          return false;
        },
        control_.waits);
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
  };

  [[nodiscard]] std::string title() const { return "stage '" + stage_.what->name + "'"; }

  void post(const parcel& sent, std::span<const std::byte* const> inputs) {
    user& own = users_[sent.place];
    const std::uint32_t ticket = ++own.ticket;
    own.unpacked = false;
    marked_word* const request = board_.request(sent.place);
    if (ticket % tickets_between_sweeps == 0) {
      for (marked_word& word : std::span(request, board_.request_room + board_.result_room)) {
        set_ticket(word, ticket - 1);
      }
    }
    const auto count = static_cast<std::uint32_t>(sent.items.count);
    marked_word* next = request + 1;
    for (std::uint32_t operand = 0; operand < board_.operands; ++operand) {
      const std::uint32_t bytes = count * board_.item_bytes[operand];
      if (bytes == 0) continue;
      const std::span words(next, resident_board::words_for(bytes));
      pack({inputs[stage_.operands[operand].edge], bytes}, words, ticket);  // A graph's inputs are its first edges.
      next += words.size();
    }
    const std::uint64_t position = sent.items.position;
    const head first{static_cast<std::uint32_t>(position), static_cast<std::uint32_t>(position >> 32U), count};
    pack(std::as_bytes(std::span(&first, 1)), {request, 1}, ticket);
    marked_word* const expected_end = request + std::exchange(own.request_words, next - request);
    if (next < expected_end && expected_end - request <= resident_board::most_eager_words) {
      pack({}, {next, expected_end}, ticket);
    }
  }

  /// Launches again if the newest launch has left this cell. The old blocks all leave with it, so the new ones
  /// start soon, and a wait for the whole device that began earlier can end in between.
  void keep_running(const parcel& sent) {
    const std::uint32_t left = std::atomic_ref(board_.left(sent.place)).load(std::memory_order_acquire);
    if (left != launches_.load(std::memory_order_acquire)) return;
    const std::lock_guard lock(launch_mutex_);
    if (left != launches_) return;
    resident_board next = board_;
    next.launch = ++launches_;
    blaming([this] { return title(); }, sent.items.position, [&] { launch(next); });
  }

  void launch(const resident_board& next) {
    const entry on_gpu = [&](const call& arguments) { stage_.what->resident(next, arguments.stream); };
    static const entry nothing = [](const call&) {};
    call arguments;
    device_->launch(stream_, {stage_.what->name, &nothing, &on_gpu}, arguments);
    device_->record(ended_, stream_);
    if (device_->about().kind == device_kind::cuda) return;
    emulator_ = {};
    emulator_ = std::jthread([this, next] { control_.halt.guard([&] { emulate(next); }); });
  }

  /// The kernel's protocol on a host thread, for the simulated device.
  void emulate(const resident_board& board) const {
    const double start = host_seconds();
    std::vector<std::byte> unpacked(board.unpacked_bytes());
    for (double now = start, last_work = start;
         now - last_work < resident_board::idle_ns * 1e-9 && now - start < resident_board::lifetime_ns * 1e-9;
         now = host_seconds()) {
      for (unsigned index = 0; index < board.cell_count; ++index) {
        if (emulate_cell(board, index, unpacked.data())) last_work = now;
      }
      std::this_thread::yield();
    }
    for (unsigned index = 0; index < board.cell_count; ++index) {
      std::atomic_ref(board.left(index)).store(board.launch, std::memory_order_release);
    }
  }

  bool emulate_cell(const resident_board& board, unsigned cell, std::byte* unpacked) const {
    const std::uint32_t ticket = std::atomic_ref(board.result(cell)->ticket).load(std::memory_order_relaxed) + 1;
    head first{};
    if (!unpack({board.request(cell), 1}, ticket, reinterpret_cast<std::byte*>(&first))) return false;
    const extent items{std::uint64_t{first.position_high} << 32U | first.position_low, first.count};
    call arguments{.buffers = std::vector<void*>(board.operands + 1), .in = {items}, .out = {items}};
    const std::uint32_t words = board.locate(unpacked, first.count, arguments.buffers.data());
    if (!unpack({board.request(cell) + 1, words - 1}, ticket, unpacked)) return false;
    blaming([this] { return title(); }, items.position, [&] { stage_.what->cpu(arguments); });
    pack({static_cast<std::byte*>(arguments.buffers.back()), items.count * board.result_item_bytes},
         {board.result(cell), board.result_words(first.count)}, ticket);
    return true;
  }

  const vertex& stage_;
  layout layout_;
  resident_board& board_;
  std::shared_ptr<backend> device_;
  run_control& control_;
  double timeout_;
  std::atomic<bool> timed_out_ = false;
  allocation cells_;
  allocation shared_;
  std::vector<allocation> tables_;
  owned<stream_id> stream_;
  owned<event_id> ended_;
  std::vector<user> users_;
  std::atomic<std::uint32_t> launches_ = 0;
  std::mutex launch_mutex_;
  std::jthread emulator_;
};

}  // namespace

explanation explain_resident(const graph& source, const site& where, const schedule& how) {
  const layout made = lay_out(source, how);
  explanation told{where.name,          mode::resident,          made.chunk, 1, made.board.cell_count, 0,
                   made.pinned_bytes(), sizeof(resident_control)};
  for (const auto& table : source.constants) told.device_bytes += table->bytes.size();
  told.text = "device   " + where.name + "\nmode     resident\nchunk    " + std::to_string(told.chunk) +
              " items\nring     " + std::to_string(told.slots) + " cells, each polled by one block\nmemory   " +
              std::to_string(told.pinned_bytes) + " bytes pinned, " + std::to_string(told.device_bytes) +
              " on the device\n";
  told.dot = "digraph plan {\n  \"resident kernel\" [shape=box];\n}\n";
  return told;
}

std::unique_ptr<carrier> resident_carrier(const graph& source, const site& where, const schedule& how,
                                          run_control& control) {
  return std::make_unique<resident>(source, where, how, control);
}

}  // namespace sluice::detail
