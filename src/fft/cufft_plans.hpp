#pragma once

#include <cufft.h>

#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "fft/transform.hpp"

namespace sluice::fft::detail {

/// A stage's `load_cuda_library`.
std::string load_cufft();

/// cuFFT's plans for one transform on one GPU, which the slots share. A plan is for a fixed number of rows, and making
/// one allocates, so there are several in advance, and a chunk is cut into batches that fit them.
class cufft_plans {
 public:
  cufft_plans(const transform& what, std::size_t most_rows, std::size_t work_bytes);

  /// The most rows of a batch.
  [[nodiscard]] std::size_t most_rows() const { return plans_.front().rows; }

  /// The smallest batch with at least so many rows, which must not be more than the most.
  [[nodiscard]] std::size_t padded_rows(std::size_t rows) const;

  /// Calls `body(first, count)` for batches that cover `rows` rows. The last may reach back into the one before it.
  void for_each_batch(std::size_t rows, const std::function<void(std::size_t, std::size_t)>& body) const;

  /// Queues a batch. An inverse is not divided by the length, and one to real values overwrites `from`.
  void execute(std::size_t rows, const void* from, void* to, void* work_area, cuda_stream stream);

 private:
  friend class cufft_planner;

  struct plan {
    explicit plan(std::size_t row_count);
    plan(const plan&) = delete;
    plan& operator=(const plan&) = delete;
    ~plan();

    std::size_t rows;
    cufftHandle handle = 0;
  };

  transform what_;
  std::deque<plan> plans_;  // From the most rows down to one.
  std::mutex mutex_;        // A plan holds its stream and work area from when they are set until it has been queued.
};

/// Remembers, for one stage, what it has asked of cuFFT. Each call is for the current GPU.
class cufft_planner {
 public:
  explicit cufft_planner(const transform& what) : what_(what) {}

  std::size_t work_bytes(std::size_t most_rows);
  /// They live as long as a slot holds them.
  std::shared_ptr<cufft_plans> plans(std::size_t most_rows);

 private:
  struct answer {
    std::size_t work_bytes;
    std::weak_ptr<cufft_plans> plans;
  };

  answer& ask(std::size_t most_rows);

  transform what_;
  std::mutex mutex_;
  std::map<std::pair<int, std::size_t>, answer> answers_;  // By GPU and rows.
};

/// Throws `error` for a failure.
void check(cudaError_t status, const char* doing);

}  // namespace sluice::fft::detail
