#include "cli/output.hpp"

#include <filesystem>

#include "cli/catalog.hpp"
#include "cli/console.hpp"
#include "cli/samples.hpp"
#include "sluice/io/output_file.hpp"

namespace sluice::cli {
namespace {

namespace fs = std::filesystem;

class file_writer final : public io::writer {
 public:
  file_writer(const std::string& name, const patience& waits) : file_(name, waits.opening) {}

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override { file_.write(bytes, stop); }
  void commit() override { file_.commit(); }
  [[nodiscard]] std::vector<std::string> notices() const override { return {}; }

 private:
  io::output_file file_;
};

class socket_writer final : public io::writer {
 public:
  /// Scaled integers leave as float32, as they do for any other raw output.
  socket_writer(net::url where, io::stream_format format, const patience& waits)
      : socket_(net::open_sink(where, {}, waits.opening)), format_(std::move(format)), closing_(waits.closing) {
    if (where.protocol != net::protocol::tcp_listen) return;
    where.address.port = socket_->port();
    say("waiting for a receiver on " + to_string(where));
  }

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override {
    if (!format_.scaled || io::is_floating(format_.type)) return socket_->write(bytes, stop);
    for_each_block(format_, bytes, [&](std::span<const double> values) {
      const std::vector<float> narrow(values.begin(), values.end());
      socket_->write(std::as_bytes(std::span(narrow)), stop);
    });
  }

  void commit() override { socket_->close(closing_); }
  [[nodiscard]] std::vector<std::string> notices() const override { return {}; }

 private:
  std::unique_ptr<net::socket_sink> socket_;
  io::stream_format format_;
  std::stop_token closing_;
};

bool share_a_file(const std::string& output, const std::string& other, bool other_is_input) {
  std::error_code ignored;
  const auto resolved = [&](const fs::path& path) { return fs::weakly_canonical(fs::absolute(path), ignored); };
  for (const fs::path& written : files_behind(output, false)) {
    for (const fs::path& path : files_behind(other, other_is_input)) {
      if (fs::is_regular_file(written, ignored) && fs::equivalent(written, path, ignored)) return true;
      if (!other_is_input && !fs::exists(written, ignored) && resolved(written) == resolved(path)) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<fs::path> files_behind(const std::string& name, bool is_input) {
  if (name == "-") return {is_input ? "/dev/stdin" : "/dev/stdout"};
  std::error_code ignored;
  const bool may_be_short = is_input && !fs::exists(name, ignored);
  const bool is_sigmf = extension_of(name).starts_with(".sigmf-") ||
                        (is_input && extension_of(fs::path(name).stem()).starts_with(".sigmf-"));
  std::vector<fs::path> paths = {name};
  if (is_sigmf || may_be_short) {
    const std::string stem = is_sigmf ? name.substr(0, name.rfind('.', name.rfind('-'))) : name;
    paths.insert(paths.end(), {stem + ".sigmf-data", stem + ".sigmf-meta"});
  }
  for (std::size_t colon = name.find(':'); may_be_short && colon != std::string::npos;
       colon = name.find(':', colon + 1)) {
    paths.emplace_back(name.substr(0, colon));
  }
  return paths;
}

resumable_files checkpoint_files(const request& asked) {
  const auto beside = [](const std::string& name, const std::string& suffix) {
    std::error_code ignored;
    return (fs::is_symlink(name, ignored) ? fs::weakly_canonical(name, ignored).string() : name) + suffix;
  };
  std::error_code ignored;
  const bool is_file = asked.output != "-" && !net::parse_url(asked.output) &&
                       (fs::is_regular_file(asked.output, ignored) || !fs::exists(asked.output, ignored));
  // Two jobs with one output and different checkpoints must not share a partial file.
  const std::string suffix = "." + fs::path(asked.checkpoint).filename().string() + ".partial";
  return {beside(asked.checkpoint, ""), beside(asked.checkpoint, ".next"),
          is_file ? beside(asked.output, suffix) : beside(asked.checkpoint, ".partial")};
}

std::string extension_of(const std::string& name) {
  if (net::parse_url(name)) return "";
  std::string extension = fs::path(name).extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

void check_outputs(const request& asked) {
  const std::vector<std::string> read = asked.all_read();
  std::vector<std::string> written;
  if (asked.checkpoint == "-" || net::parse_url(asked.checkpoint) || net::parse_url(asked.metrics)) {
    throw usage_error("--checkpoint and --metrics each name a file");
  }
  const auto [checkpoint, next, partial] = asked.checkpoint.empty() ? resumable_files{} : checkpoint_files(asked);
  for (const std::string& output :
       {asked.output, asked.report, asked.trace, asked.plot, asked.metrics, checkpoint, next, partial}) {
    if (output.empty()) continue;
    const std::string title = output == "-" ? "standard output" : output;
    for (const std::string& input : read) {
      if (share_a_file(output, input, true))
        throw usage_error(title + ": is also an input; give the output another name");
    }
    for (const std::string& earlier : written) {
      if (share_a_file(output, earlier, false) || (output == "-" && earlier == "-")) {
        throw usage_error(title + ": is named as two outputs");
      }
    }
    written.push_back(output);
  }
  if (const std::string extension = extension_of(asked.plot); !extension.empty() && extension != ".png") {
    throw usage_error("--plot draws a PNG, so " + asked.plot + " should end in .png");
  }
  if (!asked.plot.empty() && asked.pipeline->example_output.empty()) {
    throw usage_error("--plot draws samples and spectra, which " + std::string(asked.pipeline->name) +
                      " does not give; 'run convert IN -o /dev/null --plot F.png' draws the input");
  }
}

std::unique_ptr<io::writer> open_bytes(const std::string& name, const patience& waits) {
  if (const auto where = net::parse_url(name))
    return std::make_unique<socket_writer>(*where, io::stream_format{}, waits);
  return std::make_unique<file_writer>(name, waits);
}

std::unique_ptr<io::writer> open_result(const request& asked, const ready::job& job, const patience& waits) {
  if (job.kind == ready::result_kind::stats || job.kind == ready::result_kind::pulses ||
      job.kind == ready::result_kind::hits) {
    return open_records(asked.output, job.kind, waits);
  }
  const auto where = net::parse_url(asked.output);
  auto samples = where ? std::make_unique<socket_writer>(*where, job.output, waits)
                       : io::open_writer(asked.output, job.output, waits.opening);
  return asked.plot.empty() ? std::move(samples) : with_picture(std::move(samples), asked, job, waits);
}

}  // namespace sluice::cli
