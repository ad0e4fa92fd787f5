#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/support/threads.hpp"

#include "sluice/kernels/device_span.hpp"

namespace sluice {

/// An application's own supply of device memory, or of pinned memory. sluice calls it while it sets a run up or takes
/// one down, from any thread, and never between chunks.
class memory_resource {
 public:
  virtual ~memory_resource() = default;

  /// Returns memory that is aligned to 256 bytes and that any stream may use at once, or throws.
  virtual void* allocate(std::size_t bytes) = 0;
  /// No stream of sluice's uses the memory any more.
  virtual void deallocate(void* address, std::size_t bytes) noexcept = 0;
};

namespace detail {

class backend;

struct target {
  device_kind kind = device_kind::automatic;
  int index = 0;
  std::shared_ptr<backend> simulation;
  std::shared_ptr<memory_resource> device_memory;
  std::shared_ptr<memory_resource> pinned_memory;

  bool operator==(const target&) const = default;
};

}  // namespace detail

/// Names where a pipeline runs. Making one calls no CUDA function.
class device {
 public:
  /// The first GPU if there is one and every stage was compiled for it, otherwise the CPU.
  device() = default;
  /// The same with another GPU than the first, which it leaves untouched.
  static device automatic(int index);
  static device cpu();
  /// That GPU, or an error: it never falls back.
  static device cuda(int index = 0);
  /// The GPU that is current on the calling thread. This one asks the driver, but makes no context.
  static device current();
  /// A fresh simulated GPU. `simulator` makes one that can be set up and inspected.
  static device simulated();
  /// Several GPUs, or several simulated ones, that share the input between them.
  static device several(const std::vector<device>& members);
  /// Reads `auto`, `cpu`, `simulated`, `cuda`, `cuda:1` or `cuda:0,1`.
  static device parse(std::string_view text);

  /// The same device, whose runs and arrays take their memory from these. A null one leaves that kind to CUDA. The CPU
  /// uses neither.
  [[nodiscard]] device with_memory(std::shared_ptr<memory_resource> on_device,
                                   std::shared_ptr<memory_resource> pinned = nullptr) const;

  [[nodiscard]] device_kind kind() const noexcept {
    return targets_.empty() ? device_kind::automatic : targets_.front().kind;
  }
  /// The spelling that `parse` reads.
  [[nodiscard]] std::string name() const;

  bool operator==(const device&) const = default;

 private:
  friend class simulator;
  friend const std::vector<detail::target>& targets_of(const device& where) { return where.targets_; }
  explicit device(detail::target only) : targets_{std::move(only)} {}

  std::vector<detail::target> targets_;
};

struct gpu_info {
  int index = 0;
  std::string model;
  int compute_capability = 0;  ///< 90 for 9.0.
  int copy_engines = 0;
  std::size_t memory_bytes = 0;
  std::string problem;  ///< Why this build cannot run on it, and what to do. Empty if it can.
};

struct gpu_list {
  std::vector<gpu_info> gpus;
  std::string problem;  ///< Why there is none, and what to do.
};

/// Asks the driver for the machine's GPUs.
gpu_list list_gpus();

/// Pinned copy rates in bytes a second, one direction at a time.
struct link_speed {
  double up = 0;
  double down = 0;
};

/// Measures a GPU's link, in some tens of milliseconds. The CPU has none, and gives zeros.
link_speed measure_link(const device& where);

}  // namespace sluice
