#pragma once

// What every call of libhdf5 needs.

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>

#include "stores/messages.hpp"

namespace sluice::hdf5::detail {

using namespace stores::detail;

/// To be held for every call, since not all builds of the library have a lock. It keeps the library from printing.
class library_lock {
 public:
  library_lock();
  library_lock(const library_lock&) = delete;
  library_lock& operator=(const library_lock&) = delete;
  ~library_lock();

 private:
  std::lock_guard<std::recursive_mutex> held_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
  bool silenced_;
};

/// Why the latest call failed.
std::string library_reason();

/// Passes on the result of a call, unless it is negative.
template <class Result>
Result checked(Result result, const std::string& about) {
  if (result < 0) fail(about, "cannot be read: " + library_reason());
  return result;
}

/// Owns one of the library's objects, or a negative number.
class handle {
 public:
  explicit handle(hid_t id = -1) : id_(id) {}
  handle(handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  handle& operator=(handle other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~handle();

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

}  // namespace sluice::hdf5::detail
