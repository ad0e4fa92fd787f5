#include "cli/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

#include "cli/precision.hpp"
#include "cli/values.hpp"
#include "support/text.hpp"

namespace sluice::cli {
namespace {

using formats = std::span<const io::stream_format>;

bool is_list_of_numbers(const std::string& taps) {
  std::error_code ignored;
  return taps != "-" && taps.find_first_not_of("0123456789+-.eE,") == std::string::npos &&
         !std::filesystem::exists(taps, ignored);
}

ready::fir_options read_filter(const request& asked, findings& found) {
  ready::fir_options filter{.decimate = asked.decimate};
  if (is_list_of_numbers(asked.taps)) {
    for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
      end = asked.taps.find(',', start);
      filter.taps.emplace_back(parse_real(std::string_view(asked.taps).substr(start, end - start)));
    }
    return filter;
  }
  io::number_table table = read_table(asked.taps, asked.reading.stop, found);
  if (table.format.channels > 1 && table.format.channels != table.values.size()) {
    throw error(asked.taps + ": has " + counted(table.format.channels, "column", digit_style::grouped) +
                ", but taps are one row or one column; pick one as FILE:COLUMN");
  }
  filter.taps = std::move(table.values);
  filter.complex_taps = io::is_complex(table.format.type);
  return filter;
}

/// The ready pipelines know no file names. This puts them around a complaint about an input.
template <class Make>
ready::job naming_files(const std::string& before, const Make& make, const std::string& after = "") {
  try {
    return make();
  } catch (const usage_error&) {
    throw;
  } catch (const error& refusal) {
    throw error(before + refusal.what() + after);
  }
}

ready::job make_chain(const request& asked, formats in, findings& /*found*/) {
  return naming_files(
      "", [&] { return ready::chain(in[0], in[1], in[2], {.fuse = asked.fuse}); }, name_operands(asked));
}

ready::job make_stats(const request& asked, formats in, findings& /*found*/) {
  const net::source_options& listening = asked.listening;
  ready::stats_options options{.parts = listening.partial && listening.layout.part ? listening.layout.part->count : 0,
                               .exact_integers = true};
  ready::job exact = ready::stats(in[0], options);
  try {
    if (!asked.resumed.empty()) std::ignore = exact.pipeline.accept_changes(asked.resumed);
    return exact;
  } catch (const usage_error&) {  // A job that began in doubles keeps its state so.
    options.exact_integers = false;
    return ready::stats(in[0], options);
  }
}

ready::job make_fir(const request& asked, formats in, findings& found) {
  const ready::fir_options filter = read_filter(asked, found);
  return naming_files(asked.taps + ": ", [&] { return ready::fir(in[0], filter); });
}

ready::job make_iir(const request& asked, formats in, findings& found) {
  constexpr std::size_t row = 6;
  const io::number_table table = read_table(asked.sos, asked.reading.stop, found);
  if (io::is_complex(table.format.type)) throw error(asked.sos + ": is complex, but must be real");
  if (table.format.channels != row && (table.format.channels != 1 || table.values.size() != row)) {
    throw error(fmt::format("{}: has {}, but each section is a row of 6: b0 b1 b2 a0 a1 a2", asked.sos,
                            counted(table.format.channels, "column", digit_style::grouped)));
  }
  ready::iir_options filter{.zero_phase = asked.zero_phase};
  for (std::size_t first = 0; first < table.values.size(); first += row) {
    const auto at = [&](std::size_t column) { return table.values[first + column].real(); };
    filter.sections.push_back({at(0), at(1), at(2), at(3), at(4), at(5)});
  }
  return naming_files(asked.sos + ": ", [&] { return ready::iir(in[0], filter); });
}

ready::job make_spectrum(const request& asked, formats in, findings& /*found*/) {
  ready::spectrum_options options = asked.spectrum;
  // Its history is of the samples as they are stored. An unfused job kept those only of 8 and 16 bits.
  const io::sample_type part = io::component_of(in[0].type);
  const bool is_short_integer = io::size_of(part) <= 2 && !io::is_floating(part) && part != io::sample_type::boolean;
  options.fuse = asked.fuse && (asked.lowering == detail::lowering::fused || is_short_integer);
  return naming_files(asked.inputs[0] + ": ", [&] { return ready::spectrum(in[0], options); });
}

ready::job make_fm(const request& asked, formats in, findings& found) {
  if (!io::is_complex(in[0].type)) {
    found.notices.emplace_back(
        in[0].channels == 2 ? "each of the 2 channels is demodulated as a real signal; if they are I and Q, give --iq"
                            : "the samples are real, so they are taken as I with Q at zero");
  }
  ready::fm_options options = asked.fm;
  options.count_not_finite = true;
  return ready::fm(in[0], options);
}

ready::job make_hits(const request& asked, formats in, findings& found) {
  const auto& shape = in[0].shape;
  if (!shape || shape->size() < 3) {
    throw error(fmt::format("{}: has {}, but hits takes frames of the shape (frames, rows, columns)", asked.inputs[0],
                            shape ? counted(shape->size(), "dimension") : "no shape"));
  }
  const std::vector<std::uint64_t> frames(shape->end() - 3, shape->end());
  const auto per_pixel = [&](const std::string& name) {
    return name.empty() ? std::vector<double>() : read_frame(name, frames, asked.reading.stop, found);
  };
  const std::vector<double> mask = per_pixel(asked.mask);
  return ready::hits(
      in[0], {asked.threshold, per_pixel(asked.dark), per_pixel(asked.gain), {mask.begin(), mask.end()}, asked.fuse});
}

constexpr auto command_table = std::to_array<command_entry>({
    {"run", command::run, "PIPELINE INPUT... -o OUTPUT", "Runs a ready pipeline.",
     "chain A.npy B.npy D.npy -o Result.npy"},
    {"explain", command::explain, "PIPELINE INPUT...", "Prints the plan and the memory it needs.",
     "chain A.npy B.npy D.npy --no-fuse --streams 4"},
    {"tune", command::tune, "PIPELINE INPUT...", "Measures schedules and prints the best as flags.",
     "chain A.npy B.npy D.npy --budget 1s"},
    {"devices", command::devices, "", "Lists the devices, or why there is no GPU.", ""},
});

constexpr auto pipeline_table = std::to_array<pipeline_entry>({
    {"chain", "A B D", 3, "(A + B) + D, with NumPy's bits, type and shape.", "A.npy B.npy D.npy", "Result.npy",
     make_chain},
    {"convert", "IN", 1, "The samples as read, in the output's format.", "radio.cu8 --rate 2.4M", "radio.sigmf-data",
     [](const request&, formats in, findings&) { return ready::convert(in[0]); }},
    {"stats", "IN", 1, "Count, NaNs, minimum, maximum, mean and variance of each channel, as JSON.", "speech.wav", "",
     make_stats},
    {"fir", "IN --taps TAPS", 1, "Filters and decimates, as scipy.signal.lfilter does.",
     "speech.wav --taps 0.25,0.5,0.25 --decimate 2", "smooth.wav", make_fir},
    {"iir", "IN --sos FILE", 1, "Applies a recursive filter, as scipy.signal.sosfilt or sosfiltfilt does.",
     "speech.wav --sos sections.txt --zero-phase", "filtered.wav", make_iir},
    {"spectrum", "IN --fft N", 1, "A power spectrum or a waterfall, as scipy.signal.welch gives.",
     "radio.cu8 --rate 2.4M --fft 1024 --plot spectrum.png", "spectrum.npy", make_spectrum, choose_precision},
    {"fm", "IN", 1, "Tunes to an FM station and demodulates it to mono audio.", "radio.cu8 --rate 2.4M --shift -300k",
     "audio.wav", make_fm},
    {"pulses", "IN --threshold P", 1, "Start, length and peak of each run of samples with power above P, as CSV.",
     "radio.cu8 --threshold 0.15", "",
     [](const request& asked, formats in, findings&) { return ready::pulses(in[0], {asked.threshold, asked.fuse}); }},
    {"hits", "IN --threshold T", 1, "Frame, row, column and value of each corrected pixel above T, as CSV.",
     "master.h5:/entry/data --threshold 20 --mask mask.npy", "", make_hits},
});

}  // namespace

std::string name_operands(const request& asked) {
  std::string legend;
  std::string_view letters = asked.pipeline->operands;
  for (const std::string& name : asked.inputs) {
    const std::string_view letter = letters.substr(0, letters.find(' '));
    letters.remove_prefix(std::min(letter.size() + 1, letters.size()));
    legend += fmt::format("{} {} is {}", legend.empty() ? ";" : ",", letter, name == "-" ? "standard input" : name);
  }
  return legend;
}

std::span<const command_entry> commands() { return command_table; }

std::span<const pipeline_entry> pipelines() { return pipeline_table; }

}  // namespace sluice::cli
