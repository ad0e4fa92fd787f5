#include "sluice/runtime/any_live.hpp"

#include <fmt/core.h>

#include "runtime/live/live_run.hpp"
#include "runtime/pipeline/arguments.hpp"

namespace sluice {

using namespace detail;

namespace {

/// Throws `usage_error` unless the one device can reach every piece where it lies, as memory of this kind.
void require_reachable(const run_context& run, std::span<const any_input> pieces, location wanted) {
  if (run.devices().members.size() > 1)
    throw usage_error("a run on several devices takes only pushes that it can copy");
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    const any_input& piece = pieces[index];
    const port& input = run.graph().input(index);
    const location found = locate(run.devices(), input, piece.data, piece.bytes, piece.lies_on);
    if (found == wanted || piece.bytes == 0 || (run.devices().about().is_host() && found == location::pinned)) continue;
    throw usage_error(fmt::format("'{}' is not in {} that is aligned for its type; a plain push copies any host memory",
                                  input.name,
                                  wanted == location::device ? "device memory" : "one block of pinned memory"));
  }
}

}  // namespace

live_run& any_live::run() const {
  if (!run_) throw usage_error("this live run has been moved from");
  return *run_;
}

std::size_t any_live::push(std::span<const any_input> pieces) {
  live_run& live = run();
  const std::size_t items = items_of_pieces(live.context().graph(), pieces, device_arrays::refused);
  return live.for_user([&] { return live.level_builder().push(pieces, items); });
}

std::size_t any_live::push(cuda_stream stream, std::span<const any_input> pieces) {
  live_run& live = run();
  const std::size_t items = items_of_pieces(live.context().graph(), pieces, device_arrays::accepted);
  require_reachable(live.context(), pieces, location::device);
  stream_id callers = live.context().devices().first().borrow_stream(stream);
  return live.for_user([&] { return live.level_builder().push_on_device(callers, pieces, items); });
}

std::size_t any_live::push_pinned(std::span<const any_input> pieces, std::function<void()> on_free) {
  const std::shared_ptr<void> loan(nullptr, [tell = std::move(on_free)](void*) {
    if (tell) tell();
  });
  live_run& live = run();
  const std::size_t items = items_of_pieces(live.context().graph(), pieces, device_arrays::refused);
  require_reachable(live.context(), pieces, location::pinned);
  return live.for_user([&] { return live.level_builder().push_pinned(pieces, items, loan); });
}

void any_live::push_to(std::size_t input, const any_input& piece) {
  live_run& live = run();
  const graph& source = live.context().graph();
  if (input >= source.inputs.size()) throw usage_error(fmt::format("the pipeline has no input {}", input));
  require_array(source.input(input), piece.endpoint != nullptr, piece.lies_on.has_value(), device_arrays::refused);
  require_type(piece.type, source.input(input), "input");
  whole_items(piece.bytes, source.input(input), "input");
  live.for_user([&] { live.zipper().add(input, {piece.data, piece.bytes}); });
}

void any_live::acquire(std::span<std::span<std::byte>> room) {
  require_count(room.size(), run().context().graph().inputs.size(), "inputs");
  run().for_user([&] { run().level_builder().lend(room); });
}

void any_live::commit(std::size_t items) {
  run().for_user([&] { run().builder().commit(items); });
}

void any_live::skip(std::uint64_t items) {
  run().for_user([&] { run().builder().skip(items); });
}

void any_live::flush() {
  run().for_user([&] { run().builder().flush(false); });
}

void any_live::snapshot() {
  run().for_user([&] { run().builder().flush(true); });
}

std::vector<std::byte> any_live::checkpoint() {
  return run().for_user([&] { return run().level_builder().checkpoint(); });
}

std::vector<std::byte> any_live::suspend() {
  return run().for_user([&] { return run().suspend(); });
}

std::uint64_t any_live::set_bytes(const constant& which, std::span<const std::byte> value) {
  return run().for_user([&] { return run().builder().set(which, value); });
}

std::span<const any_chunk> any_live::next() {
  return run().for_user([&] { return run().next(true); });
}

std::span<const any_chunk> any_live::try_next() {
  return run().for_user([&] { return run().next(false); });
}

bool any_live::finished() const { return run().finished(); }

report any_live::finish() {
  run().for_user([&] { run().finish(); });
  return report();
}

void any_live::cancel() noexcept {
  if (run_ && !run_->context().is_inherited()) run_->context().stop().cancel();
}

report any_live::report() const { return run().context().read_report(); }

device_kind any_live::kind() const { return run().context().devices().about().kind; }

std::string any_live::status() const { return run().context().status(); }

}  // namespace sluice
