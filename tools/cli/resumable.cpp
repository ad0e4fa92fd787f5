#include "cli/resumable.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "cli/console.hpp"
#include "sluice/io/output_file.hpp"
#include "support/text.hpp"

namespace sluice::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t converted_bytes = std::size_t{1} << 20U;

fs::path followed(const std::string& name) {
  std::error_code ignored;
  return fs::is_symlink(name, ignored) ? fs::weakly_canonical(name, ignored) : fs::path(name);
}

/// It lies beside the output, so that it can be renamed. Later numbers are for when the name is taken.
fs::path partial_path_for(const request& asked, unsigned number) {
  std::error_code ignored;
  const std::string output = is_store(asked.output) ? files_of_output(asked.output).front().string() : asked.output;
  const bool has_file = output != "-" && !net::parse_url(output) && !output.ends_with('/') &&
                        (is_file(output) || !fs::exists(output, ignored));
  const std::string stem = has_file ? followed(output).string() + "." + fs::path(asked.checkpoint).filename().string()
                                    : followed(asked.checkpoint).string();
  return stem + (number > 1 ? "." + std::to_string(number) : "") + ".partial";
}

std::string spell(const std::map<std::string, std::string>& settings, const std::string& name) {
  const auto found = settings.find(name);
  if (found == settings.end()) return "no " + name;
  return found->second.empty() ? name : name + " " + found->second;
}

}  // namespace

job_file::job_file(const std::string& name)
    : path(followed(name)), reservation(reserve_name(path)), found(read_job(name)) {}

resumable_output::resumable_output(const request& asked, const job_file& progress, const inputs& in,
                                   const patience& waits)
    : asked_(asked),
      stop_(waits.closing),
      item_bytes_(in.job().pipeline.outputs().front().item_bytes()),
      is_direct_(is_store(asked.output) && !gives_records(in.job()) && asked.plot.empty()),
      checkpoint_path_(progress.path),
      partial_path_(partial_path_for(asked, 1)) {
  saved_.settings = asked.settings;
  stamp_inputs(in);
  if (progress.found) load(*progress.found, in.job().pipeline);
  (void)io::output_file(checkpoint_path_);  // Whatever would stop the first checkpoint should show now.
  saved_.partial = partial_path_.filename();
  is_direct_ ? void(result_ = cli::open_result(asked, in.job(), waits)) : open_with_partial(in.job(), waits);
  if (resumed_from_.empty()) return;
  say(fmt::format("resuming from {}, after {}", asked.checkpoint, counted(position_, "item", digit_style::grouped)));
}

resumable_output::~resumable_output() {
  if (saving_.valid()) saving_.wait();
  if (is_committed_) return;
  std::error_code ignored;
  if (saved_.run.empty()) {
    if (partial_) fs::remove(partial_path_, ignored);
  } else {
    say(asked_.checkpoint + " keeps the progress; the same command goes on from there");
  }
}

/// The samples are stamped too, since they are what counts.
void resumable_output::stamp_inputs(const inputs& in) {
  file_names_ = in.files();
  for (std::string& path : file_names_) {
    saved_.files.push_back(stored_file(path, O_RDONLY).stamp());
    path = fs::proximate(path);
  }
  for (std::size_t index = 0; index < asked_.inputs.size(); ++index) {
    source& samples = *in.arguments()[index].endpoint;
    file_stamp& stamp = saved_.files.emplace_back();
    file_names_.push_back(asked_.inputs[index]);
    if (!samples.random_access()) continue;
    stamp.bytes = *samples.size();
    stamp.samples = checksum_of_samples(
        stamp.bytes, [&](std::uint64_t at, std::span<std::byte> into) { samples.read_at(at, into); });
  }
}

void resumable_output::load(const saved_job& before, const any_pipeline& job) {
  if (!asked_.accepts_changes) {
    require_same_settings(before);
    require_same_files(before);
  }
  const bool was_direct = before.results.bytes == 0;
  if (was_direct != is_direct_ && inspect_checkpoint(before.run).outputs.front() != 0) {
    throw usage_error(fmt::format(
        "{0}: its results so far lie in {1}, so the job cannot go on into this output; remove {0} to start again",
        asked_.checkpoint, was_direct ? "a store" : "a plain file"));
  }
  saved_.results = before.results;
  if (!before.partial.empty()) partial_path_.replace_filename(fs::path(before.partial).filename());
  // The settings and the stamps say that it is the same job, however a release builds its pipeline.
  resumed_from_ = saved_.run = job.accept_changes(before.run);
  position_ = inspect_checkpoint(resumed_from_).position;
}

void resumable_output::require_same_settings(const saved_job& before) const {
  const decltype(before.settings) named_first{{"pipeline", ""}};
  for (const auto& settings : {named_first, before.settings, saved_.settings}) {
    for (const auto& [name, value] : settings) {
      const std::string then = spell(before.settings, name);
      const std::string now = spell(saved_.settings, name);
      if (then == now) continue;
      throw usage_error(
          fmt::format("{}: was made with {}, and this command has {}; repeat that command, or remove {} to start again",
                      asked_.checkpoint, then, now, asked_.checkpoint));
    }
  }
}

void resumable_output::require_same_files(const saved_job& before) const {
  const auto refuse = [&](std::size_t index) {
    throw error(
        fmt::format("{0}: has changed since the checkpoint {1} was made; remove {1} to start again, or give "
                    "--accept-changes if that is harmless",
                    file_names_[std::min(index, file_names_.size() - 1)], asked_.checkpoint));
  };
  if (!before.partial.empty()) {
    const auto [now, then] = std::ranges::mismatch(saved_.files, before.files, &file_stamp::is_same_as);
    if (now != saved_.files.end() || then != before.files.end()) refuse(now - saved_.files.begin());
    return;
  }
  // Version 1 stamped only the files that the command named, some of them twice, and then the samples.
  for (std::size_t index = 0; index < before.files.size(); ++index) {
    const auto is_it = [&](const file_stamp& now) { return now.is_same_as(before.files[index]); };
    const std::size_t from_end = before.files.size() - index;
    const bool is_same = from_end <= asked_.inputs.size() ? is_it(saved_.files[saved_.files.size() - from_end])
                                                          : std::ranges::any_of(saved_.files, is_it);
    if (!is_same) refuse(index);
  }
}

void resumable_output::open_with_partial(const ready::job& job, const patience& waits) {
  saved_.results.bytes != 0 ? reopen_partial() : start_partial();
  saved_.partial = partial_path_.filename();
  try {
    open_result(job, waits);
  } catch (...) {
    if (resumed_from_.empty()) fs::remove(partial_path_);
    throw;
  }
}

void resumable_output::reopen_partial() {
  const synced_results& synced = saved_.results;
  fs::path found = partial_path_;
  // A run that died just after it had named its output left the checkpoint behind.
  for (const fs::path& output : files_of_output(asked_.output)) {
    if (!is_file(found) && is_file(output) && stored_file(output, O_RDONLY).inode() == synced.inode) {
      found = fs::canonical(output);
    }
  }
  const auto refusal = [&](const char* why) {
    return error(fmt::format("{0}: {1}, so the job cannot go on from {2}; remove {2} to start again",
                             partial_path_.string(), why, asked_.checkpoint));
  };
  if (!is_file(found)) throw refusal("is missing");
  partial_.emplace(found, O_RDWR | O_NOFOLLOW).lock();
  if (partial_->size() < synced.offset + synced.bytes ||
      partial_->checksum_of_samples(synced.offset, synced.bytes) != synced.samples) {
    throw refusal(found == partial_path_ ? "has changed" : "is missing");
  }
  partial_->rename(partial_path_);
}

/// A file of that name is used again only if this job has made it.
void resumable_output::start_partial() {
  const std::string label = fs::weakly_canonical(fs::absolute(checkpoint_path_));
  const auto is_taken = [&] {
    const fs::file_status status = fs::symlink_status(partial_path_);
    return fs::exists(status) &&
           !(fs::is_regular_file(status) && stored_file(partial_path_, O_RDONLY).has_label(label));
  };
  for (unsigned number = 2; resumed_from_.empty() && is_taken(); ++number)
    partial_path_ = partial_path_for(asked_, number);
  if (!fs::exists(fs::symlink_status(partial_path_))) {  // It must not appear without its label.
    io::output_file empty(partial_path_);
    stored_file(empty.share(), O_WRONLY).set_label(label);
    empty.commit();
  }
  partial_.emplace(partial_path_, O_RDWR | O_NOFOLLOW).lock();
  partial_->take_access_of(asked_.output);
  sync_folder_of(partial_path_);
}

void resumable_output::open_result(const ready::job& job, const patience& waits) {
  synced_results& synced = saved_.results;
  result_ = cli::open_result(asked_, job, waits);
  data_offset_ = result_->use_partial_file(partial_path_);
  if (synced.bytes != 0 && synced.offset != data_offset_.value_or(0)) {
    throw error(
        fmt::format("{0}: was made for another layout of the output; remove {0} to start again", asked_.checkpoint));
  }
  synced.offset = data_offset_.value_or(0);
  appended_bytes_ = synced.bytes;
  partial_->resize(synced.offset + synced.bytes);
}

void resumable_output::attach(schedule& how) {
  if (!resumed_from_.empty()) how.resume = resumed_from_;
  // The run goes on while the disk catches up, and a checkpoint that finds the last one still waiting is passed over.
  how.on_checkpoint = [this](std::span<const std::byte> run) {
    if (saving_.valid() && saving_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    if (saving_.valid()) saving_.get();
    saving_ = std::async(std::launch::async, &resumable_output::save, this, std::vector(run.begin(), run.end()));
  };
}

void resumable_output::save(std::vector<std::byte> run) {
  saved_job next = saved_;
  if (partial_) {
    next.results.bytes = inspect_checkpoint(run).outputs.front() * item_bytes_;
    next.results.inode = partial_->inode();
    next.results.samples = partial_->checksum_of_samples(next.results.offset, next.results.bytes);
    partial_->sync();
  }
  next.run = std::move(run);
  io::output_file file(checkpoint_path_);
  file.write(encode(next), {});
  stored_file(file.share(), O_WRONLY).sync();
  file.commit();
  saved_ = std::move(next);
  sync_folder_of(checkpoint_path_);
}

void resumable_output::write(std::span<const std::byte> bytes, const std::stop_token& stop) {
  if (is_direct_) return result_->write(bytes, stop);
  write_at(appended_bytes_, bytes);
  appended_bytes_ += bytes.size();
}

void resumable_output::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
  is_direct_ ? result_->write_at(offset, bytes) : partial_->write_at(data_offset_.value_or(0) + offset, bytes);
}

std::vector<std::byte> resumable_output::keep_for_checkpoint(std::uint64_t bytes) {
  return is_direct_ ? result_->keep_for_checkpoint(bytes) : std::vector<std::byte>();
}

void resumable_output::resume_after(std::uint64_t bytes, std::span<const std::byte> kept) {
  if (is_direct_) result_->resume_after(bytes, kept);
}

void resumable_output::convert_partial() {
  const std::uint64_t all = partial_->size();
  std::vector<std::byte> block(std::max<std::size_t>(converted_bytes / item_bytes_, 1) * item_bytes_);
  for (std::uint64_t offset = 0; offset < all; offset += block.size()) {
    if (stop_.stop_requested()) throw cancelled();
    block.resize(std::min<std::uint64_t>(block.size(), all - offset));
    partial_->read_at(offset, block);
    result_->write(block, stop_);
  }
}

/// The checkpoint goes only when the output is on the disk under its name.
void resumable_output::commit() {
  if (saving_.valid()) saving_.get();
  if (partial_) data_offset_ ? partial_->sync() : convert_partial();
  result_->commit();
  if (data_offset_) partial_->set_label("");  // It is the output now.
  for (const fs::path& output : files_of_output(asked_.output)) {
    if (fs::is_directory(output) && ::syncfs(file_descriptor(::open(output.c_str(), O_RDONLY | O_CLOEXEC)).get()) != 0)
      throw error(output.string() + ": cannot write: " + std::generic_category().message(errno));
    if (!is_file(output)) continue;
    stored_file(output, O_WRONLY).sync();
    sync_folder_of(fs::weakly_canonical(output));
  }
  is_committed_ = true;
  fs::remove(checkpoint_path_);
  sync_folder_of(checkpoint_path_);
  if (partial_ && !data_offset_) fs::remove(partial_path_);
}

}  // namespace sluice::cli
