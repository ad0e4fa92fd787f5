#include "cli/flags.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/values.hpp"

namespace sluice::cli {
namespace {

using flag_text = const std::string&;

/// The most items that a stage can turn into one.
constexpr std::uint64_t largest_group = INT32_MAX;

unsigned parse_small(flag_text value) { return static_cast<unsigned>(parse_count(value, 1, 1U << 16U)); }

device parse_device(flag_text value) {
  const std::vector<std::string_view> kinds = {"auto", "cpu", "simulated", "cuda"};
  if (value == "gpu") throw usage_error("unknown device 'gpu'; did you mean 'cuda'?");
  if (!value.starts_with("cuda:") && std::ranges::count(kinds, value) == 0) refuse_unknown("device", value, kinds);
  return device::parse(value);
}

mode parse_run_mode(flag_text value) {
  const std::vector<std::string_view> modes = {"auto", "streams", "graph", "mapped", "resident"};
  if (std::ranges::count(modes, value) == 0) refuse_unknown("mode", value, modes);
  if (value == "resident") {
    throw usage_error(
        "resident mode answers messages in the library's `serve`; for files and sockets, mapped is nearest");
  }
  return parse_mode(value);
}

io::stored_type parse_sample_type(flag_text value) {
  if (const auto type = io::parse_type(value)) return *type;
  std::vector<std::string_view> names;
  for (int type = static_cast<int>(io::sample_type::boolean); type <= static_cast<int>(io::sample_type::cf64); ++type) {
    names.push_back(io::name_of(static_cast<io::sample_type>(type)));
  }
  refuse_unknown("type", value, names);
}

ready::window_kind parse_window(flag_text value) {
  if (value != "hann" && value != "boxcar") refuse_unknown("window", value, {"hann", "boxcar"});
  return value == "hann" ? ready::window_kind::hann : ready::window_kind::boxcar;
}

double parse_deemphasis(flag_text value) {
  const double seconds = parse_seconds(value);
  if (seconds >= 1) throw usage_error(value + " is a second or more; write it with its unit, as in 75us");
  return seconds;
}

void parse_range(io::read_options& to, std::string_view value) {
  const std::size_t colon = value.find(':');
  if (colon == std::string_view::npos)
    throw usage_error("'" + std::string(value) + "' is no range such as 100:200, 100: or :200");
  to.start = colon == 0 ? 0 : parse_count(value.substr(0, colon));
  to.end = colon + 1 == value.size() ? std::nullopt : std::optional(parse_count(value.substr(colon + 1), to.start));
}

int parse_axis(std::string_view value) {
  constexpr std::uint64_t most_axes = 64;
  const bool from_last = value.starts_with('-');
  return (from_last ? -1 : 1) * static_cast<int>(parse_count(value.substr(from_last ? 1 : 0), 0, most_axes));
}

std::vector<std::uint64_t> parse_shape(std::string_view value) {
  std::vector<std::uint64_t> shape;
  for (std::size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = value.find_first_of(",x", start);
    shape.push_back(parse_count(value.substr(start, end - start), 1));
  }
  return shape;
}

io::compression parse_compress(flag_text value) {
  if (const auto found = io::parse_compression(value)) return *found;
  refuse_unknown("compression", value, {io::compression_names.begin(), io::compression_names.end()});
}

std::vector<flag> input_flags() {
  return {
      {"--type", "T", "Of raw samples: u8 i8 i16 i32 i64 f32 f64 cu8 ci8 ci16 cf32 cf64, or as in SigMF",
       [](request& to, flag_text value) { to.reading.type = parse_sample_type(value); }},
      {"--rate", "HZ", "Items a second, such as 48k or 2.4M",
       [](request& to, flag_text value) { to.reading.rate_hz = parse_frequency(value); }},
      {"--channels", "N", "Interleaved channels of raw samples",
       [](request& to, flag_text value) { to.reading.channels = parse_count(value, 1); }},
      {"--skip", "BYTES", "Passes over the start of raw samples or text",
       [](request& to, flag_text value) { to.reading.skip_bytes = parse_count(value); }},
      {"--iq", "", "Reads two channels as I and Q", [](request& to, flag_text) { to.reading.iq = true; }},
      {"--column", "NAME", "The one column of text, or field of records, to read",
       [](request& to, flag_text value) { to.reading.column = value; }},
      {"--shape", "N,N", "The dimensions of an item of raw samples or datagrams, such as 512,512",
       [](request& to, flag_text value) { to.reading.shape = parse_shape(value); }},
      {"--axis", "N", "The axis of an array that is the stream (0)",
       [](request& to, flag_text value) { to.reading.axis = parse_axis(value); }},
      {"--range", "A:B", "Reads only items A up to B; either may be left out",
       [](request& to, flag_text value) { parse_range(to.reading, value); }},
      {"--stored", "", "Leaves out the scale, offset and fill value that a store declares",
       [](request& to, flag_text) { to.reading.stored = true; }},
  };
}

std::vector<flag> socket_flags() {
  return {
      {"--count", "N", "Ends after this many datagrams",
       [](request& to, flag_text value) { to.listening.count = parse_count(value, 1); }},
      {"--idle", "TIME", "Ends after this much silence, such as 2s",
       [](request& to, flag_text value) { to.listening.idle = parse_duration(value); }},
      {"--header", "BYTES", "What precedes the samples in each datagram",
       [](request& to, flag_text value) { to.listening.layout.header_bytes = parse_count(value, 0, 65'526); }},
      {"--sequence", "FIELD", "A datagram's counter, as OFFSET:TYPE[:STEP[:WRAP]], such as 8:u16_le:16",
       [](request& to, flag_text value) { to.listening.layout.sequence = net::parse_sequence(value); }},
      {"--part", "FIELD", "Which of several senders or tiles a datagram is, as OFFSET:TYPE:COUNT",
       [](request& to, flag_text value) { to.listening.layout.part = net::parse_part(value); }},
      {"--partial", "", "Keeps a stretch that lacks some parts, with silence in those",
       [](request& to, flag_text) { to.listening.partial = true; }},
      {"--port", "N", "The destination port to read from a capture, or a range such as 7000-7005",
       [](request& to, flag_text value) { to.reading.ports = net::parse_ports(value); }},
      {"--max-gap", "BYTES", "The most that is filled for one loss; a longer jump is a restart (256M)",
       [](request& to, flag_text value) {
         to.listening.max_gap_bytes = parse_count(value, 0, std::uint64_t{1} << 40U);
       }},
  };
}

std::vector<flag> schedule_flags() {
  return {
      {"--device", "D", "auto, cpu, simulated or cuda[:N[,N...]]; only auto falls back to the CPU",
       [](request& to, flag_text value) {
         to.how.device = parse_device(value);
         to.any_gpu = value == "cuda";
       }},
      {"--chunk", "N", "Input items a chunk; 64k and 1M are powers of two",
       [](request& to, flag_text value) { to.how.chunk = value == "whole" ? whole : parse_count(value, 1); }},
      {"--streams", "N", "Streams that the chunks go round",
       [](request& to, flag_text value) { to.how.streams = parse_small(value); }},
      {"--mode", "M", "auto, streams, graph or mapped",
       [](request& to, flag_text value) { to.how.mode = parse_run_mode(value); }},
      {"--no-fuse", "", "Makes every stage a kernel of its own", [](request& to, flag_text) { to.fuse = false; }},
      {"--slots", "N", "Chunks under way at once, on each device",
       [](request& to, flag_text value) { to.how.slots = parse_small(value); }},
      {"--threads", "N", "Host threads that read, issue and write",
       [](request& to, flag_text value) { to.how.threads = parse_small(value); }},
      {"--memory", "BYTES", "The most pinned memory, on each device (256M)",
       [](request& to, flag_text value) { to.how.memory = parse_count(value, 1); }},
      {"--max-delay", "TIME", "How long live input waits for its chunk to fill (10ms)",
       [](request& to, flag_text value) { to.how.max_delay = parse_duration(value); }},
      {"--timeout", "TIME", "Fails the run if one chunk's stages take longer",
       [](request& to, flag_text value) { to.how.timeout = parse_duration(value); }},
  };
}

std::vector<flag> output_flags() {
  return {
      {"--output", "OUTPUT",
       ".npy, .wav, .csv, .json, .sigmf-data, .zarr or .h5; others and - are raw; .gz or .zst packs",
       [](request& to, flag_text value) { to.output = value; }},
      {"--compress", "C", "For .zarr and .h5: lz4, zstd, gzip or none",
       [](request& to, flag_text value) { to.compress = parse_compress(value); }},
      {"--report", "F.json", "Counters, times and the bottleneck; F.txt gives a table",
       [](request& to, flag_text value) { to.report = value; }},
      {"--trace", "F.json", "A timeline for ui.perfetto.dev; F.svg gives a picture of a few chunks",
       [](request& to, flag_text value) { to.trace = value; }},
      {"--plot", "F.png", "A picture of the result", [](request& to, flag_text value) { to.plot = value; }},
      {"--metrics", "F.prom", "Counters for Prometheus, rewritten every second",
       [](request& to, flag_text value) { to.metrics = value; }},
      {"--checkpoint", "F", "Saves progress in F; the same command goes on from there after any stop",
       [](request& to, flag_text value) { to.checkpoint = value; }},
      {"--checkpoint-every", "TIME", "How often it does (10s)",
       [](request& to, flag_text value) { to.how.checkpoint_every = parse_duration(value); }},
      {"--accept-changes", "", "Goes on from F though flags or input files have changed",
       [](request& to, flag_text) { to.accepts_changes = true; }},
  };
}

std::vector<flag> tune_flags() {
  return {
      {"--budget", "TIME", "How long to search (3s)",
       [](request& to, flag_text value) { to.budget = parse_duration(value); }},
      {"--latency", "TIME", "The most time from a chunk's first item to its result",
       [](request& to, flag_text value) { to.latency = parse_duration(value); }},
      {"--sample", "BYTES", "How much of the inputs to measure on (256M)",
       [](request& to, flag_text value) { to.sample_bytes = parse_count(value, 1); }},
  };
}

std::vector<flag> fir_flags() {
  return {
      {"--taps", "TAPS", "A file of numbers, or a list such as 0.25,0.5,0.25",
       [](request& to, flag_text value) { to.taps = value; }, true},
      {"--decimate", "M", "Keeps every Mth result",
       [](request& to, flag_text value) { to.decimate = parse_count(value, 1, largest_group); }},
  };
}

std::vector<flag> iir_flags() {
  return {
      {"--sos", "FILE", "Second-order sections: a row of b0 b1 b2 a0 a1 a2 for each",
       [](request& to, flag_text value) { to.sos = value; }, true},
      {"--zero-phase", "", "Filters forwards and backwards, as scipy.signal.sosfiltfilt does",
       [](request& to, flag_text) { to.zero_phase = true; }},
  };
}

std::vector<flag> spectrum_flags() {
  return {
      {"--fft", "N", "Samples in a frame",
       [](request& to, flag_text value) { to.spectrum.fft = parse_count(value, 1, 1U << 26U); }, true},
      {"--overlap", "K", "Samples that a frame shares with the next (0)",
       [](request& to, flag_text value) { to.spectrum.overlap = parse_count(value); }},
      {"--window", "W", "hann (the default) or boxcar",
       [](request& to, flag_text value) { to.spectrum.window = parse_window(value); }},
      {"--average", "M", "Gives a waterfall, with a row for each M frames",
       [](request& to, flag_text value) { to.spectrum.average = parse_count(value, 1, largest_group); }},
      {"--double", "", "Computes and gives float64, for powers that float32 cannot hold",
       [](request& to, flag_text) { to.spectrum.in_double = true; }},
  };
}

std::vector<flag> fm_flags() {
  return {
      {"--shift", "HZ", "How far above the centre the station lies (0)",
       [](request& to, flag_text value) { to.fm.shift_hz = parse_frequency(value); }},
      {"--bandwidth", "HZ", "Of the station (200k)",
       [](request& to, flag_text value) { to.fm.bandwidth_hz = parse_frequency(value); }},
      {"--deviation", "HZ", "That gives full scale (75k)",
       [](request& to, flag_text value) { to.fm.deviation_hz = parse_frequency(value); }},
      {"--deemphasis", "TIME", "Its time constant (75us); 0 for none",
       [](request& to, flag_text value) { to.fm.deemphasis_seconds = parse_deemphasis(value); }},
      {"--audio-rate", "HZ", "Of the result (48k)",
       [](request& to, flag_text value) { to.fm.audio_rate_hz = parse_frequency(value); }},
      {"--discriminator", "", "Stops at the phase step of the tuned, unfiltered signal",
       [](request& to, flag_text) { to.fm.discriminator = true; }},
  };
}

std::vector<flag> hits_flags() {
  return {
      {"--threshold", "T", "What (pixel - dark) * gain must exceed",
       [](request& to, flag_text value) { to.threshold = parse_real(value); }, true},
      {"--dark", "FILE", "A frame to subtract", [](request& to, flag_text value) { to.dark = value; }},
      {"--gain", "FILE", "A frame to multiply by", [](request& to, flag_text value) { to.gain = value; }},
      {"--mask", "FILE", "A frame that is 0 where pixels count", [](request& to, flag_text value) { to.mask = value; }},
  };
}

}  // namespace

void rethrow_naming_flags(const usage_error& refusal) {
  const std::string_view message = refusal.what();
  std::vector<std::string_view> named;
  for (const flag& each : schedule_flags()) {
    const bool is_limit = each.value == "N" || each.value == "BYTES";
    if (is_limit && message.find(each.name.substr(2)) != std::string_view::npos) named.push_back(each.name);
  }
  if (named.empty()) throw refusal;
  throw usage_error(fmt::format("{} (see {})", message, fmt::join(named, ", ")));
}

std::vector<flag_group> flag_groups() {
  const flag threshold{"--threshold", "P", "The power, or squared magnitude, that a pulse exceeds",
                       [](request& to, flag_text value) { to.threshold = parse_real(value); }, true};
  const flag dot{"--dot", "", "Prints a Graphviz graph", [](request& to, flag_text) { to.dot = true; }};
  return {
      {"Filter", {}, "fir", fir_flags()},
      {"Recursive filter", {}, "iir", iir_flags()},
      {"Spectrum", {}, "spectrum", spectrum_flags()},
      {"Receiver", {}, "fm", fm_flags()},
      {"Pulses", {}, "pulses", {threshold}},
      {"Hits", {}, "hits", hits_flags()},
      {"Outputs", command::run, "", output_flags(), false},
      {"Plan", command::explain, "", {dot}},
      {"Search", command::tune, "", tune_flags()},
      {"What an input does not say", {}, "", input_flags()},
      {"Sockets and captures", {}, "", socket_flags()},
      {"Schedule", {}, "", schedule_flags(), false},
  };
}

}  // namespace sluice::cli
