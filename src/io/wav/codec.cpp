#include <sndfile.h>

#include "io/bytes/posix.hpp"
#include "io/formats.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

callback_file& file_of(void* erased) { return *static_cast<callback_file*>(erased); }

template <class Sample, sf_count_t (*Read)(SNDFILE*, Sample*, sf_count_t)>
sf_count_t read_as(SNDFILE* sound, char* into, sf_count_t frames) {
  return Read(sound, reinterpret_cast<Sample*>(into), frames);
}

/// The type that holds a format's samples, and the call that reads it.
std::pair<sample_type, sf_count_t (*)(SNDFILE*, char*, sf_count_t)> decoder_for(int format) {
  switch (format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_PCM_24:
    case SF_FORMAT_PCM_32: return {sample_type::i32, read_as<int, sf_readf_int>};
    case SF_FORMAT_FLOAT: return {sample_type::f32, read_as<float, sf_readf_float>};
    case SF_FORMAT_DOUBLE: return {sample_type::f64, read_as<double, sf_readf_double>};
    default: return {sample_type::i16, read_as<short, sf_readf_short>};
  }
}

void check(const callback_file& file, SNDFILE* sound, std::uint64_t frames) {
  if (file.failure) std::rethrow_exception(file.failure);
  if (sound != nullptr && sf_error(sound) == SF_ERR_NO_ERROR) return;
  file.bytes->from().fail("is cut off, damaged or of an unknown kind after {}: {}", counted(frames, "frame"),
                          sf_strerror(sound));
}

}  // namespace

samples open_codec(const input_ptr& bytes) {
  const auto file = std::make_shared<callback_file>(callback_file{with_random_access(bytes)});
  SF_VIRTUAL_IO calls{
      .get_filelen = [](void* from) { return static_cast<sf_count_t>(*file_of(from).bytes->size()); },
      .seek = [](sf_count_t offset, int whence, void* from) { return file_of(from).seek(offset, whence); },
      .read = [](void* into, sf_count_t count, void* from) { return file_of(from).read(into, count); },
      .tell = [](void* from) { return file_of(from).position; }};
  SF_INFO info{};
  // The file must outlive its decoder.
  const std::shared_ptr<SNDFILE> sound(sf_open_virtual(&calls, SFM_READ, &info, file.get()),
                                       [file](SNDFILE* used) { sf_close(used); });
  if (!sound) check(*file, nullptr, 0);
  const auto [type, read_frames] = decoder_for(info.format);
  stream_format format = recording_of(type, info.channels, info.samplerate);
  if (info.frames != SF_COUNT_MAX) format.shape = shape_of(info.frames, format.channels);

  const auto decode = [=, done = sf_count_t{0}](std::string& out, auto /*deadline*/, auto& /*stop*/) mutable {
    const std::size_t wanted = 1 + (64 << 10) / format.frame_bytes();
    out.resize(wanted * format.frame_bytes());
    const sf_count_t frames = read_frames(sound.get(), out.data(), static_cast<sf_count_t>(wanted));
    check(*file, sound.get(), done);
    out.resize(frames * format.frame_bytes());
    done += frames;
    if (frames == 0 && format.shape && done < info.frames) {
      file->bytes->from().fail("is cut off: its header promises {}, but it has {}", counted(info.frames, "frame"),
                               done);
    }
    return frames > 0;
  };
  return {format, batched(bytes->from(), decode)};
}

}  // namespace sluice::io::detail
