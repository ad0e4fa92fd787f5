#include "codecs/buffer_pool.hpp"

namespace sluice::stores::detail {

buffer_pool::buffer buffer_pool::take(std::size_t bytes) {
  struct loan {
    ~loan() {
      const std::lock_guard lock(home->mutex);
      home->blocks.push_back(std::move(lent));
    }

    std::shared_ptr<spares> home;
    block lent;
  };
  const auto taken = std::make_shared<loan>();
  taken->home = spares_;
  if (const std::lock_guard lock(spares_->mutex); !spares_->blocks.empty()) {
    taken->lent = std::move(spares_->blocks.back());
    spares_->blocks.pop_back();
  }
  if (taken->lent.bytes < bytes) taken->lent = {std::make_unique_for_overwrite<std::byte[]>(bytes), bytes};
  return {taken, taken->lent.data.get()};
}

}  // namespace sluice::stores::detail
