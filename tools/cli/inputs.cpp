#include "cli/inputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <numeric>

#include "cli/catalog.hpp"
#include "cli/console.hpp"
#include "cli/socket_counters.hpp"
#include "cli/values.hpp"
#include "sluice/open/open.hpp"
#include "sluice/open/sources.hpp"
#include "support/text.hpp"

namespace sluice::cli {
namespace {

/// More than a pipe and its reader hold, so that all that was sent before a signal is kept.
constexpr std::size_t most_drained_bytes = std::size_t{4} << 20U;

/// Stands for a socket that `explain` does not open.
class no_bytes final : public source {
 public:
  std::optional<std::size_t> read(std::span<std::byte>, time_point, const std::stop_token&) override {
    return std::nullopt;
  }
};

std::shared_ptr<io::reader> open_input(const std::string& name, const request& asked, source& unopened) {
  const io::read_options& reading = asked.reading;
  if (asked.command == command::explain && !net::parse_urls(name).empty())
    return io::open_reader(unopened, name, detail::reading_of_datagrams(name, reading, asked.listening.layout));
  net::source_options listening = asked.listening;
  listening.on_notice = [](const std::string& line) { say_once({line}); };
  return sluice::open(name, reading, listening);
}

}  // namespace

bool is_stream(const std::string& name) {
  namespace fs = std::filesystem;
  if (!net::parse_urls(name).empty()) return true;
  std::error_code ignored;
  const fs::file_status status = fs::status(name == "-" ? "/dev/stdin" : name, ignored);
  return fs::is_fifo(status) || fs::is_socket(status) || fs::is_character_file(status);
}

/// One input. As a source it is the reader, except that an interrupt or a broken connection ends it.
class inputs::input final : public forwarding<> {
 public:
  input(inputs& owner, const std::string& name, const std::shared_ptr<io::reader>& opened,
        net::socket_source* its_socket, const std::stop_token& interrupt)
      : forwarding(opened),
        urls(net::parse_urls(name)),
        title(opened->carries().name),
        socket(its_socket),
        reader(*opened),
        live(is_stream(name) && !opened->size()),
        owner_(owner),
        interrupt_(interrupt) {
    if (socket == nullptr || !live) return;
    if (urls.size() == 1 && urls[0].protocol != net::protocol::tcp) {
      urls[0].address.port = socket->port();
      title = to_string(urls[0]);
    }
    end_socket_.emplace(interrupt, [this] { socket->end(); });
  }

  [[nodiscard]] bool has_datagrams() const {
    return socket != nullptr && (urls.empty() || urls[0].protocol == net::protocol::udp);
  }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    owner_.announce_sockets();
    if (socket != nullptr) return read_socket(into, deadline, stop);
    if (interrupt_.stop_requested()) return drain(into, stop);
    std::stop_source either;
    const auto wake = [&] { either.request_stop(); };
    const std::stop_callback on_stop(stop, wake);
    const std::stop_callback on_interrupt(interrupt_, wake);
    return reader.read(into, deadline, either.get_token());
  }

  std::vector<net::url> urls;  ///< One for each port of a socket.
  std::string title;
  net::socket_source* socket;  ///< Or a capture.
  io::reader& reader;
  bool live;
  std::string failure;

 private:
  std::optional<std::size_t> read_socket(std::span<std::byte> into, time_point deadline, const std::stop_token& stop) {
    try {
      if (failure.empty()) return reader.read(into, deadline, stop);
    } catch (const error& broken) {
      failure = broken.what();
    }
    return std::nullopt;
  }

  /// Gives what has already arrived, and then ends.
  std::optional<std::size_t> drain(std::span<std::byte> into, const std::stop_token& stop) {
    if (drained_bytes_ >= most_drained_bytes) return std::nullopt;
    const std::size_t count = reader.read(into, std::chrono::steady_clock::now(), stop).value_or(0);
    drained_bytes_ += count == 0 ? most_drained_bytes : count;
    return count;
  }

  inputs& owner_;
  std::stop_token interrupt_;
  std::optional<std::stop_callback<std::function<void()>>> end_socket_;
  std::size_t drained_bytes_ = 0;
};

inputs::inputs(const request& asked, const std::stop_token& interrupt, const std::optional<saved_job>& resumed)
    : unopened_(std::make_unique<no_bytes>()) {
  if (std::ranges::count(asked.all_read(), "-") > 1) throw usage_error("only one input can be standard input");
  std::vector<io::stream_format> formats;
  request interruptible = asked;
  interruptible.reading.stop = interrupt;
  for (const std::string& name : asked.inputs) {
    std::shared_ptr<io::reader> opened = open_input(name, interruptible, *unopened_);
    net::socket_source* const socket = socket_of(*opened);
    if (asked.pipeline->look_at != nullptr) opened = asked.pipeline->look_at(opened, interruptible, found_);
    input& made = *opened_.emplace_back(std::make_unique<input>(*this, name, opened, socket, interrupt));
    arguments_.emplace_back(made.live ? static_cast<source&>(made) : made.reader);
    formats.push_back(made.reader.format());
  }
  const auto is_socket = [](const auto& each) { return each->socket != nullptr || !each->urls.empty(); };
  if ((asked.listening.idle || detail::describes_datagrams(asked.reading, asked.listening)) &&
      std::ranges::none_of(opened_, is_socket)) {
    throw usage_error(
        "--count, --idle, --header, --sequence, --part, --partial, --port and --max-gap are for sockets and captures; "
        "--skip passes over a file's header");
  }
  if (resumed) {
    interruptible.lowering = detail::origin_of_checkpoint(resumed->run).lowering;
    interruptible.resumed = resumed->run;
  }
  job_ = asked.pipeline->make(interruptible, formats, found_);
  if (job_->kind != ready::result_kind::hits && formats[0].pixel_mask) {
    found_.notices.emplace_back(
        "the detector's masked pixels are taken as they are stored, and no output has its mask");
  }
  detail::set_lowering(*definition_of(job_->pipeline), interruptible.lowering);
  if (job_->pipeline.inputs().size() > opened_.size())
    arguments_.emplace_back(opened_[0]->socket != nullptr ? opened_[0]->socket->received() : *unopened_);
}

inputs::~inputs() = default;

/// It waits for the first read, so that a sender who sees it does not overflow a socket while the device starts.
void inputs::announce_sockets() {
  if (std::exchange(announced_, true)) return;
  for (const auto& each : opened_) {
    if (each->socket != nullptr && !each->urls.empty() && each->urls[0].protocol != net::protocol::tcp)
      say("listening on " + each->title);
  }
}

std::optional<std::uint64_t> inputs::items() const {
  for (std::size_t index = 0; index < opened_.size(); ++index) {
    if (const auto bytes = opened_[index]->reader.size()) return *bytes / job_->pipeline.inputs()[index].item_bytes();
  }
  return std::nullopt;
}

std::vector<std::string> inputs::files() const {
  std::vector<std::string> all;
  for (const auto& each : opened_) std::ranges::move(each->reader.files(), std::back_inserter(all));
  all.insert(all.end(), found_.files.begin(), found_.files.end());
  return all;
}

std::size_t inputs::item_bytes() const {
  std::size_t bytes = 0;
  for (const port& each : job_->pipeline.inputs()) bytes += each.item_bytes();
  return bytes;
}

bool inputs::live() const {
  return std::ranges::any_of(opened_, [](const auto& each) { return each->live; });
}

std::string inputs::failure() const {
  for (const auto& each : opened_) {
    if (!each->failure.empty()) return each->failure;
  }
  return "";
}

std::vector<any_output> inputs::outputs(sink& result) {
  std::vector<any_output> all = {any_output(result)};
  if (job_->pipeline.outputs().size() > 1) all.emplace_back(not_finite_);
  return all;
}

std::vector<std::string> inputs::notices(bool ended) const {
  std::vector<std::string> lines = found_.notices;
  for (const auto& each : opened_) {
    std::ranges::move(each->reader.notices(), std::back_inserter(lines));
    if (ended && each->has_datagrams()) describe_datagrams(each->title, *each->socket, lines);
  }
  if (const auto count = std::reduce(not_finite_.begin(), not_finite_.end()); ended && count != 0) {
    lines.push_back(fmt::format("the input has NaN or infinity in {}, which spoil only the results next to them",
                                counted(count, "sample", digit_style::grouped)));
  }
  return lines;
}

std::string inputs::counters_as_json() const {
  std::string json;
  for (std::size_t index = 0; index < opened_.size(); ++index) {
    if (opened_[index]->socket != nullptr)
      json += (json.empty() ? "[" : ", ") + as_json(index, *opened_[index]->socket);
  }
  return json.empty() ? json : json + "]";
}

std::string inputs::counters_as_metrics() const {
  std::map<std::size_t, net::counters> of_inputs;
  for (std::size_t index = 0; index < opened_.size(); ++index) {
    if (opened_[index]->has_datagrams()) of_inputs[index] = opened_[index]->socket->counters();
  }
  return as_metrics(of_inputs);
}

}  // namespace sluice::cli
