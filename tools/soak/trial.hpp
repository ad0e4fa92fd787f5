#pragma once

#include "ledger.hpp"
#include "recipe.hpp"

namespace soak {

/// The part of a stream that one run takes. The next leg goes on from its checkpoint, with a pipeline that is built
/// anew.
struct leg {
  /// A `relay` leaves its results on the device, for a second live run that brings them down.
  enum class feed : std::uint8_t { pageable, pinned, device, stream, file, callback, pull, relay, messages };

  feed way = feed::pageable;
  std::size_t until = 0;  ///< Where it takes its checkpoint. `run` takes its own, and is cancelled about here.
  sluice::schedule how;
  bool on_several = false;

  [[nodiscard]] bool is_live() const { return way >= feed::callback && way <= feed::relay; }
};

/// One stream through a random pipeline: how it is fed, and how it ends.
struct trial {
  enum class ending : std::uint8_t { finish, cancel, exception, destroy };
  struct setting {
    std::size_t from = 0;
    word value = 0;
  };

  std::vector<leg> legs;
  std::vector<setting> settings;  ///< The first is set on the pipeline, and the others on a live run.
  ending end = ending::finish;    ///< Of the last leg.
  std::size_t items = 0;
  std::size_t cut_at = 0;  ///< About where any other ending than `finish` comes.
  unsigned producers = 1;  ///< Of messages.
  bool dawdles = false;    ///< The producer has silences, and the sink is slow.
  std::uint64_t seed = 0;  ///< For the data, the pieces and the pauses.
  fault plant = fault::none;
};

/// Runs it and checks all that it delivers. Throws `wrong_result`, or an error that the trial did not ask for.
void perform(const trial& plan, const recipe& chosen, const subject& built, ledger& book, post& mine);

}  // namespace soak
