#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "baselines/gpu.hpp"
#include "harness/table.hpp"
#include "sluice/device/memory.hpp"
#include "sluice/plan/schedule.hpp"

namespace bench {

/// Hands out consecutive arrays from memory that it borrows.
class arena {
 public:
  explicit arena(std::span<std::byte> memory) : rest_(memory) {}

  template <class T>
  std::span<T> take(std::size_t count) {
    const std::size_t bytes = (count * sizeof(T) + alignment - 1) / alignment * alignment;
    require(bytes <= rest_.size(), "the arena is too small");
    T* const first = reinterpret_cast<T*>(rest_.data());
    rest_ = rest_.subspan(bytes);
    return {first, count};
  }

 private:
  static constexpr std::size_t alignment = 256;
  std::span<std::byte> rest_;
};

/// What all cases share: the GPU, the large arrays, which are slow to make, and the results.
class workbench : public table {
 public:
  explicit workbench(bool quick);

  [[nodiscard]] bool quick() const { return quick_; }
  /// `full`, or a small part of it in a quick run.
  [[nodiscard]] std::size_t scaled(std::size_t full) const { return quick_ ? (full + 255) / 256 : full; }
  [[nodiscard]] unsigned rounds(unsigned full = 7) const { return quick_ ? 1 : full; }
  /// The size of one large array. An arena holds four.
  [[nodiscard]] std::size_t array_bytes() const { return scaled(512 * MiB); }

  [[nodiscard]] bool has_gpu() const { return gpu_ != nullptr; }
  /// The GPU's model, or why there is none.
  [[nodiscard]] const std::string& about_gpu() const { return about_gpu_; }
  [[nodiscard]] gpu_baselines& by_hand() const { return *gpu_; }
  /// The default schedule, except that it never falls back to the CPU.
  [[nodiscard]] sluice::schedule on_gpu() const { return {.device = gpu_->device()}; }

  /// Each call lends the same memory again.
  arena pinned();
  arena pageable();

  /// Interleaves the contenders, and adds their figures.
  std::vector<figure> race_all(const std::vector<contender>& contenders, unsigned rounds, unsigned warm_ups = 1);
  template <class... Contenders>
  std::array<figure, sizeof...(Contenders)> race(unsigned rounds, const Contenders&... contenders) {
    std::array<figure, sizeof...(Contenders)> figures;
    std::ranges::move(race_all({contenders...}, rounds), figures.begin());
    return figures;
  }

 private:
  bool quick_;
  std::string about_gpu_;
  std::unique_ptr<gpu_baselines> gpu_;
  sluice::pinned_array<std::byte> pinned_;
  std::vector<std::byte> pageable_;
};

enum class needs : bool { nothing, gpu };

/// One race, or a few that belong together.
struct bench_case {
  std::string title;
  bench::needs needs;
  std::function<void(workbench&)> run;
};

}  // namespace bench
