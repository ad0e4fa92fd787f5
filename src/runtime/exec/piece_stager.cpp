#include "runtime/exec/piece_stager.hpp"

#include <fmt/core.h>

#include "plan/tuning.hpp"
#include "runtime/exec/executor.hpp"
#include "support/worker_threads.hpp"

namespace sluice::detail {

piece_stager::piece_stager(const execution_plan& plan, const open_device& on, unsigned device_number)
    : plan_(plan),
      device_(*on.backend),
      device_number_(device_number),
      pinned_(on, memory::pinned, std::size_t{plan.stagers} * tuning::pieces_per_stager * plan.piece_bytes) {
  while (buffers_.size() < std::size_t{plan.stagers} * tuning::pieces_per_stager) {
    // The link should not wait for the stages' kernels to leave room on the GPU.
    buffers_.push_back({pinned_.data() + buffers_.size() * plan.piece_bytes,
                        new_stream(device_, fmt::format("sluice piece {}", buffers_.size()), stream_priority::first),
                        new_event(device_, event_use::completion)});
  }
}

piece_stager::~piece_stager() {
  threads_.clear();
  for (const buffer& each : buffers_) device_.drain(each.stream);
}

void piece_stager::add(direction way, const transfer& wanted) {
  if (wanted.bytes == 0) return;
  (way == direction::up ? wanted.of->costs.uploaded_bytes : wanted.of->costs.downloaded_bytes) += wanted.bytes;
  std::call_once(started_, [this] {
    for (auto thread = static_cast<unsigned>(threads_.size()); thread < plan_.stagers; ++thread) {
      threads_.push_back(
          start_thread("sluice staging", [=, this](const std::stop_token& dismissed) { work(thread, dismissed); }));
    }
  });
  spin_.store(wanted.run->waits().spin, std::memory_order_relaxed);
  {
    const std::lock_guard lock(mutex_);
    (way == direction::up ? uploads_ : downloads_).push_back(wanted);
    if (way == direction::up) wanted.of->pieces.unread_bytes += wanted.bytes;
    wanted.of->pieces.unlanded_bytes += wanted.bytes;
    outstanding_bytes_ += wanted.bytes;
    queued_bytes_ += wanted.bytes;
  }
  work_came_.wake();
}

transfer piece_stager::cut_piece(std::deque<transfer>& from) const {
  if (from.empty()) return {};
  transfer& rest = from.front();
  transfer piece = rest;
  piece.bytes = std::min(rest.bytes, plan_.piece_bytes);
  rest.offset += piece.bytes;
  rest.device += piece.bytes;
  rest.bytes -= piece.bytes;
  if (rest.bytes == 0) from.pop_front();
  return piece;
}

void piece_stager::work(unsigned thread, const std::stop_token& dismissed) {
  thread_row = plan_.drivers + 1 + device_number_ * plan_.stagers + thread;
  const auto own =
      std::span(buffers_).subspan(std::size_t{thread} * tuning::pieces_per_stager, tuning::pieces_per_stager);
  const auto is_carrying = [](const buffer& each) { return each.up.bytes + each.down.bytes != 0; };
  try {
    for (std::size_t turn = 0;; ++turn) {
      buffer& next = own[turn % own.size()];
      if (is_carrying(next)) receive(next);
      if (send(next) || std::ranges::any_of(own, is_carrying)) continue;
      work_came_.wait([this] { return queued_bytes_ != 0; }, {dismissed, spin_.load(std::memory_order_relaxed)});
    }
  } catch (const stopped&) {  // NOLINT(bugprone-empty-catch): it has been dismissed.
  }
}

void piece_stager::copy_on_host(const transfer& piece, std::byte* pinned) {
  piece.run->throw_if_requested();
  const host_timer timer(*piece.of, piece.host->what, piece.bytes);
  blaming([&] { return piece.host->title; }, piece.of->work.position,
          [&] { piece.host->copy(piece.offset, {pinned, piece.bytes}); });
}

/// Returns false if there was nothing to send.
bool piece_stager::send(buffer& through) {
  if (queued_bytes_ == 0) return false;
  {
    const std::lock_guard lock(mutex_);
    through.up = cut_piece(uploads_);
    through.down = cut_piece(downloads_);
    queued_bytes_ -= through.up.bytes + through.down.bytes;
  }
  const transfer& any = through.up.bytes != 0 ? through.up : through.down;
  if (any.bytes == 0) return false;
  any.run->guard([&] {
    if (through.up.bytes != 0) {
      device_.host_access({through.pinned, through.up.bytes, true}, "the host");
      copy_on_host(through.up, through.pinned);
    }
    any.run->throw_if_requested();
    on_device(*any.of, [&] {
      device_.exchange(through.stream,
                       {through.pinned, through.up.device, through.down.device, static_cast<unsigned>(through.up.bytes),
                        static_cast<unsigned>(through.down.bytes)},
                       through.landed);
    });
  });
  if (through.up.bytes != 0) through.up.of->pieces.unread_bytes -= through.up.bytes;
  return true;
}

void piece_stager::receive(buffer& through) {
  const transfer any = through.up.bytes != 0 ? through.up : through.down;
  const auto row = static_cast<unsigned>(plan_.streams * plan_.branches + (&through - buffers_.data()));
  interval crossing{.device = device_number_, .row = row};
  any.run->guard([&] {
    any.run->throw_if_requested();
    on_device(*any.of, [&] {
      poll_until([&](bool thorough) { return device_.done(through.landed, thorough); }, any.run->waits());
      if (!plan_.asked.timed()) return;
      // This thread has been filling its other buffer, so only the device knows how long the piece took.
      crossing.end = device_.seconds(through.landed);
      crossing.start = crossing.end - device_.exchange_seconds(through.landed);
    });
  });
  const std::size_t bytes = through.up.bytes + through.down.bytes;
  retire(through.up, part::kind::upload, crossing);
  if (through.down.bytes != 0) {
    any.run->guard([&] {
      any.run->throw_if_requested();
      device_.host_access({through.pinned, through.down.bytes}, "the host");
      copy_on_host(through.down, through.pinned);
    });
  }
  retire(through.down, part::kind::download, crossing);
  outstanding_bytes_ -= bytes;  // The run may end now.
}

/// A failure has stopped the run before this, so whoever sees the count fall can tell.
void piece_stager::retire(transfer& piece, part::kind way, const interval& crossing) {
  if (piece.bytes == 0) return;
  if (crossing.end != 0) piece.of->costs.note({none, way, crossing});
  piece.of->pieces.unlanded_bytes -= std::exchange(piece.bytes, 0);
}

}  // namespace sluice::detail
