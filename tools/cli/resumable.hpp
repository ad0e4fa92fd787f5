#pragma once

#include <future>

#include "cli/checkpoint_file.hpp"
#include "cli/inputs.hpp"
#include "cli/output.hpp"

namespace sluice::cli {

/// The file of `--checkpoint`, which no other process can use while this lives.
struct job_file {
  explicit job_file(const std::string& name);

  std::filesystem::path path;
  file_descriptor reservation;
  std::optional<saved_job> found;
};

/// The output of a job with `--checkpoint`. Results go, as the pipeline gives them, into a partial file that outlasts
/// the process. At `commit` that file becomes the output if the format stores them so, and is otherwise converted.
/// A store keeps its own unfinished results, and gets them directly.
class resumable_output final : public io::writer {
 public:
  /// Throws, and changes no file, if the job cannot go on from the checkpoint that was found.
  resumable_output(const request& asked, const job_file& progress, const inputs& in, const patience& waits);
  /// Without a commit, the files stay if there is a checkpoint.
  ~resumable_output() override;

  /// Lets the run go on from the checkpoint, and take new ones.
  void attach(schedule& how);
  /// Of the first item that the run takes.
  [[nodiscard]] std::uint64_t position() const { return position_; }

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override;
  [[nodiscard]] bool random_access() const override { return true; }
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) override;
  [[nodiscard]] item_format carries() const override { return is_direct_ ? result_->carries() : item_format{}; }
  [[nodiscard]] encoded_form* device_encoding() override { return is_direct_ ? result_->device_encoding() : nullptr; }
  std::vector<std::byte> keep_for_checkpoint(std::uint64_t bytes) override;
  void resume_after(std::uint64_t bytes, std::span<const std::byte> kept) override;
  void commit() override;
  [[nodiscard]] std::vector<std::string> notices() const override { return result_->notices(); }

 private:
  void stamp_inputs(const inputs& in);
  void load(const saved_job& before, const any_pipeline& job);
  void require_same_settings(const saved_job& before) const;
  void require_same_files(const saved_job& before) const;
  void open_with_partial(const ready::job& job, const patience& waits);
  void reopen_partial();
  void start_partial();
  void open_result(const ready::job& job, const patience& waits);
  void save(std::vector<std::byte> run);
  void convert_partial();

  const request& asked_;
  std::stop_token stop_;
  std::size_t item_bytes_;
  bool is_direct_;
  std::filesystem::path checkpoint_path_;
  std::filesystem::path partial_path_;
  std::vector<std::string> file_names_;  // One for each stamp.
  saved_job saved_;                      // While `saving_` is valid, its thread owns it.
  std::vector<std::byte> resumed_from_;
  std::uint64_t position_ = 0;
  std::optional<stored_file> partial_;
  std::unique_ptr<io::writer> result_;
  std::optional<std::uint64_t> data_offset_;  // Set if the partial file becomes the output.
  std::uint64_t appended_bytes_ = 0;
  bool is_committed_ = false;
  std::future<void> saving_;
};

}  // namespace sluice::cli
