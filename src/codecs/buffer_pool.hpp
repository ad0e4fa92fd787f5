#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

namespace sluice::stores::detail {

/// Memory that is used again, since a fresh allocation of a frame's size costs more in page faults than decoding
/// into it does. Thread-safe.
class buffer_pool {
 public:
  /// Its last owner gives it back. It may outlive the pool.
  using buffer = std::shared_ptr<std::byte>;

  [[nodiscard]] buffer take(std::size_t bytes);

 private:
  struct block {
    std::unique_ptr<std::byte[]> data;
    std::size_t bytes = 0;
  };
  struct spares {
    std::mutex mutex;
    std::vector<block> blocks;
  };

  std::shared_ptr<spares> spares_ = std::make_shared<spares>();
};

}  // namespace sluice::stores::detail
