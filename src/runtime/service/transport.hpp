#pragma once

#include <optional>

#include "runtime/run/run_context.hpp"

namespace sluice::detail {

/// A message, or one chunk of a long one, as a transport gets it.
struct outgoing {
  job work;
  std::span<const address> inputs;      ///< Host memory is copied at once. Null stands for zeros.
  std::span<std::byte* const> outputs;  ///< Device memory that the job writes itself, or null.
  std::optional<stream_id> callers;     ///< The stream that orders its device memory, if it has any.
  bool may_wait_for_company = false;    ///< Its sender is not about to wait for it.
  unsigned hint = 0;                    ///< The place to try first.
};

/// One that is on its way.
struct parcel {
  unsigned place = 0;  ///< A slot or a cell.
  std::size_t offset = 0;
  extent items;
};

/// Takes producers' messages to a device and back. Thread-safe. Its functions throw `failure` or `stopped`.
class transport {
 public:
  virtual ~transport() = default;

  /// Returns nothing if there is no room now.
  virtual std::optional<parcel> send(const outgoing& message) = 0;
  /// Only a `thorough` look, which is slower, is sure to throw if the device has failed.
  virtual bool has_arrived(const parcel& sent, bool thorough) = 0;
  virtual void await(const parcel& sent) = 0;
  /// Valid from `await` to `release`.
  virtual any_chunk result(const parcel& arrived, std::size_t output) = 0;
  virtual void release(const parcel& arrived) = 0;

  /// The places in use that are no slots of the workspace.
  [[nodiscard]] virtual unsigned busy_cells() const { return 0; }
  /// Lets its threads end.
  virtual void close() noexcept {}
  /// Starts the run's watchdog and threads, if it needs any.
  virtual void start() = 0;
};

/// Launches kernels for each message, or for all that queued during the previous launch.
std::unique_ptr<transport> launch_transport(run_context& run);
/// Posts each message to a kernel that is already running.
std::unique_ptr<transport> resident_transport(run_context& run);

}  // namespace sluice::detail
