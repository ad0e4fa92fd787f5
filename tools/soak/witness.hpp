#pragma once

#include <thread>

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

/// One stream's input, and the check of its results. One thread at a time may give it results.
class witness {
 public:
  witness(const trial& plan, const recipe& steps, unsigned producer, ledger& book, post& mine);

  [[nodiscard]] const std::vector<word>& input() const { return input_; }
  [[nodiscard]] std::size_t expected_items() const { return expected_.size(); }
  /// How many results the first `items` of the input have.
  [[nodiscard]] std::size_t results_of(std::size_t items) const;

  /// Takes the next results. It notes what is wrong without throwing, since a run would blame that on its sink.
  void see(std::span<const word> results, std::optional<std::uint64_t> position = {});
  /// Throws `wrong_result` unless all that it saw was right, and covers the first `items` of the input.
  void require(std::size_t items) const;

 private:
  [[nodiscard]] std::string fault_in(std::span<const word> results) const;

  const recipe& steps_;
  fault plant_;
  ledger& book_;
  post& post_;
  pacer pace_;
  std::vector<word> input_;
  std::vector<word> expected_;
  std::size_t seen_ = 0;
  std::string problem_;
};

}  // namespace soak
