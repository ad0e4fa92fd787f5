#include "stores/hdf5/library.hpp"

#include <fmt/core.h>

#include "support/fork_guard.hpp"

namespace sluice::hdf5::detail {
namespace {

constinit std::recursive_mutex library_mutex;

}  // namespace

library_lock::library_lock()
    : held_(held_during_fork<library_mutex>()),
      silenced_(H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_) >= 0 && printer_ != nullptr &&
                H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr) >= 0) {}

library_lock::~library_lock() {
  H5Eclear2(H5E_DEFAULT);  // What a thread leaves there keeps the library from closing.
  if (silenced_) H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
}

std::string library_reason() {
  std::string reason = "the library gives no reason";
  // The deepest entry has the cause, unless it only says where a plug-in was looked for.
  const auto note = [](unsigned, const H5E_error2_t* entry, void* kept) -> herr_t {
    if (entry->maj_num != H5E_PLUGIN && entry->desc != nullptr) *static_cast<std::string*>(kept) = entry->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, note, &reason);
  if (reason.find("version") == std::string::npos && !reason.starts_with("unknown datatype class")) return reason;
  unsigned major = 0, minor = 0, release = 0;
  H5get_libversion(&major, &minor, &release);
  return fmt::format(
      "libhdf5 {}.{}.{} is too old for its format, unless it is damaged ({}); build sluice with a later "
      "libhdf5, or write the file with an earlier libver",
      major, minor, release, reason);
}

handle::~handle() {
  if (id_ < 0) return;
  const library_lock lock;
  H5Idec_ref(id_);
}

}  // namespace sluice::hdf5::detail
