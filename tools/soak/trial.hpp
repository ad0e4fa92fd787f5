#pragma once

#include "ledger.hpp"
#include "recipe.hpp"

namespace soak {

/// One run of a random pipeline: how it is fed, and how it ends.
struct trial {
  enum class feed : std::uint8_t { pageable, pinned, device, stream, file, callback, pull, messages };
  enum class ending : std::uint8_t { finish, cancel, exception, destroy };

  feed way = feed::pageable;
  ending end = ending::finish;
  std::size_t items = 0;
  std::size_t cut_at = 0;  ///< About where any other ending than `finish` comes.
  unsigned producers = 1;  ///< Of messages.
  bool dawdles = false;    ///< The producer has silences, and the sink is slow.
  std::uint64_t seed = 0;  ///< For the data, the pieces and the pauses.
  fault plant = fault::none;
  sluice::schedule how;
};

/// Runs it and checks all that it delivers. Throws `wrong_result`, or an error that the trial did not ask for.
void perform(const trial& plan, const recipe& steps, const word_pipeline& pipeline, ledger& book, post& mine);

}  // namespace soak
