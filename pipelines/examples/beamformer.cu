// A beamformer for antennas that send UDP datagrams to several ports, out of order and with losses.
#include "beamformer.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <future>
#include <numbers>
#include <random>
#include <thread>

#include "cpu_fft.hpp"
#include "sluice/fft/fft.hpp"
#include "sluice/flow/arithmetic.hpp"
#include "sluice/flow/gather.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/reshape.hpp"

namespace beamformer_job {
namespace {

namespace net = sluice::net;
using voltage = sluice::complex<float>;

constexpr int spectra = samples_per_datagram / bins;
constexpr int tone_beam = 5;
constexpr int tone_bin = 40;

/// One beam's power in one bin, over the spectra of a stretch.
struct beam_power {
  SLUICE_FN float operator()(sluice::gather_index at, sluice::signal_view<voltage> channels,
                             sluice::table_view<voltage> weights) const {
    voltage beam[spectra];
    for (int antenna = 0; antenna < antennas; ++antenna) {
      const voltage weight = weights(at[0], antenna);
      SLUICE_UNROLL_BY(spectra)
      for (int k = 0; k < spectra; ++k) beam[k] += weight * channels(0, antenna, k, at[1]);
    }
    float power = 0;
    for (const voltage each : beam) power += norm(each);
    return power;
  }
};

voltage turned_by(double circles) {
  const double angle = 2 * std::numbers::pi * circles;
  return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
}

/// The antennas stand in a row, and a wave from the direction of beam b turns by b / 16 of a circle from one to the
/// next.
std::vector<voltage> steering_weights() {
  std::vector<voltage> weights;
  for (int beam = 0; beam < beams; ++beam) {
    for (int antenna = 0; antenna < antennas; ++antenna) weights.push_back(turned_by(-1.0 * beam * antenna / beams));
  }
  return weights;
}

/// Sends each datagram to the port of its antenna, never so many at once that a small receive buffer would drop one.
void send(std::span<const datagram> all, net::socket_source& to) {
  std::vector<std::unique_ptr<net::socket_sink>> ports;
  for (const net::port_counters& each : to.ports())
    ports.push_back(
        net::open_sink({net::protocol::udp, {"127.0.0.1", each.port}}, {.payload_bytes = sizeof(datagram)}));
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (std::size_t sent = 0; sent < all.size(); ++sent) {
    ports[all[sent].antenna % ports.size()]->write(std::as_bytes(all.subspan(sent, 1)), {});
    while (to.counters().received + 16 < sent && std::chrono::steady_clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

}  // namespace

net::source_options listening() {
  return {.layout = {.header_bytes = offsetof(datagram, samples),
                     .sequence = net::parse_sequence("0:u64_le:2048"),
                     .part = net::parse_part("8:u64_le:64")},
          .partial = true,
          .payload_bytes = sizeof(datagram::samples)};
}

pipeline define() {
  const auto samples = sluice::input<sample>("samples", {antennas, samples_per_datagram});
  const auto came = sluice::input<bool>("came", antennas);
  const auto channels =
      sluice::fft::forward(sluice::cast<voltage>(sluice::reshape(samples, {antennas, spectra, bins})));
  const auto power = sluice::gather<float>({.name = "beams", .dims = {beams, bins}}, beam_power{}, channels,
                                           sluice::table(steering_weights(), {beams, antennas}));
  const sluice::sum<float, float> add;
  const auto datagrams =
      sluice::reduce_every(sluice::reduce_axis(sluice::cast<float>(came), 0, add), summed_stretches, add);
  return {sluice::inputs(samples, came),
          sluice::outputs(sluice::reduce_every(power, summed_stretches, add) / (datagrams * samples_per_datagram))};
}

std::vector<float> by_plain_loop(std::span<const datagram> came, std::size_t stretches) {
  const std::vector<voltage> weights = steering_weights();
  const cpu_fft<voltage> transform(bins);
  std::vector<voltage> formed(stretches * beams * samples_per_datagram), rows(samples_per_datagram), channels;
  std::vector<float> samples_came(stretches / summed_stretches);
  for (const datagram& each : came) {
    const std::size_t stretch = each.time / samples_per_datagram;
    samples_came.at(stretch / summed_stretches) += samples_per_datagram;
    std::ranges::transform(each.samples, rows.begin(), [](sample x) { return voltage(x); });
    transform(rows, channels);
    for (int beam = 0; beam < beams; ++beam) {
      const voltage w = weights[beam * antennas + each.antenna];
      voltage* sum = &formed[(stretch * beams + beam) * samples_per_datagram];
      for (const voltage x : channels) {
        sum->re += w.re * x.re - w.im * x.im;
        sum->im += w.re * x.im + w.im * x.re;
        ++sum;
      }
    }
  }
  std::vector<float> power(samples_came.size() * beams * bins);
  for (std::size_t at = 0; at < formed.size(); ++at) {
    const std::size_t group = at / samples_per_datagram / beams / summed_stretches;
    const std::size_t beam = at / samples_per_datagram % beams;
    power[(group * beams + beam) * bins + at % bins] += norm(formed[at]) / samples_came[group];
  }
  return power;
}

bool agree(std::span<const float> found, std::span<const float> expected) {
  return std::ranges::equal(found, expected, [](float a, float b) { return std::abs(a - b) <= 1e-3F * b; });
}

std::vector<datagram> make_up(std::size_t stretches) {
  std::vector<voltage> tone(bins);
  for (int step = 0; step < bins; ++step) tone[step] = turned_by(1.0 * step / bins) * 4.0F;
  std::minstd_rand random(1);
  const auto with_noise = [&](float value) { return static_cast<int>(std::lround(value) + random() % 65 - 32); };
  std::vector<datagram> all(stretches * antennas);
  for (std::size_t index = 0; index < all.size(); ++index) {
    datagram& each = all[index];
    each.time = index / antennas * samples_per_datagram;
    each.antenna = index % antennas;
    for (std::size_t at = 0; at < samples_per_datagram; ++at) {
      const voltage wave = tone[(tone_bin * at + each.antenna * tone_beam * bins / beams) % bins];
      each.samples[at] = sample(sluice::complex<int>{with_noise(wave.re), with_noise(wave.im)});
    }
  }
  return all;
}

void run_example(const sluice::device& device) {
  constexpr std::size_t stretches = 2 * summed_stretches;
  std::vector<datagram> sent = make_up(stretches);
  std::ranges::shuffle(sent, std::minstd_rand(2));
  sent.resize(sent.size() - sent.size() / 100);

  net::source_options options = listening();
  options.count = sent.size();
  options.idle = options.patience = std::chrono::minutes(1);  // This sender shares its machine, and may be held up.
  const auto feed = net::open_ports(std::vector(6, *net::parse_url("udp://127.0.0.1:0")), options);
  sluice::source& came = feed->received();
  auto sending = std::async(std::launch::async, [&] { send(sent, *feed); });
  std::vector<float> found;
  const sluice::report done = define().run({*feed, came}, {found}, {.device = device});
  sending.get();
  if (!agree(found, by_plain_loop(sent, stretches)))
    throw std::runtime_error("the results are not those of a plain loop");

  const auto peak = std::max_element(found.begin(), found.begin() + beams * bins) - found.begin();
  std::printf("the strongest signal is in beam %td, bin %td\n", peak / bins, peak % bins);
  for (const std::string& line : done.notices) std::printf("%s\n", line.c_str());
}

}  // namespace beamformer_job
