#pragma once

#include <functional>
#include <memory>
#include <span>

#include "sluice/runtime/any_pipeline.hpp"

namespace sluice::detail {

class live_run;

using chunk_callback = std::function<void(std::span<const any_chunk>)>;

/// `live<>` without its types. That class documents these functions.
class live_handle {
 public:
  live_handle(const any_pipeline& of, chunk_callback on_result, const schedule& how);
  live_handle(live_handle&&) noexcept = default;
  live_handle& operator=(live_handle other) noexcept {
    run_.swap(other.run_);
    return *this;
  }
  ~live_handle();

  std::size_t push(std::span<const any_input> pieces);
  void push_one(std::size_t input, const any_input& piece);
  void acquire(std::span<std::span<std::byte>> room);
  void commit(std::size_t items);
  void skip(std::uint64_t items);
  void flush();
  void snapshot();
  std::uint64_t set(const constant& which, std::span<const std::byte> value);
  /// Empty at the end, and also if nothing is ready and `wait` is false.
  std::span<const any_chunk> next(bool wait);
  [[nodiscard]] bool finished() const;
  sluice::report finish();
  void cancel() noexcept;
  [[nodiscard]] sluice::report report() const;
  [[nodiscard]] std::string status() const;

 private:
  std::shared_ptr<live_run> run_;
};

}  // namespace sluice::detail
