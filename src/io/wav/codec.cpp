#include <sndfile.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <exception>

#include "io/formats.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

/// What libsndfile reads from. No exception may pass through its frames, so a failed read is kept for later.
struct virtual_file {
  std::unique_ptr<input> bytes;
  sf_count_t position = 0;
  std::exception_ptr failure;

  static virtual_file& of(void* self) { return *static_cast<virtual_file*>(self); }
  static sf_count_t length(void* self) { return static_cast<sf_count_t>(*of(self).bytes->size()); }
  static sf_count_t tell(void* self) { return of(self).position; }

  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    const sf_count_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tell(self) : length(self);
    if (offset < -base || offset > SF_COUNT_MAX - base) return -1;
    return of(self).position = base + offset;
  }

  static sf_count_t read(void* into, sf_count_t count, void* self) {
    count = std::min(count, length(self) - tell(self));
    if (count <= 0) return 0;
    try {
      of(self).bytes->read_at(tell(self), {static_cast<std::byte*>(into), static_cast<std::size_t>(count)});
    } catch (...) {
      of(self).failure = std::current_exception();
      return 0;
    }
    of(self).position += count;
    return count;
  }
};

sample_type type_that_holds(int format) {
  switch (format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_PCM_24:
    case SF_FORMAT_PCM_32: return sample_type::i32;
    case SF_FORMAT_FLOAT: return sample_type::f32;
    case SF_FORMAT_DOUBLE: return sample_type::f64;
    default: return sample_type::i16;
  }
}

class codec_source final : public buffered_source {
 public:
  explicit codec_source(std::unique_ptr<input> bytes) : from_(bytes->from()) {
    file_.bytes = std::move(bytes);
    SF_VIRTUAL_IO calls{virtual_file::length, virtual_file::seek, virtual_file::read, nullptr, virtual_file::tell};
    SF_INFO info{};
    sound_.reset(sf_open_virtual(&calls, SFM_READ, &info, &file_));
    if (!sound_) fail();
    format_ = {.type = type_that_holds(info.format),
               .channels = static_cast<std::size_t>(info.channels),
               .rate_hz = info.samplerate};
    format_.normalized = is_floating(format_.type);
    format_.scaled = !format_.normalized;
    if (info.frames != SF_COUNT_MAX) format_.shape = shape_of(info.frames, format_.channels);
  }

  [[nodiscard]] const stream_format& format() const { return format_; }

 private:
  struct closer {
    void operator()(SNDFILE* sound) const { sf_close(sound); }
  };

  bool produce(std::string& out, time_point /*deadline*/, const std::stop_token& /*stop*/) override {
    out.resize((1 + (64 << 10) / format_.frame_bytes()) * format_.frame_bytes());
    const sf_count_t frames = read_frames(out.data(), static_cast<sf_count_t>(out.size() / format_.frame_bytes()));
    if (file_.failure || sf_error(sound_.get()) != SF_ERR_NO_ERROR) fail();
    out.resize(frames * format_.frame_bytes());
    frames_ += frames;
    if (frames == 0 && format_.shape && frames_ < format_.shape->front()) {
      from_.fail("is cut off: its header promises " + counted(format_.shape->front(), "frame") + ", but it has " +
                 std::to_string(frames_));
    }
    return frames > 0;
  }

  sf_count_t read_frames(void* into, sf_count_t frames) {
    switch (format_.type) {
      case sample_type::i16: return sf_readf_short(sound_.get(), static_cast<short*>(into), frames);
      case sample_type::i32: return sf_readf_int(sound_.get(), static_cast<int*>(into), frames);
      case sample_type::f32: return sf_readf_float(sound_.get(), static_cast<float*>(into), frames);
      default: return sf_readf_double(sound_.get(), static_cast<double*>(into), frames);
    }
  }

  [[noreturn]] void fail() const {
    if (file_.failure) std::rethrow_exception(file_.failure);
    from_.fail("is cut off, damaged or of an unknown kind after " + counted(frames_, "frame") + ": " +
               sf_strerror(sound_.get()));
  }

  const origin& from_;
  virtual_file file_;
  std::unique_ptr<SNDFILE, closer> sound_;
  stream_format format_;
  std::uint64_t frames_ = 0;
};

}  // namespace

samples open_codec(std::unique_ptr<input> bytes) {
  auto sound = std::make_unique<codec_source>(input::make_random_access(std::move(bytes)));
  return {sound->format(), std::move(sound)};
}

}  // namespace sluice::io::detail
