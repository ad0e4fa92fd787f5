#include "device/cuda/driver.hpp"

#include "device/cuda/status.hpp"

namespace sluice::detail {
namespace {

template <class Function>
void find(const char* name, Function*& found) {
  void* address = nullptr;
  ignore(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr));
  found = reinterpret_cast<Function*>(address);
}

}  // namespace

const driver_functions& driver() {
  static const driver_functions functions = [] {
    driver_functions found;
    find("cuCtxGetCurrent", found.get_context);
    find("cuCtxSetCurrent", found.set_context);
    find("cuCtxGetDevice", found.get_device);
    find("cuThreadExchangeStreamCaptureMode", found.exchange_capture_mode);
    find("cuStreamWriteValue32", found.write_value);
    find("cuPointerGetAttributes", found.pointer_attributes);
    return found;
  }();
  return functions;
}

current_context::current_context(CUcontext wanted) noexcept {
  if (driver().get_context == nullptr || driver().get_context(&before_) != CUDA_SUCCESS) return;
  restores_ = wanted == nullptr || wanted != before_;
  if (restores_ && wanted != nullptr) driver().set_context(wanted);
}

current_context::~current_context() {
  if (restores_) driver().set_context(before_);
}

relaxed_capture_scope::relaxed_capture_scope() noexcept {
  if (driver().exchange_capture_mode != nullptr) driver().exchange_capture_mode(&mode_);
}

relaxed_capture_scope::~relaxed_capture_scope() {
  if (driver().exchange_capture_mode != nullptr) driver().exchange_capture_mode(&mode_);
}

}  // namespace sluice::detail
