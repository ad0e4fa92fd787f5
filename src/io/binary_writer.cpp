#include <array>

#include "io/text.hpp"
#include "io/writers.hpp"
#include "sluice/io/output_file.hpp"

namespace sluice::io::detail {
namespace {

class binary_writer final : public writer {
 public:
  binary_writer(const std::string& name, const stream_format& format, container around, const std::stop_token& stop)
      : to_(name),
        around_(std::move(around)),
        converter_({format.type, format.scaled}, around_.stored, around_.watch_full_scale),
        frame_bytes_(converter_.converted_offset(format.frame_bytes())),
        file_(name, stop) {
    const std::vector<std::uint64_t>& shape = *format.shape;
    if (shape.empty() || shape[0] != unknown_length) {
      promised_bytes_ = converter_.converted_offset(size_of(format.type));
      for (const std::uint64_t length : shape) *promised_bytes_ *= length;
    }
    if (!promised_bytes_ && around_.header_needs_length && !file_.random_access()) {
      to_.refuse("is a pipe, but its header needs the length, which is not known yet; write a file, or raw samples");
    }
    const std::string header = around_.header(promised_bytes_);
    header_bytes_ = header.size();
    file_.write(std::as_bytes(std::span(header)), stop);
    if (!around_.companion_name.empty()) companion_.emplace(around_.companion_name, stop).write(around_.companion_text);
    for (const std::string& text : around_.notices) to_.notice(text);
  }

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override {
    converter_.for_each_block(bytes, [&](std::span<const std::byte> block) { file_.write(block, stop); });
  }

  [[nodiscard]] bool random_access() const override { return file_.random_access(); }

  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) override {
    offset = header_bytes_ + (converter_.is_identity() ? offset : converter_.converted_offset(offset));
    converter_.for_each_block(bytes, [&](std::span<const std::byte> block) {
      file_.write_at(offset, block);
      offset += block.size();
    });
  }

  std::optional<shared_output> share() override {
    if (!random_access() || !converter_.is_identity()) return std::nullopt;
    return shared_output{file_.share(), header_bytes_};
  }

  void commit() override {
    const std::uint64_t bytes = file_.size() - header_bytes_;
    if (around_.needs_whole_frames && bytes % frame_bytes_ != 0) {
      to_.fail("its last frame has " + std::to_string(bytes % frame_bytes_) + " of " + counted(frame_bytes_, "byte"));
    }
    if (random_access()) {
      if (around_.pads_to_even_length && bytes % 2 != 0) file_.write_at(file_.size(), std::array{std::byte{0}});
      const std::string header = around_.header(bytes);
      file_.write_at(0, std::as_bytes(std::span(header)));
    } else if (header_bytes_ > 0 && promised_bytes_ && promised_bytes_ != bytes) {
      to_.fail("its header promised " + counted(*promised_bytes_, "byte") + ", but " + std::to_string(bytes) +
               " followed");
    }
    file_.commit();
    if (companion_) companion_->commit();
    converter_.report(to_);
  }

  [[nodiscard]] std::vector<std::string> notices() const override { return to_.notices(); }

 private:
  origin to_;
  container around_;
  converter converter_;
  std::uint64_t frame_bytes_;
  std::optional<std::uint64_t> promised_bytes_;
  std::uint64_t header_bytes_ = 0;
  output_file file_;
  std::optional<output_file> companion_;
};

}  // namespace

std::unique_ptr<writer> open_binary_writer(const std::string& name, const stream_format& format, container around,
                                           const std::stop_token& stop) {
  return std::make_unique<binary_writer>(name, format, std::move(around), stop);
}

}  // namespace sluice::io::detail
