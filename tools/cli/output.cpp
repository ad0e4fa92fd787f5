#include "cli/output.hpp"

#include <filesystem>
#include <set>

#include "cli/catalog.hpp"
#include "cli/console.hpp"
#include "sluice/open/open.hpp"
#include "support/extensions.hpp"
#include "support/stored_file.hpp"

namespace sluice::cli {
namespace {

namespace fs = std::filesystem;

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

std::string extension_of_output(const std::string& name) { return net::parse_url(name) ? "" : extension_of(name); }

/// These hold text or a picture. The writers of samples check their own names.
void check_extensions(const request& asked) {
  const auto check = [&](const std::string& name, std::string_view allowed) {
    const std::string extension = &name == &asked.metrics ? extension_of_output(name) : format_of(name);
    const bool is_of_samples = extension == ".npy" || extension == ".wav" || extension == ".csv";
    if (extension == allowed || !(names_foreign_format(extension) || (is_of_samples && &name != &asked.output))) return;
    throw usage_error(name + ": sluice does not write this as a " + extension + " file");
  };
  if (asked.pipeline->example_output.empty() && !is_store(asked.output)) check(asked.output, ".txt");
  check(asked.report, ".txt");
  check(asked.trace, ".svg");
  check(asked.metrics, ".txt");
  if (const std::string extension = extension_of_output(asked.plot); !extension.empty() && extension != ".png") {
    throw usage_error("--plot draws a PNG, so " + asked.plot + " should end in .png");
  }
}

}  // namespace

std::vector<fs::path> files_of_output(const std::string& name) {
  if (name == "-") return {"/dev/stdout"};
  if (net::parse_url(name)) return {};
  if (const std::vector<std::string> store = detail::files_of_store(name); !store.empty())
    return {store.begin(), store.end()};
  if (!format_of(name).starts_with(".sigmf-")) return {name};
  const std::string inner = without_packed_suffix(name);
  const std::string stem = inner.substr(0, inner.rfind('.'));
  return {name, stem + ".sigmf-data" + name.substr(inner.size()), stem + ".sigmf-meta"};
}

bool is_store(const std::string& name) { return !net::parse_url(name) && !detail::files_of_store(name).empty(); }

std::string format_of(const std::string& name) { return extension_of_output(without_packed_suffix(name)); }

void check_outputs(const request& asked, const std::vector<std::string>& read) {
  if (asked.checkpoint == "-" || net::parse_url(asked.checkpoint) || net::parse_url(asked.metrics)) {
    throw usage_error("--checkpoint and --metrics each name a file");
  }
  std::set<std::string> inputs;
  for (const std::string& path : read) inputs.insert(identity_of(path));
  std::set<std::string> written;
  for (const std::string& output :
       {asked.output, asked.report, asked.trace, asked.plot, asked.metrics, asked.checkpoint}) {
    if (output.empty()) continue;
    const std::string title = output == "-" ? "standard output" : output;
    std::set<std::string> own;
    for (const fs::path& path : files_of_output(output)) own.insert(identity_of(path));
    if (output == "-") own.insert(output);
    own.erase("");
    for (const std::string& file : own) {
      if (inputs.contains(file)) throw usage_error(title + ": is also an input; give the output another name");
      if (!written.insert(file).second) throw usage_error(title + ": is named as two outputs");
    }
  }
  check_extensions(asked);
  if (asked.compress && !is_store(asked.output))
    throw usage_error("--compress is for .zarr and .h5; other files are compressed if their names end in .gz or .zst");
  if (!asked.plot.empty() && asked.pipeline->example_output.empty()) {
    throw usage_error("--plot draws samples and spectra, which " + std::string(asked.pipeline->name) +
                      " does not give; 'run convert IN -o /dev/null --plot F.png' draws the input");
  }
}

std::unique_ptr<io::writer> open_bytes(const std::string& name, const patience& waits) {
  if (const auto where = net::parse_url(name))
    return std::make_unique<socket_writer>(*where, io::stream_format{}, waits);
  return io::open_byte_writer(name, waits.opening);
}

bool gives_records(const ready::job& job) {
  using enum ready::result_kind;
  return job.kind == stats || job.kind == pulses || job.kind == hits;
}

std::unique_ptr<io::writer> open_result(const request& asked, const ready::job& job, const patience& waits) {
  if (gives_records(job)) return open_records(asked, job, waits);
  const auto where = net::parse_url(asked.output);
  auto samples = where ? std::make_unique<socket_writer>(*where, job.output, waits)
                       : create(asked.output, job.output, {asked.compress, waits.opening});
  return asked.plot.empty() ? std::move(samples) : with_picture(std::move(samples), asked, job, waits);
}

}  // namespace sluice::cli
