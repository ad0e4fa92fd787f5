// Device and pinned memory of the caller's own, in and out of live runs and services.
#include <map>

#include "device/backend.hpp"
#include "subjects.hpp"

using namespace test;
using sluice::detail::direction;

namespace {

/// An application's stream, on which it queues copies.
class application {
 public:
  explicit application(const sluice::device& device)
      : device_(sluice::detail::open(targets_of(device).front()).backend),
        stream_(new_stream(*device_, "application")) {}

  [[nodiscard]] sluice::cuda_stream stream() const {
    return reinterpret_cast<sluice::cuda_stream>(static_cast<sluice::detail::stream_id>(stream_));
  }
  void copy(number* to, const number* from, std::size_t count, direction way) const {
    if (count != 0) device_->copy(stream_, to, from, count * sizeof(number), way);
  }
  void wait() const { REQUIRE(device_->drain(stream_).empty()); }

 private:
  std::shared_ptr<sluice::detail::backend> device_;
  sluice::detail::owned<sluice::detail::stream_id> stream_;
};

/// Writes each piece into one and the same device buffer, on its stream, and calls `send` without waiting.
void send_through_one_buffer(const application& own, const sluice::pinned_array<number>& x,
                             const sluice::device& device, std::mt19937_64& random,
                             const std::function<void(sluice::device_span<number>)>& send) {
  sluice::device_array<number> buffer(300, device);
  in_random_pieces({x.data(), x.size()}, random, buffer.size(), [&](auto piece) {
    own.copy(buffer.span().data(), piece.data(), piece.size(), direction::up);
    send(buffer.span().subspan(0, piece.size()));
  });
  own.wait();
}

/// Hands out sluice's own arrays, and counts them.
template <class Array>
struct counting_resource : sluice::memory_resource {
  explicit counting_resource(sluice::device on) : device(std::move(on)) {}

  void* allocate(std::size_t bytes) override {
    Array array(bytes, device);
    void* address = nullptr;
    if constexpr (requires { array.span(); }) {
      address = array.span().data();
    } else {
      address = array.data();
    }
    lent.emplace(address, std::move(array));
    held += bytes;
    return address;
  }
  void deallocate(void* address, std::size_t bytes) noexcept override {
    lent.erase(address);
    held -= bytes;
  }

  sluice::device device;
  std::map<void*, Array> lent;
  std::size_t held = 0;
};

const ints x_values = integers(2000, 1, 5);

std::array<std::pair<int_pipeline, ints>, 5> cases() {
  return {{{doubler(), times(2, x_values)},
           {sum_of_three(), sums_of_three(x_values)},
           {plus_later(70), plus_later(x_values, 70)},
           {odd_values(), odd_values(x_values)},
           {with_host_hook(), times(4, x_values)}}};
}

}  // namespace

TEST_CASE("device pieces are read in the order of the caller's stream, and the state goes on between them") {
  std::mt19937_64 random(1);
  for (const auto& [subject, expected] : cases()) {
    for_random_schedules(random(), 4, 300, [&](const sluice::schedule& how) {
      const application own(how.device);
      const auto x = pinned_copy(x_values, how.device);
      ints found;
      auto live = subject.start(append_to(found), how);
      send_through_one_buffer(own, x, how.device, random, [&](auto piece) { live.push(own.stream(), piece); });
      live.finish();
      CHECK(found == expected);
    });
  }
}

TEST_CASE("results stay on the device, lent until the caller's stream is done with them, and feed a second run") {
  std::mt19937_64 random(2);
  for (const auto& [subject, expected] : cases()) {
    for_random_schedules(random(), 4, 300, [&](sluice::schedule how) {
      how.slots = 2;
      const application producer(how.device);
      const application between(how.device);
      const application consumer(how.device);
      const auto x = pinned_copy(x_values, how.device);
      sluice::pinned_array<number> found(expected.size(), how.device);
      const auto consume = [&](sluice::device_chunk<number> result) {
        consumer.copy(found.data() + result.position, result.data(), result.size(), direction::down);
      };
      auto second = sum_of_three().start_on_device(consumer.stream(), consume, how);
      auto first = subject.start_on_device(
          between.stream(), [&](sluice::device_chunk<number> result) { second.push(between.stream(), result); }, how);
      send_through_one_buffer(producer, x, how.device, random,
                              [&](auto piece) { first.push(producer.stream(), piece); });
      first.finish();
      CHECK(second.finish().items == expected.size());
      consumer.wait();
      CHECK(to_vector(found) == sums_of_three(expected));
    });
  }
}

TEST_CASE("a message's device arrays are read and written in the order of the caller's stream") {
  std::mt19937_64 random(3);
  for (const auto& [subject, expected] : {cases()[0], cases()[1]}) {
    for_random_schedules(random(), 6, 300, [&](const sluice::schedule& how) {
      const application own(how.device);
      const auto x = pinned_copy(x_values, how.device);
      sluice::pinned_array<number> found(x.size(), how.device);
      sluice::device_array<number> result(300, how.device);
      auto producer = subject.serve(how).connect();
      std::size_t at = 0;
      send_through_one_buffer(own, x, how.device, random, [&](auto piece) {
        const sluice::future sent = producer.submit(own.stream(), {piece}, {result});
        own.copy(found.data() + std::exchange(at, at + piece.size()), result.span().data(), piece.size(),
                 direction::down);
      });
      CHECK(to_vector(found) == expected);
    });
  }
}

TEST_CASE("pinned pieces are not copied, and their owner hears when they are free") {
  for (const auto& [subject, expected] : cases()) {
    for_random_schedules(4, 4, 500, [&](const sluice::schedule& how) {
      sluice::pinned_array<number> buffer(500, how.device);
      std::atomic<int> frees = 0;
      ints found;
      auto live = subject.start(append_to(found), how);
      for (int piece = 0; piece < 4; ++piece) {
        std::copy_n(x_values.begin() + piece * 500, 500, buffer.begin());
        live.push_pinned(buffer, [&] { ++frees; });
        while (frees == piece) std::this_thread::yield();
      }
      live.finish();
      CHECK(frees == 4);
      CHECK(found == expected);
    });
  }
}

TEST_CASE("memory of the wrong kind is refused by name, and a loan ends then too") {
  const sluice::device device = accelerator();
  const application own(device);
  const sluice::device_array<number> on_device(x_values, device);
  auto live = doubler().start({.device = device});
  CHECK(contains(error_from([&] { live.push(on_device); }), "give its stream first"));
  CHECK(contains(error_from([&] { live.push(own.stream(), x_values); }), "'x' is not in device memory"));
  bool freed = false;
  CHECK(contains(error_from([&] { live.push_pinned(x_values, [&] { freed = true; }); }), "pinned memory"));
  CHECK(freed);
  sluice::device_array<number> out(x_values.size(), device);
  auto producer = odd_values().serve({.device = device}).connect();
  CHECK(contains(error_from([&] { producer.call(own.stream(), {on_device}, {out}); }), "needs host memory here"));
}

TEST_CASE("a run can wait for a stream of the caller's") {
  const sluice::device device = accelerator();
  const application own(device);
  const auto x = pinned_copy(x_values, device);
  sluice::device_array<number> in(ints(x.size()), device);
  ints found;
  own.copy(in.span().data(), x.data(), x.size(), direction::up);
  doubler().run({in}, {found}, {.device = device, .after = own.stream()});
  CHECK(found == times(2, x_values));
}

TEST_CASE("an application supplies all the device and pinned memory that a plan announces") {
  const sluice::device device = accelerator();
  const auto on_device = std::make_shared<counting_resource<sluice::device_array<std::byte>>>(device);
  const auto pinned = std::make_shared<counting_resource<sluice::pinned_array<std::byte>>>(device);
  const sluice::schedule how{.device = device.with_memory(on_device, pinned), .chunk = 300};
  const auto subject = sum_of_three();
  ints found;
  subject.run({x_values}, {found}, how);
  CHECK(found == sums_of_three(x_values));
  const sluice::explanation plan = subject.explain({x_values}, {found}, how);
  CHECK(on_device->held == plan.device_bytes);
  CHECK(pinned->held == plan.pinned_bytes);
  subject.release();
  CHECK(on_device->held + pinned->held == 0);
  CHECK(contains(error_from([&] { subject.run({x_values}, {found}, {.device = device.with_memory(pinned)}); }),
                 "did not give device memory"));
}
