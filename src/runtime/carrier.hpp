#pragma once

#include <optional>

#include "runtime/tenancy.hpp"

namespace sluice::detail {

/// A message, or a piece of a long one, that is on its way.
struct parcel {
  unsigned place = 0;  ///< A slot or a cell.
  std::size_t offset = 0;
  extent items;
};

/// Takes producers' messages to a device and back. Thread-safe. Its functions throw `failure` or `halted`.
class carrier {
 public:
  virtual ~carrier() = default;

  /// The part of the service's report that the carrier knows.
  [[nodiscard]] virtual report describe() const = 0;
  /// A new producer's lane, or null if the pipeline remembers nothing.
  virtual std::shared_ptr<lane> open_lane() { return nullptr; }
  [[nodiscard]] virtual bool timed_out() const { return false; }

  /// Copies the inputs, and sends them; a null input stands for zeros. Returns nothing if there is no room now.
  /// `hint` is the place to try first.
  virtual std::optional<parcel> send(std::span<const std::byte* const> inputs, const job& work, unsigned hint) = 0;
  /// Only a `thorough` look, which is slower, is sure to throw if the device has failed.
  virtual bool has_arrived(const parcel& sent, bool thorough) = 0;
  virtual void await(const parcel& sent) = 0;
  /// Valid from the parcel's arrival to its release.
  virtual any_chunk result(const parcel& arrived, std::size_t output) = 0;
  virtual void release(const parcel& arrived) = 0;
};

/// Launches kernels for each message, or for all that queued during the previous launch.
std::unique_ptr<carrier> launching_carrier(const std::shared_ptr<definition>& of,
                                           const std::shared_ptr<const site>& where, const schedule& how,
                                           run_control& control);

/// Posts each message to a kernel that is already running.
std::unique_ptr<carrier> resident_carrier(const graph& source, const site& where, const schedule& how,
                                          run_control& control);
/// Throws `usage_error`, naming the stage, if the pipeline does not fit resident mode.
explanation explain_resident(const graph& source, const site& where, const schedule& how);

}  // namespace sluice::detail
