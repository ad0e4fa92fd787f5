#include "sluice/hdf5/writer.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

#include "sluice/hdf5/reader.hpp"
#include "sluice/io/output_file.hpp"
#include "stores/chunk_writer.hpp"
#include "stores/hdf5/metadata.hpp"
#include "stores/hdf5/paths.hpp"
#include "support/byte_fields.hpp"
#include "support/printable.hpp"

namespace sluice::hdf5 {
namespace detail {
namespace {

/// Where the file's name ends, if it is that of an HDF5 file.
std::optional<std::size_t> end_of_file_name(const std::string& name) {
  const std::string lower = boost::to_lower_copy(name);
  for (std::size_t end = lower.find(':');; end = lower.find(':', end + 1)) {
    const std::string file = lower.substr(0, end);
    if (file.ends_with(".h5") || file.ends_with(".hdf5")) return file.size();
    if (end == std::string::npos) return std::nullopt;
  }
}

chunk_codec codec_for(const io::stream_format& format, const io::write_options& options) {
  if (format.shape && format.shape->empty()) return chunk_codec::none;
  switch (options.compress.value_or(io::compression::gzip)) {
    case io::compression::gzip: return chunk_codec::shuffled_zlib;
    case io::compression::lz4: return chunk_codec::bitshuffle_lz4;
    case io::compression::zstd: return chunk_codec::zstd;
    default: return chunk_codec::none;
  }
}

/// Whoever names a file that exists may well expect the rest of the file to stay.
std::optional<std::string> other_member(const std::string& file_name, const std::string& path) {
  const library_lock lock;
  file_set files(file_name);
  for (std::string at = "/";;) {
    const std::optional<object> group = files.find(at);
    const std::vector<std::string> members =
        group && group->is_group() ? members_of(*group, at) : std::vector<std::string>();
    for (const std::string& each : members) {
      if (!(path + "/").starts_with(each + "/")) return each;
    }
    if (members.empty()) return std::nullopt;
    at = members.front();
  }
}

/// Chunks go to the file in the order in which they are finished. The library makes their index at the end.
class dataset_writer final : public chunk_writer {
 public:
  dataset_writer(const std::string& name, const io::stream_format& format, const io::write_options& options)
      : chunk_writer(name, format, codec_for(format, options)),
        file_(std::in_place, file_of_output(name), options.stop),
        paths_(file_->files()) {
    if (!file_->random_access()) refuse("is a pipe, but HDF5 needs a file");
    const std::string file_name = file_of_output(name);
    if (file_name != name) {
      path_ = std::filesystem::path(member_path("/", name.substr(file_name.size() + 1))).lexically_normal();
      if (path_.ends_with('/')) refuse("needs the name of a dataset after the colon");
    }
    if (const auto other = is_hdf5(file_name) ? other_member(file_name, path_) : std::nullopt)
      refuse("would replace the whole file, which also holds " + *other + "; give another file, or remove it");
    (void)describe(grid_of(0).shape());  // What the library refuses should show now.
  }

  [[nodiscard]] std::vector<std::string> files() const override { return paths_; }

 private:
  [[nodiscard]] metadata describe(const extents& shape) const {
    return metadata_for({path_, type(), shape, grid_of(shape.empty() ? 1 : shape.front()), codec(), chunks_, end_},
                        carries().name);
  }

  void put(std::uint64_t chunk, std::span<const std::byte> stored) override {
    std::unique_lock lock(index_mutex_);
    if (chunk >= chunks_.size()) chunks_.resize(chunk + 1);
    const written_chunk place = chunks_[chunk] = {std::exchange(end_, end_ + stored.size()), stored.size()};
    lock.unlock();
    file_->write_at(place.offset, stored);
  }

  void finish(const extents& shape) override {
    const metadata made = describe(shape);
    file_->write_at(end_, made.tail);
    file_->write_at(0, made.head);
    file_->commit();
    file_.reset();  // The lock on a checkpoint's partial file would keep readers out.
  }

  std::vector<std::byte> keep(std::uint64_t chunks) override {
    sluice::detail::field_writer fields;
    fields.put_counted(io::detail::headed_output{file_.value(), head_bytes}.keep(end_ - head_bytes));
    fields.put_number(end_);
    for (const written_chunk& each : std::span(chunks_).first(chunks)) {
      fields.put_number(each.offset);
      fields.put_number(each.bytes);
    }
    return std::move(fields.bytes);
  }

  void resume(std::uint64_t chunks, std::span<const std::byte> kept) override {
    sluice::detail::field_reader fields(
        kept, printable(carries().name + ": the checkpoint was taken with another kind of sink"));
    const bool is_taken_up = io::detail::headed_output{file_.value(), head_bytes}.take_up(fields.take_counted());
    end_ = fields.take_number();
    if (!is_taken_up && end_ != head_bytes)
      refuse("the results before the checkpoint were not written to this file, which would lack them");
    chunks_.clear();
    while (chunks_.size() < chunks) chunks_.push_back({fields.take_number(), fields.take_number()});
  }

  std::optional<io::output_file> file_;
  std::vector<std::string> paths_;
  std::string path_ = "/data";

  std::mutex index_mutex_;  // Guards the rest while chunks are put.
  std::vector<written_chunk> chunks_;
  std::uint64_t end_ = head_bytes;
};

}  // namespace
}  // namespace detail

bool is_output_name(const std::string& name) { return detail::end_of_file_name(name).has_value(); }

std::string file_of_output(const std::string& name) {
  return name.substr(0, detail::end_of_file_name(name).value_or(name.size()));
}

std::unique_ptr<io::writer> open_writer(const std::string& name, const io::stream_format& format,
                                        const io::write_options& options) {
  return std::make_unique<detail::dataset_writer>(name, format, options);
}

}  // namespace sluice::hdf5
