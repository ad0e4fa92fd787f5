#include <algorithm>
#include <filesystem>

#include "sluice/open/open.hpp"
#include "support/extensions.hpp"
#include "support/printable.hpp"

#ifdef SLUICE_HAS_HDF5
#include "sluice/hdf5/writer.hpp"
#endif
#ifdef SLUICE_HAS_ZARR
#include "sluice/stores/zarr.hpp"
#endif

namespace sluice {
namespace {

bool is_named_as_zarr(const std::string& name) {
  return extension_of(name.substr(0, name.find_last_not_of('/') + 1)) == ".zarr";
}

bool is_unnamed_member_of_group(const std::filesystem::path& name) {
  std::error_code unseen;
  return !name.has_extension() && name.has_parent_path() &&
         (exists(name.parent_path() / "zarr.json", unseen) || exists(name.parent_path() / ".zgroup", unseen));
}

}  // namespace

std::vector<std::string> detail::files_of_store(const std::string& name) {
  if (is_named_as_zarr(name)) return {name, name + "/zarr.json", name + "/.zarray"};
#ifdef SLUICE_HAS_HDF5
  if (hdf5::is_output_name(name)) return {hdf5::file_of_output(name)};
#endif
  return {};
}

std::unique_ptr<io::writer> create(const std::string& name, const io::stream_format& format,
                                   const io::write_options& options) {
  if (name.find(".zarr:") != std::string::npos)
    throw usage_error(printable(name + ": a Zarr store is written as one array, so it takes no :/path; for one in a "
                                       "group, write GROUP.zarr/NAME.zarr"));
  if (is_unnamed_member_of_group(name))
    throw usage_error(
        printable(name + ": lies in a Zarr store, which would not show raw samples; end the name with .zarr"));
#ifdef SLUICE_HAS_ZARR
  if (is_named_as_zarr(name)) return zarr::open_writer(name, format, options);
#endif
#ifdef SLUICE_HAS_HDF5
  if (hdf5::is_output_name(name)) return hdf5::open_writer(name, format, options);
#endif
  if (options.compress) {
    throw usage_error(printable(
        name + ": --compress is for .zarr and .h5; other files are compressed if their names end in .gz or .zst"));
  }
  return io::open_writer(name, format, options.stop);
}

}  // namespace sluice
