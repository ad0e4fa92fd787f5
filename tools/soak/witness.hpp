#pragma once

#include <array>
#include <thread>

#include "reference.hpp"
#include "trial.hpp"

namespace soak {

/// Cuts a stream into bursts of random length, with a few pauses if the trial dawdles.
class pacer {
 public:
  pacer(const trial& plan, std::uint64_t stream) : roll_(plan.seed, stream), pauses_left_(plan.dawdles ? 4 : 0) {}

  /// Out of `all`, of which `left` are still to come.
  std::size_t burst(std::size_t left, std::size_t all) {
    pause();
    return std::min<std::size_t>(left, roll_.scale(1 + all / 256, 1 + all / 2));
  }
  void pause() {
    if (pauses_left_ == 0 || !roll_.one_in(4)) return;
    --pauses_left_;
    std::this_thread::sleep_for(std::chrono::microseconds(roll_.scale(50, 5000)));
  }
  bool one_in(std::uint64_t count) { return roll_.one_in(count); }

 private:
  dice roll_;
  unsigned pauses_left_;
};

inline std::array<sluice::any_input, 1> one(const sluice::any_input& piece) { return {piece}; }

inline std::span<const word> words_of(const sluice::any_chunk& results) {
  return {reinterpret_cast<const word*>(results.data), results.bytes / sizeof(word)};
}

/// One stream's input, and the check of its results. One thread at a time may give it results.
class witness {
 public:
  witness(const trial& plan, const recipe& chosen, unsigned producer, ledger& book, post& mine);

  [[nodiscard]] const std::vector<word>& input() const { return input_; }
  /// How many results the first `items` of the input must have given. It takes `at_the_end` too.
  [[nodiscard]] std::size_t results_of(std::size_t items) const;

  // These take the next results. They note what is wrong without throwing, since a run would blame that on its sink.
  void see(std::span<const word> results, std::optional<std::uint64_t> position = {});
  /// Each must digest all the results so far.
  void see_summaries(std::span<const word> summaries);
  void see_all(std::span<const sluice::any_chunk> outputs);

  /// Throws `wrong_result` unless all that it saw was right, and covers the first `items` of the input.
  void require(std::size_t items) const;
  // Any thread may ask these two.
  [[nodiscard]] std::size_t seen() const { return seen_; }
  [[nodiscard]] std::size_t summaries() const { return summaries_; }

  /// Throws `wrong_result` unless it has seen all the results before this checkpoint.
  void keep(std::vector<std::byte> checkpoint);
  /// Forgets what came after the checkpoint, or everything if there is none.
  void rewind();
  [[nodiscard]] const std::vector<std::byte>& checkpoint() const { return checkpoint_; }
  /// Of the first item after the checkpoint.
  [[nodiscard]] std::size_t position() const { return saved_.position; }

 private:
  [[nodiscard]] std::string fault_in(std::span<const word> results) const;

  fault plant_;
  bool has_summary_;
  ledger& book_;
  post& post_;
  pacer pace_;
  std::vector<word> input_;
  expectation expected_;
  std::vector<std::byte> checkpoint_;
  sluice::checkpoint_info saved_{0, {0}};
  std::atomic<std::size_t> seen_ = 0;
  std::atomic<std::size_t> summaries_ = 0;
  bool summary_is_current_ = false;
  std::string problem_;
};

}  // namespace soak
