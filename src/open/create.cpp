#include "sluice/open/open.hpp"
#include "support/printable.hpp"

namespace sluice {

std::unique_ptr<io::writer> create(const std::string& name, const io::stream_format& format,
                                   const io::write_options& options) {
  if (options.compress)
    throw usage_error(printable(
        name + ": --compress is for .zarr and .h5; other files are compressed if their names end in .gz or .zst"));
  return io::open_writer(name, format, options.stop);
}

}  // namespace sluice
