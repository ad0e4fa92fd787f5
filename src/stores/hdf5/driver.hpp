#pragma once

#include <new>

#include "stores/hdf5/library.hpp"

namespace sluice::hdf5::detail {

/// What sluice's file drivers share. The library's callbacks find their `Owner` through the file access list.
template <class Owner>
struct driver {
  struct opened : H5FD_t {
    Owner* owner = nullptr;
    haddr_t end_of_addresses = 0;
  };

  static Owner& owner_of(const H5FD_t* base) { return *static_cast<const opened*>(base)->owner; }
  static Owner& owner_in(hid_t access) { return **static_cast<Owner* const*>(H5Pget_driver_info(access)); }

  static H5FD_t* open(const char* /*name*/, unsigned /*flags*/, hid_t access, haddr_t /*most*/) noexcept {
    return new (std::nothrow) opened{{}, &owner_in(access)};
  }

  /// It lacks `get_eof`, `read` and `write`.
  static H5FD_class_t description() {
    H5FD_class_t made{};
#ifdef H5FD_CLASS_VERSION
    made.version = H5FD_CLASS_VERSION;
    made.value = 400;  // Among those that the library leaves to applications.
#endif
    made.name = "sluice";
    made.maxaddr = INT64_MAX;
    made.fc_degree = H5F_CLOSE_WEAK;
    made.fapl_size = sizeof(Owner*);
    made.fapl_get = [](H5FD_t* base) -> void* { return new (std::nothrow) Owner*(&owner_of(base)); };
    made.fapl_copy = [](const void* owner) -> void* {
      return new (std::nothrow) Owner*(*static_cast<Owner* const*>(owner));
    };
    made.fapl_free = [](void* owner) { return delete static_cast<Owner**>(owner), 0; };
    made.open = open;
    made.close = [](H5FD_t* base) { return delete static_cast<opened*>(base), 0; };
    made.get_eoa = [](const H5FD_t* base, H5FD_mem_t) { return static_cast<const opened*>(base)->end_of_addresses; };
    made.set_eoa = [](H5FD_t* base, H5FD_mem_t, haddr_t end) {
      return static_cast<opened*>(base)->end_of_addresses = end, 0;
    };
    return made;
  }

  static handle access_for(hid_t registered, Owner& owner) {
    handle access(H5Pcreate(H5P_FILE_ACCESS));
    const Owner* const pointer = &owner;
    H5Pset_driver(access, registered, static_cast<const void*>(&pointer));
    return access;
  }
};

}  // namespace sluice::hdf5::detail
