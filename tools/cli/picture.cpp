// Draws a result on its way to the output.
#include <filesystem>

#include "cli/catalog.hpp"
#include "cli/output.hpp"
#include "sluice/plot/figure.hpp"

namespace sluice::cli {
namespace {

std::unique_ptr<plot::figure> make_figure(const request& asked, const ready::job& job) {
  const io::stream_format& format = job.output;
  plot::options settings{.title = std::string(asked.pipeline->name) + " of", .rate_hz = format.rate_hz};
  for (const std::string& name : asked.inputs) {
    const std::string shown = name == "-" ? "standard input" : std::filesystem::path(name).filename().string();
    settings.title += (&name == &asked.inputs.front() ? " " : ", ") + shown;
  }
  if (job.kind == ready::result_kind::samples) {
    settings.channels = format.channels * (io::is_complex(format.type) ? 2 : 1);
    for (std::size_t index = 0; io::is_complex(format.type) && index < settings.channels; ++index) {
      settings.channel_names.push_back((index % 2 == 0 ? "I" : "Q") +
                                       (format.channels > 1 ? std::to_string(index / 2) : ""));
    }
    return plot::waveform(settings);
  }
  const bool has_rows = job.kind == ready::result_kind::waterfall;
  const std::span row_shape = std::span(*format.shape).subspan(has_rows ? 1 : 0);
  for (const std::uint64_t length : row_shape.subspan(1)) settings.channels *= length;
  const plot::frequency_bins bins{.fft_size = job.framing.length,
                                  .two_sided = row_shape[0] != job.framing.length / 2 + 1,
                                  .centre_hz = format.centre_hz.value_or(0)};
  return has_rows ? plot::waterfall(bins, job.framing.hop * job.framing.frames_per_row, settings)
                  : plot::spectrum(bins, settings);
}

class picture_writer final : public io::writer {
 public:
  picture_writer(std::unique_ptr<io::writer> next, const request& asked, const ready::job& job, const patience& waits)
      : next_(std::move(next)),
        format_(job.output),
        figure_(make_figure(asked, job)),
        file_(open_bytes(asked.plot, waits)),
        closing_(waits.closing) {}

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override {
    next_->write(bytes, stop);
    for_each_block(format_, bytes, [&](std::span<const double> values) { figure_->add(values); });
  }

  void commit() override {
    file_->write(figure_->png(), closing_);
    next_->commit();
    file_->commit();
  }

  [[nodiscard]] std::vector<std::string> notices() const override { return next_->notices(); }

 private:
  std::unique_ptr<io::writer> next_;
  io::stream_format format_;
  std::unique_ptr<plot::figure> figure_;
  std::unique_ptr<io::writer> file_;
  std::stop_token closing_;
};

}  // namespace

std::unique_ptr<io::writer> with_picture(std::unique_ptr<io::writer> next, const request& asked, const ready::job& job,
                                         const patience& waits) {
  return std::make_unique<picture_writer>(std::move(next), asked, job, waits);
}

}  // namespace sluice::cli
