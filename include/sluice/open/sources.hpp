#pragma once

// Sources that are made of other sources. Each passes on what those say: their format, gaps, files, notices and
// compressed form.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "sluice/runtime/endpoint.hpp"

namespace sluice {

/// Items `start` up to `end` of a source whose items have `item_bytes` each. One that is read in order has the items
/// before `start` read and discarded. An `end` past the last item gets a notice, and such a `start` is an error.
[[nodiscard]] std::unique_ptr<source> range_of(std::shared_ptr<source> whole, std::size_t item_bytes,
                                               std::uint64_t start, std::optional<std::uint64_t> end = {});

/// Gives the source of that index, afresh each time. Several threads call it at once.
using source_opener = std::function<std::unique_ptr<source>(std::size_t index)>;

/// So many sources, one after another, with random access if all have it. Each is opened once now, to check that all
/// carry the same format, and again when it is read. At most ten are open at a time, besides those whose compressed
/// frames are on their way to a device. Throws `error` if they disagree.
[[nodiscard]] std::unique_ptr<source> concatenate_sources(std::size_t count, source_opener open);

/// A base for a source that wraps another, and overrides only what it changes. `Base` is `source`, or derives from it.
template <class Base = source>
class forwarding : public Base {
 public:
  explicit forwarding(std::shared_ptr<source> inner) : inner_(std::move(inner)) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return inner_->size(); }
  std::optional<std::size_t> read(std::span<std::byte> into, source::time_point deadline,
                                  const std::stop_token& stop) override {
    return inner_->read(into, deadline, stop);
  }
  [[nodiscard]] bool random_access() const override { return inner_->random_access(); }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override { inner_->read_at(offset, into); }
  [[nodiscard]] std::vector<extent> missing(extent bytes) override { return inner_->missing(bytes); }
  [[nodiscard]] bool may_lose() const override { return inner_->may_lose(); }
  [[nodiscard]] std::uint64_t next_byte() const override { return inner_->next_byte(); }
  [[nodiscard]] ahead_writer* placer() override { return inner_->placer(); }
  [[nodiscard]] bool trails() const override { return inner_->trails(); }
  [[nodiscard]] item_format carries() const override { return inner_->carries(); }
  [[nodiscard]] std::vector<std::string> files() const override { return inner_->files(); }
  [[nodiscard]] std::vector<std::string> notices() const override { return inner_->notices(); }
  [[nodiscard]] stored_form* compressed_form() override { return inner_->compressed_form(); }

 protected:
  [[nodiscard]] source& inner() const { return *inner_; }

 private:
  std::shared_ptr<source> inner_;
};

}  // namespace sluice
