#include <fcntl.h>
#include <fmt/core.h>

#include <mutex>
#include <system_error>

#include "io/bytes/whole_pages.hpp"
#include "sluice/detail/output_parts.hpp"
#include "support/byte_fields.hpp"
#include "support/file_descriptor.hpp"
#include "support/printable.hpp"

namespace sluice::io::detail {
namespace {

/// One of the two is empty.
struct invitation_fields {
  explicit invitation_fields(const std::string& invitation) {
    sluice::detail::field_reader fields(std::as_bytes(std::span(invitation)), "this output cannot be written in parts");
    to_store = fields.take_text();
    to_file = {fields.take_text(), fields.take_number()};
  }

  std::string to_store;
  shared_output to_file;
};

/// The first write opens the file, so a process that has nothing to write needs no access.
class part_of_file final : public writer {
 public:
  explicit part_of_file(shared_output where) : where_(std::move(where)) {}

  void write(std::span<const std::byte>, const std::stop_token&) override {
    throw usage_error("only the process that opened a shared file can append to it");
  }
  [[nodiscard]] bool random_access() const override { return true; }
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) override {
    pages_.write_at(where_.data_offset + offset, bytes);
  }

  /// Closing is what sends a network file system the data, and where a full disk may show.
  [[nodiscard]] std::vector<std::byte> leave() override {
    check(file_.close(), "write");
    return pages_.take_leftovers();
  }

  void commit() override { throw usage_error("only the process that opened a shared file can commit it"); }
  [[nodiscard]] std::vector<std::string> notices() const override { return {}; }

 private:
  void write_pages(std::uint64_t offset, std::span<const std::byte> bytes) {
    if (const std::lock_guard lock(opening_); !file_) {
      file_ = file_descriptor(::open(where_.path.c_str(), O_WRONLY | O_CLOEXEC));
      check(file_ ? 0 : errno, "open", "; every process must see the output's folder");
    }
    check(file_.write_at(offset, bytes), "write");
  }

  void check(int code, const char* doing, const char* advice = "") const {
    if (code == 0) return;
    throw error(printable(
        fmt::format("{}: cannot {}: {}{}", where_.path, doing, std::generic_category().message(code), advice)));
  }

  shared_output where_;
  std::mutex opening_;
  file_descriptor file_;
  whole_pages pages_{[this](std::uint64_t offset, auto bytes) { write_pages(offset, bytes); }};
};

}  // namespace

std::string invite_to_parts(writer& whole) {
  const std::string to_store = whole.invite().value_or("");
  const shared_output to_file = to_store.empty() ? whole.share().value_or(shared_output{}) : shared_output{};
  if (to_store.empty() && to_file.path.empty()) return {};
  sluice::detail::field_writer fields;
  fields.put_text(to_store);
  fields.put_text(to_file.path);
  fields.put_number(to_file.data_offset);
  return {reinterpret_cast<const char*>(fields.bytes.data()), fields.bytes.size()};
}

std::unique_ptr<writer> open_part(const std::string& invitation, const std::function<std::unique_ptr<writer>()>& open) {
  const invitation_fields invited(invitation);
  if (invited.to_store.empty()) return std::make_unique<part_of_file>(invited.to_file);
  std::unique_ptr<writer> joined = open();
  joined->join(invited.to_store);
  return joined;
}

void take_over_part(writer& whole, const std::string& invitation, std::span<const std::byte> left) {
  const invitation_fields invited(invitation);
  if (!invited.to_store.empty()) return whole.take_over(left);
  whole_pages::write_leftovers(
      left, [&](std::uint64_t offset, auto bytes) { whole.write_at(offset - invited.to_file.data_offset, bytes); });
}

}  // namespace sluice::io::detail
