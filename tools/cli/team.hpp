#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "sluice/io/writer.hpp"
#include "sluice/runtime/any_pipeline.hpp"

namespace sluice::cli {

/// The processes that share a run: here, one alone. In a larger team all make the same calls in the same order, and a
/// call that throws does so on all.
class team {
 public:
  using opener = std::function<std::unique_ptr<io::writer>()>;

  virtual ~team() = default;

  /// True if inputs are divided into ranges, so that they need random access.
  [[nodiscard]] virtual bool splits() const { return false; }
  [[nodiscard]] virtual int size() const { return 1; }
  /// True for the one that prints, and writes reports and pictures.
  [[nodiscard]] virtual bool leads() const { return true; }

  virtual void together(const std::function<void()>& step) { step(); }
  /// What a bare `--device cuda` stands for.
  virtual device own_gpu() { return device::cuda(); }
  /// The leader calls `open`, and the others do if they can write to it too. All commit the result.
  virtual std::unique_ptr<io::writer> share(const opener& open) { return open(); }
  virtual report run(const any_pipeline& what, std::span<const any_input> inputs, std::span<const any_output> outputs,
                     const schedule& how) {
    return what.run(inputs, outputs, how);
  }
};

}  // namespace sluice::cli
