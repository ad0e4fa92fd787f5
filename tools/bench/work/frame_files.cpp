#include "work/frame_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <hdf5.h>
#include <libdeflate.h>
#include <lz4.h>

#include <array>
#include <random>

#include "harness/files.hpp"
#include "work/values.hpp"

namespace bench {
namespace {

using chunk = std::vector<char>;

constexpr std::size_t block_values = 4096;

template <class Result>
Result done(Result result) {
  require(result >= 0, "libhdf5 cannot write the file");
  return result;
}

/// A new file with one dataset, which `set_up(creation properties)` shapes.
class new_dataset {
 public:
  template <class SetUp>
  new_dataset(const std::string& path, std::size_t frames, std::size_t side, SetUp set_up) {
    const std::array<hsize_t, 3> shape{frames, side, side};
    const hid_t file_creation = keep(H5Pcreate(H5P_FILE_CREATE));
    done(H5Pset_userblock(file_creation, user_block_bytes));
    const hid_t file = keep(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, file_creation, H5P_DEFAULT));
    const hid_t space = keep(H5Screate_simple(shape.size(), shape.data(), nullptr));
    const hid_t creation = keep(H5Pcreate(H5P_DATASET_CREATE));
    done(set_up(creation));
    keep(H5Dcreate2(file, "data", H5T_STD_U16LE, space, H5P_DEFAULT, creation, H5P_DEFAULT));
  }
  new_dataset(const new_dataset&) = delete;
  new_dataset& operator=(const new_dataset&) = delete;
  ~new_dataset() {
    for (; !ids_.empty(); ids_.pop_back()) H5Idec_ref(ids_.back());
  }

  operator hid_t() const { return ids_.back(); }

 private:
  static constexpr hsize_t user_block_bytes = 2048;

  hid_t keep(hid_t id) { return ids_.emplace_back(done(id)); }

  std::vector<hid_t> ids_;
};

void append_big_endian(chunk& to, std::uint64_t number, unsigned bytes) {
  while (bytes-- > 0) to.push_back(static_cast<char>(number >> 8 * bytes));
}

/// The frame is whole blocks.
chunk bitshuffled(const std::vector<std::uint16_t>& frame) {
  constexpr int block_bytes = 2 * block_values;
  chunk stored;
  append_big_endian(stored, 2 * frame.size(), 8);
  append_big_endian(stored, block_bytes, 4);
  for (std::size_t first = 0; first < frame.size(); first += block_values) {
    std::array<char, block_bytes> planes{};
    for (std::size_t at = 0; at < block_values; ++at) {
      for (unsigned rest = frame[first + at], bit = 0; rest != 0; rest >>= 1U, ++bit) {
        planes[(bit * block_values + at) / 8] |= static_cast<char>((rest & 1U) << at % 8);
      }
    }
    std::array<char, LZ4_COMPRESSBOUND(block_bytes)> block{};
    const int bytes = LZ4_compress_default(planes.data(), block.data(), block_bytes, block.size());
    append_big_endian(stored, bytes, 4);
    stored.insert(stored.end(), block.begin(), block.begin() + bytes);
  }
  return stored;
}

chunk gzipped(const std::vector<std::uint16_t>& frame) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> deflater(
      libdeflate_alloc_compressor(4), libdeflate_free_compressor);
  chunk stored(libdeflate_zlib_compress_bound(deflater.get(), 2 * frame.size()));
  stored.resize(libdeflate_zlib_compress(deflater.get(), frame.data(), 2 * frame.size(), stored.data(), stored.size()));
  return stored;
}

template <class Compress>
void write_chunks(const std::string& path, const std::vector<std::vector<std::uint16_t>>& distinct, std::size_t frames,
                  std::size_t side, H5Z_filter_t filter, const std::vector<unsigned>& parameters, Compress compress) {
  std::vector<chunk> chunks(distinct.size());
  on_threads(chunks.size(), [&](unsigned number) { chunks[number] = compress(distinct[number]); });
  const new_dataset data(path, frames, side, [&](hid_t creation) {
    const std::array<hsize_t, 3> one_frame{1, side, side};
    done(H5Pset_chunk(creation, one_frame.size(), one_frame.data()));
    return H5Pset_filter(creation, filter, H5Z_FLAG_OPTIONAL, parameters.size(), parameters.data());
  });
  for (std::array<hsize_t, 3> origin{}; origin[0] < frames; ++origin[0]) {
    const chunk& stored = chunks[origin[0] % chunks.size()];
    done(H5Dwrite_chunk(data, H5P_DEFAULT, 0, origin.data(), stored.size(), stored.data()));
  }
}

}  // namespace

sluice::ready::hits_options detector_frames::options_for(std::size_t side) {
  sluice::ready::hits_options options{.threshold = 6.5};
  for (std::size_t pixel = 0; pixel < side * side; ++pixel) {
    options.dark.push_back(noise_value(pixel) / 512);
    options.gain.push_back(0.9F + noise_value(~pixel) / 1280);
    options.mask.push_back(noise(3 * pixel) >> 24U == 0);
  }
  return options;
}

detector_frames::detector_frames(std::size_t side) : side_(side), frames_(distinct), hits_(distinct) {
  const sluice::ready::hits_options options = options_for(side);
  on_threads(distinct, [&](unsigned number) {
    std::mt19937 random(number);
    std::poisson_distribution<std::uint16_t> counts(1);
    for (std::uint32_t pixel = 0; pixel < side * side; ++pixel) {
      const auto count = static_cast<float>(frames_[number].emplace_back(counts(random)));
      const float value = (count - static_cast<float>(options.dark[pixel])) * static_cast<float>(options.gain[pixel]);
      if (options.mask[pixel] || value <= options.threshold) continue;
      hits_[number].push_back(
          {0, static_cast<std::uint32_t>(pixel / side), static_cast<std::uint32_t>(pixel % side), value});
    }
  });
}

std::span<const std::byte> detector_frames::frame(std::size_t number) const {
  return std::as_bytes(std::span(frames_[number % distinct]));
}

void detector_frames::verify(std::span<const sluice::ready::pixel_hit> found, std::size_t frames) const {
  auto next = found.begin();
  for (std::size_t number = 0; number < frames; ++number) {
    for (sluice::ready::pixel_hit expected : hits_[number % distinct]) {
      expected.frame = number;
      require(next != found.end() && *next == expected, "a hit is wrong or missing");
      ++next;
    }
  }
  require(next == found.end(), "there are too many hits");
}

void detector_frames::write_bitshuffled(const std::string& path, std::size_t frames) const {
  write_chunks(path, frames_, frames, side_, 32008, {0, 5, 2, 0, 2}, bitshuffled);
}

void detector_frames::write_virtual(const std::string& path, std::size_t frames, std::size_t files) const {
  const new_dataset whole(path, frames, side_, [&](hid_t creation) {
    const std::array<hsize_t, 3> all{frames, side_, side_};
    const std::array<hsize_t, 3> each{frames / files, side_, side_};
    const hid_t here = done(H5Screate_simple(all.size(), all.data(), nullptr));
    const hid_t there = done(H5Screate_simple(each.size(), each.data(), nullptr));
    for (std::array<hsize_t, 3> start{}; start[0] < frames; start[0] += each[0]) {
      const std::string source = fmt::format("{}.{}", path, start[0]);
      write_bitshuffled(source, each[0]);
      done(H5Sselect_hyperslab(here, H5S_SELECT_SET, start.data(), nullptr, each.data(), nullptr));
      done(H5Pset_virtual(creation, here, source.c_str(), "data", there));
    }
    return std::min(H5Sclose(here), H5Sclose(there));
  });
}

void detector_frames::write_gzipped(const std::string& path, std::size_t frames) const {
  write_chunks(path, frames_, frames, side_, H5Z_FILTER_DEFLATE, {4}, gzipped);
}

void detector_frames::write_plain(const std::string& path, std::size_t frames) const {
  const haddr_t start = H5Dget_offset(new_dataset(path, frames, side_, [](hid_t creation) {
    done(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
    return H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
  }));
  const descriptor file(path, O_WRONLY);
  for (std::size_t number = 0; number < frames; ++number) file.write_at(start + number * frame_bytes(), frame(number));
  // The header's length leads over HDF5's own metadata.
  const std::size_t length = start - 10;
  const std::string header =
      fmt::format("\x93NUMPY\1{}{}{}{{'descr': '<u2', 'fortran_order': False, 'shape': ({}, {}, {})}}", '\0',
                  static_cast<char>(length), static_cast<char>(length >> 8U), frames, side_, side_);
  file.write_at(0, std::as_bytes(std::span(header)));
}

}  // namespace bench
