#pragma once

#include <cuda.h>

namespace sluice::detail {

/// The driver's functions that the runtime lacks, or would start a context for. They are taken from the runtime,
/// because a program that is linked to the driver library does not start without a driver. All are null where there is
/// none.
struct driver_functions {
  CUresult (*get_context)(CUcontext*) = nullptr;
  CUresult (*set_context)(CUcontext) = nullptr;
  CUresult (*get_device)(CUdevice*) = nullptr;
  CUresult (*exchange_capture_mode)(CUstreamCaptureMode*) = nullptr;
  CUresult (*write_value)(CUstream, CUdeviceptr, cuuint32_t, unsigned) = nullptr;
  CUresult (*pointer_attributes)(unsigned, CUpointer_attribute*, void**, CUdeviceptr) = nullptr;
};

const driver_functions& driver();

/// Within its scope, this thread's CUDA calls neither break a capture on another thread nor fail because of it.
class relaxed_capture_scope {
 public:
  relaxed_capture_scope() noexcept;
  relaxed_capture_scope(const relaxed_capture_scope&) = delete;
  relaxed_capture_scope& operator=(const relaxed_capture_scope&) = delete;
  ~relaxed_capture_scope();

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;  // The thread's own, while the scope lasts.
};

/// Gives the thread back the context that it had, or none. Going back by a GPU's number would replace a context of the
/// application's own, and would make one on a GPU that nobody uses. It is enough for calls that only queue work.
class current_context {
 public:
  /// Also makes `wanted` current, unless it is null. If that fails, the next CUDA call says why.
  explicit current_context(CUcontext wanted) noexcept;
  current_context(const current_context&) = delete;
  current_context& operator=(const current_context&) = delete;
  ~current_context();

 private:
  CUcontext before_ = nullptr;
  bool restores_ = false;
};

/// Both, for all other calls.
struct context_scope : relaxed_capture_scope, current_context {
  using current_context::current_context;
};

/// Starts a GPU's primary context, and returns it. Throws `usage_error` unless that GPU exists and can be used.
CUcontext open_primary_context(int index);

}  // namespace sluice::detail
