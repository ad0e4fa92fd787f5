#pragma once

#include <functional>
#include <memory>
#include <span>

#include "sluice/plan/stage.hpp"
#include "sluice/runtime/arguments.hpp"
#include "sluice/runtime/report.hpp"

namespace sluice {
namespace detail {

class live_run;

}  // namespace detail

/// Gets what one chunk or message gave, for each output.
using result_callback = std::function<void(std::span<const any_chunk>)>;

/// A `live` run whose types are known only at run time. That class documents these functions. Each span of pieces has
/// one for each input.
class any_live {
 public:
  any_live(any_live&&) noexcept = default;
  any_live& operator=(any_live&&) noexcept = default;

  std::size_t push(std::span<const any_input> pieces);
  std::size_t push(cuda_stream stream, std::span<const any_input> pieces);
  std::size_t push_pinned(std::span<const any_input> pieces, std::function<void()> on_free);
  void push_to(std::size_t input, const any_input& piece);
  void acquire(std::span<std::span<std::byte>> room);
  void commit(std::size_t items);
  void skip(std::uint64_t items);
  void flush();
  void snapshot();
  [[nodiscard]] std::vector<std::byte> checkpoint();
  [[nodiscard]] std::vector<std::byte> suspend();

  /// Takes a parameter of any kind.
  template <class Parameter>
  std::uint64_t set(const Parameter& which, const typename Parameter::setting& value) {
    return set_bytes(*constant_of(which), Parameter::as_bytes(value));
  }

  /// Empty at the end.
  std::span<const any_chunk> next();
  /// Empty also if nothing is ready.
  std::span<const any_chunk> try_next();
  [[nodiscard]] bool finished() const;
  sluice::report finish();
  void cancel() noexcept;
  [[nodiscard]] sluice::report report() const;
  [[nodiscard]] std::string status() const;
  /// The kind of device that the schedule came to.
  [[nodiscard]] device_kind kind() const;

 private:
  friend class any_pipeline;
  explicit any_live(std::shared_ptr<detail::live_run> started) : run_(std::move(started)) {}

  [[nodiscard]] detail::live_run& run() const;
  std::uint64_t set_bytes(const detail::constant& which, std::span<const std::byte> value);

  std::shared_ptr<detail::live_run> run_;
};

}  // namespace sluice
