#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>

#include "sluice/open/sources.hpp"

namespace sluice::detail {

/// Keeps a few of many sources open, and remembers what the others said before they were closed. Any thread may use it.
class source_pool : public std::enable_shared_from_this<source_pool> {
 public:
  static constexpr std::size_t most_open = 10;

  explicit source_pool(source_opener open) : open_(std::move(open)) {}

  /// The source stays open while the result lives. It waits while `most_open` others are borrowed.
  [[nodiscard]] std::shared_ptr<source> borrow(std::size_t index);
  /// From now on `borrow` does not wait, since what is borrowed may be held until later calls have returned.
  void lift_limit();

  /// The notices that each source has had, by its index.
  [[nodiscard]] std::map<std::size_t, std::vector<std::string>> notices() const;
  /// The sum over the sources' compressed forms.
  [[nodiscard]] std::uint64_t bytes_read() const;

 private:
  struct entry {
    std::size_t index = 0;
    std::unique_ptr<source> opened;  // Null while its first borrower opens it.
    unsigned borrowers = 0;
  };

  [[nodiscard]] std::shared_ptr<source> lend(entry& lent);

  source_opener open_;
  mutable std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::list<entry> entries_;  // In the order of their opening.
  bool is_limited_ = true;
  std::map<std::size_t, std::vector<std::string>> closed_notices_;
  std::uint64_t closed_bytes_read_ = 0;
};

}  // namespace sluice::detail
