#include "stores/hdf5/file_set.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "support/printable.hpp"
#include "support/stored_file.hpp"

namespace sluice::hdf5::detail {

namespace fs = std::filesystem;

/// The library's callbacks. A file access list carries a pointer to the `file_set`.
struct file_driver {
  struct file : H5FD_t {
    file_set* set = nullptr;
    file_descriptor descriptor;
    int number = -1;  // The library asks for its address.
    struct stat status{};
    haddr_t end_of_addresses = 0;
  };

  static const file& own(const H5FD_t* base) { return *static_cast<const file*>(base); }

  static bool lies_within(const file_set& set, const fs::path& path) {
    const fs::path whole = fs::absolute(path).lexically_normal();
    return std::ranges::any_of(
        set.folders_, [&](const fs::path& folder) { return std::ranges::mismatch(folder, whole).in1 == folder.end(); });
  }

  /// For a link, the library tries one folder after another until this succeeds.
  static H5FD_t* open(const char* name, unsigned /*flags*/, hid_t access, haddr_t /*most*/) noexcept try {
    auto opened = std::make_unique<file>();
    file_set& set = **static_cast<file_set* const*>(H5Pget_driver_info(access));
    opened->set = &set;
    const std::string last_part = fs::path(name).filename();
    // Without O_NONBLOCK, a FIFO would wait for a writer.
    if (lies_within(set, name)) opened->descriptor = file_descriptor(::open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    opened->number = opened->descriptor.get();
    if (!opened->descriptor || ::fstat(opened->number, &opened->status) != 0 || !S_ISREG(opened->status.st_mode)) {
      set.missing_.emplace(last_part, name);
      return nullptr;
    }
    set.missing_.erase(last_part);
    set.paths_.push_back(fs::absolute(name).lexically_normal());
    return opened.release();
  } catch (const std::exception&) {
    return nullptr;
  }

  static herr_t read(H5FD_t* base, H5FD_mem_t kind, hid_t /*transfer*/, haddr_t offset, std::size_t bytes, void* to) {
    const file& from = own(base);
    if (to == &from.set->probe_) {
      from.set->probe_ = {offset, bytes};
      return 0;
    }
    if (kind == H5FD_MEM_DRAW) from.set->bytes_read += bytes;
    // Past the end there are zeros, which the library counts on when it looks for the file's start.
    const auto size = static_cast<haddr_t>(from.status.st_size);
    const std::span into(static_cast<std::byte*>(to), bytes);
    const std::size_t held = std::min<haddr_t>(bytes, size - std::min(size, offset));
    std::ranges::fill(into.subspan(held), std::byte{});
    return from.descriptor.read_at(offset, into.first(held)) == 0 ? 0 : -1;
  }

  static H5FD_class_t description() {
    H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
    driver.version = H5FD_CLASS_VERSION;
    driver.value = 400;  // Among those that the library leaves to applications.
#endif
    driver.name = "sluice";
    driver.maxaddr = INT64_MAX;
    driver.fc_degree = H5F_CLOSE_WEAK;
    driver.fapl_size = sizeof(file_set*);
    driver.fapl_get = [](H5FD_t* base) -> void* { return new (std::nothrow) file_set*(own(base).set); };
    driver.fapl_copy = [](const void* set) -> void* {
      return new (std::nothrow) file_set*(*static_cast<file_set* const*>(set));
    };
    driver.fapl_free = [](void* set) { return delete static_cast<file_set**>(set), 0; };
    driver.open = open;
    driver.close = [](H5FD_t* base) { return delete &own(base), 0; };
    driver.cmp = [](const H5FD_t* left, const H5FD_t* right) {
      const auto identity = [](const file& of) { return std::tuple(of.set, of.status.st_dev, of.status.st_ino); };
      return identity(own(left)) < identity(own(right)) ? -1 : identity(own(left)) == identity(own(right)) ? 0 : 1;
    };
    driver.query = [](const H5FD_t*, unsigned long* flags) { return *flags = H5FD_FEAT_POSIX_COMPAT_HANDLE, 0; };
    driver.get_eoa = [](const H5FD_t* base, H5FD_mem_t) { return own(base).end_of_addresses; };
    driver.set_eoa = [](H5FD_t* base, H5FD_mem_t, haddr_t end) {
      return static_cast<file*>(base)->end_of_addresses = end, 0;
    };
    driver.get_eof = [](const H5FD_t* base, H5FD_mem_t) { return static_cast<haddr_t>(own(base).status.st_size); };
    driver.get_handle = [](H5FD_t* base, hid_t, void** to) { return *to = &static_cast<file*>(base)->number, 0; };
    driver.read = read;
    driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) { return -1; };
    return driver;
  }
};

file_set::file_set(std::string path) : path_(std::move(path)) {
  if (!file_descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))) {
    fail(path_, "cannot open: " + std::generic_category().message(errno));
  }
  const fs::path whole = fs::canonical(fs::absolute(path_).parent_path()) / fs::path(path_).filename();
  folders_ = {whole.parent_path(), fs::canonical(whole).parent_path()};

  const library_lock lock;
  const H5FD_class_t driver = file_driver::description();
  driver_ = checked(H5FDregister(&driver), path_);
  const handle access(H5Pcreate(H5P_FILE_ACCESS));
  const file_set* const self = this;
  H5Pset_driver(access, driver_, &self);
  file_ = handle(H5Fopen(whole.c_str(), H5F_ACC_RDONLY, access));
  if (file_ >= 0) return;
  const std::string reason = library_reason();
  H5FDunregister(driver_);
  fail(path_, "cannot be read as HDF5: " + reason);
}

file_set::~file_set() {
  const library_lock lock;
  file_ = handle();
  H5FDunregister(driver_);
}

void file_set::note_source(hid_t object, const fs::path& name) {
  std::string holder(checked(H5Fget_name(object, nullptr, 0), path_), '\0');
  H5Fget_name(object, holder.data(), holder.size() + 1);
  // Where the library will look.
  for (const fs::path& path :
       {fs::path(holder).parent_path() / name, fs::path(holder).parent_path() / name.filename(), name}) {
    if (file_driver::lies_within(*this, path) && is_file(path))
      return paths_.push_back(fs::absolute(path).lexically_normal());
  }
}

std::vector<std::string> file_set::paths() const {
  const library_lock lock;
  std::set<std::string> seen;
  std::vector<std::string> once;
  std::ranges::copy_if(paths_, std::back_inserter(once),
                       [&](const std::string& each) { return seen.insert(each).second; });
  return once;
}

handle file_set::try_open(const std::string& object) {
  missing_.clear();
  return handle(H5Oopen(file_, object.c_str(), H5P_DEFAULT));
}

handle file_set::open(const std::string& object) {
  handle opened = try_open(object);
  if (opened >= 0) return opened;
  if (missing_.empty()) fail(title(object), "cannot be opened: " + library_reason());
  fail(title(object), fmt::format("links to {}, which cannot be opened; a linked file must lie in or below {}",
                                  take_missing().front(), folders_.front().string()));
}

handle file_set::open_dataset(const std::string& object, hid_t access) const {
  return handle(checked(H5Dopen2(file_, object.c_str(), access), title(object)));
}

std::pair<file_descriptor, std::string> file_set::file_of(hid_t object) const {
  const handle file(checked(H5Iget_file_id(object), path_));
  void* number = nullptr;
  checked(H5Fget_vfd_handle(file, H5P_DEFAULT, &number), path_);
  file_descriptor copy(::fcntl(*static_cast<const int*>(number), F_DUPFD_CLOEXEC, 0));
  if (!copy) fail(path_, "cannot open: " + std::generic_category().message(errno));
  std::string name(checked(H5Fget_name(file, nullptr, 0), path_), '\0');
  H5Fget_name(file, name.data(), name.size() + 1);
  return {std::move(copy), fs::path(name).filename()};
}

/// A driver without features gets the caller's own buffer, so nothing is ever written there.
std::optional<stored_chunk> file_set::locate(hid_t dataset, const hsize_t* origin) {
  std::uint32_t skipped = 0;
  probe_ = {};
  if (H5Dread_chunk(dataset, H5P_DEFAULT, origin, &skipped, &probe_) < 0) return std::nullopt;
  return stored_chunk{probe_.offset, probe_.bytes, skipped};
}

std::vector<std::string> file_set::take_missing() {
  std::vector<std::string> names;
  for (auto& [last_part, name] : std::exchange(missing_, {})) names.push_back(std::move(name));
  return names;
}

void file_set::notice(const std::string& about, const std::string& text) {
  constexpr std::size_t most_notices = 32;
  const std::string line = printable(about + ": " + text);
  const std::lock_guard lock(notices_mutex_);
  if (notices_.size() < most_notices && std::ranges::count(notices_, line) == 0) notices_.push_back(line);
}

std::vector<std::string> file_set::notices() const {
  const std::lock_guard lock(notices_mutex_);
  return notices_;
}

}  // namespace sluice::hdf5::detail
