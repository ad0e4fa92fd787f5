#include "sluice/open/open.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "open/datagrams.hpp"
#include "open/opened_reader.hpp"
#include "open/patterns.hpp"
#include "support/printable.hpp"

#ifdef SLUICE_HAS_HDF5
#include "sluice/hdf5/reader.hpp"
#endif
#ifdef SLUICE_HAS_ZARR
#include "sluice/stores/zarr.hpp"
#endif

namespace sluice {
namespace {

namespace fs = std::filesystem;
using detail::opened_reader;
using store_opener = std::unique_ptr<io::reader> (*)(const std::string&, const io::read_options&);

/// Null for a name that is no store's.
store_opener opener_of_store(const std::string& name, const io::read_options& reading) {
  if (name == "-" || reading.as_bytes) return nullptr;
#ifdef SLUICE_HAS_HDF5
  if (hdf5::is_hdf5(name)) return hdf5::open_reader;
#endif
#ifdef SLUICE_HAS_ZARR
  if (zarr::is_zarr(name)) return zarr::open_reader;
#endif
  return nullptr;
}

/// Opens the files of one stream, as often as that needs them.
class file_list {
 public:
  file_list(std::vector<std::string> names, io::read_options reading, store_opener of_first)
      : names_(std::move(names)), reading_(std::move(reading)), of_first_(of_first), formats_(names_.size()) {}

  std::unique_ptr<io::reader> open(std::size_t index) {
    if (reading_.stop.stop_requested()) throw cancelled();
    const std::string name = fs::current_path() == folder_ ? names_[index] : (folder_ / names_[index]).string();
    io::read_options reading = reading_;
    reading.is_continued = index + 1 < names_.size();
    // Telling a store from other files takes longer than opening a small one.
    const bool is_like_first = fs::path(name).extension() == fs::path(names_.front()).extension();
    const store_opener open_store = is_like_first ? of_first_ : opener_of_store(name, reading);
    std::unique_ptr<io::reader> opened = open_store != nullptr ? open_store(name, reading) : open_file(name, reading);
    if (opened->size() != 0 || !reading.is_continued) formats_[index] = opened->format();
    require_same_order(index, opened->columns());
    return opened;
  }

  /// That of the first file which is not empty, less what the others contradict. Call it between their openings.
  io::stream_format format(std::vector<std::string>& notices) const {
    const auto first = std::ranges::find_if(formats_, [](const auto& each) { return each.has_value(); });
    io::stream_format all = **first;
    all.pixel_mask = common_mask();
    const auto other =
        std::find_if(first, formats_.end(), [&](const auto& each) { return each && each->centre_hz != all.centre_hz; });
    if (other == formats_.end()) return all;
    notices.push_back(printable(names_[other - formats_.begin()] + ": has another centre frequency than " +
                                names_[first - formats_.begin()]));
    all.centre_hz.reset();
    return all;
  }

 private:
  using mask_reader = decltype(io::stream_format::pixel_mask);

  /// Columns may be renamed from file to file, but a name must not move to another channel.
  void require_same_order(std::size_t index, const std::vector<std::string>& columns) {
    const std::scoped_lock lock(mutex_);
    for (std::size_t place = 0; place < columns.size(); ++place) {
      const std::string& name = columns[place];
      const auto [first_place, first_file] = columns_.try_emplace(name, place, index).first->second;
      if (name.empty() || (first_place < columns.size() && columns[first_place] == name)) continue;
      throw error(
          printable(fmt::format("{}: has '{}' as channel {}, but {} has it as channel {}; the files of one stream must "
                                "agree, or --column picks one by name",
                                names_[index], name, place + 1, names_[first_file], first_place + 1)));
    }
  }

  [[nodiscard]] mask_reader common_mask() const {
    std::vector<std::pair<std::string, mask_reader>> masks;
    for (std::size_t index = 0; index < names_.size(); ++index) {
      if (formats_[index] && formats_[index]->pixel_mask)
        masks.emplace_back(names_[index], formats_[index]->pixel_mask);
    }
    if (masks.empty()) return nullptr;
    return [masks = std::move(masks)] {
      std::vector<bool> mask = masks.front().second();
      for (const auto& [name, read] : std::span(masks).subspan(1)) {
        if (read() == mask) continue;
        throw error(printable(name + ": has another pixel mask than " + masks.front().first +
                              "; give each file a run of its own"));
      }
      return mask;
    };
  }

  static std::unique_ptr<io::reader> open_file(const std::string& name, const io::read_options& reading) {
    if (name == "-" || fs::is_other(name))
      throw usage_error(printable(name + ": is a pipe or a device, which cannot be one of several files of a stream"));
    auto [opened, is_capture] = io::detail::open_file_or_capture(name, reading, false);
    if (is_capture) throw error(printable(name + ": is a packet capture, and the files before it are not"));
    return std::move(opened);
  }

  std::vector<std::string> names_;
  io::read_options reading_;
  store_opener of_first_;
  fs::path folder_ = fs::current_path();
  std::vector<std::optional<io::stream_format>> formats_;
  std::mutex mutex_;  // Guards the next.
  std::map<std::string, std::pair<std::size_t, std::size_t>>
      columns_;  // The place of each name, and a file that has it.
};

std::unique_ptr<io::reader> open_files(const std::vector<std::string>& names, const io::read_options& reading,
                                       const net::source_options& listening, std::vector<std::string>& notices) {
  const std::string& name = names.front();
  const store_opener open_store = opener_of_store(name, reading);
  const bool expects_capture = detail::describes_datagrams(reading, listening);
  std::unique_ptr<io::reader> first;
  if (open_store == nullptr) {
    auto [opened, is_capture] = io::detail::open_file_or_capture(name, reading, expects_capture);
    if (is_capture) {
      std::unique_ptr<source> packets =
          names.size() == 1 ? std::move(opened) : detail::join_captures(names, reading.stop);
      const std::string title = packets->carries().name;
      return detail::open_datagrams(title, reading, listening, [&](const net::source_options& options) {
        return net::open_capture(std::move(packets), title, reading.ports, options);
      });
    }
    first = std::move(opened);
  }
  if (names.size() == 1) return open_store != nullptr ? open_store(name, reading) : std::move(first);
  first.reset();
  const auto list = std::make_shared<file_list>(names, reading, open_store);
  std::unique_ptr<source> all =
      concatenate_sources(names.size(), [list](std::size_t index) { return list->open(index); });
  return std::make_unique<opened_reader>(std::move(all), list->format(notices));
}

}  // namespace

std::unique_ptr<io::reader> open(const std::string& name, const io::read_options& reading,
                                 const net::source_options& listening) {
  return open_all({name}, reading, listening);
}

std::unique_ptr<io::reader> open_all(const std::vector<std::string>& names, const io::read_options& reading,
                                     const net::source_options& listening) {
  if (names.empty()) throw usage_error("a stream needs at least one file");
  const bool is_range = reading.start != 0 || reading.end;
  if (listening.partial && is_range)
    throw usage_error(printable(names.front() + ": --partial cannot go with --range; --count ends it"));
  std::vector<std::string> files;
  std::vector<std::string> notices;
  std::unique_ptr<io::reader> whole;
  for (const std::string& name : names) {
    const std::vector<net::url> ports = net::parse_urls(name);
    if (ports.empty()) {
      detail::expand_pattern(name, files, notices);
      continue;
    }
    if (names.size() > 1)
      throw usage_error(printable(name + ": is a socket, which cannot be one of several files of a stream"));
    if (!reading.ports.empty())
      throw usage_error(printable(name + ": has its ports in its address; --port is for captures"));
    whole = detail::open_datagrams(name, reading, listening, [&](const net::source_options& options) {
      return net::open_ports(ports, options, reading.stop);
    });
  }
  if (names.size() > 1) detail::note_disorder(names, notices);
  io::read_options of_whole = reading;
  of_whole.start = 0;
  of_whole.end.reset();
  if (!whole) whole = open_files(files, of_whole, listening, notices);
  if (!is_range && notices.empty()) return whole;
  io::stream_format format = whole->format();
  net::socket_source* const socket = socket_of(*whole);
  std::unique_ptr<source> bytes =
      is_range ? range_of(std::move(whole), format.frame_bytes(), reading.start, reading.end) : std::move(whole);
  return std::make_unique<opened_reader>(std::move(bytes), std::move(format), socket, std::move(notices));
}

net::socket_source* socket_of(io::reader& opened) {
  auto* const found = dynamic_cast<opened_reader*>(&opened);
  return found != nullptr ? found->socket : nullptr;
}

}  // namespace sluice
