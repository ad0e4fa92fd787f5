// The code of docs/embedding.md and docs/checkpoints.md. No part of it needs nvcc: the pipeline comes from chain.cu.
#include <algorithm>
#include <cstdio>
#include <vector>

#include "chain.hpp"
#include "example.hpp"

namespace {

using sluice::ready::chain_pipeline;

constexpr std::size_t count = 1000;

bool all_seven(std::span<const float> values) {
  return values.size() == count && std::ranges::all_of(values, [](float value) { return value == 7; });
}

void mix_memories(const chain_pipeline& chain, const sluice::device& device) {
  const std::vector<float> b(count, 2), d(count, 4);

  sluice::pinned_array<float> a(count, device);
  std::ranges::fill(a, 1.0F);
  const sluice::device_array<float> d_on_device(d, device);
  chain.run({a, b, d_on_device}, {a}, {.device = device});  // In place: Result over A.
  expect(all_seven(a), "Result has replaced A");
}

void pull_results(const chain_pipeline& chain, const sluice::device& device) {
  const std::vector<float> a(count, 1), b(count, 2), d(count, 4);

  auto live = chain.start({.device = device});
  live.push(a, b, d);
  live.finish();
  std::vector<float> result;
  while (const auto piece = live.next()) result.insert(result.end(), piece->begin(), piece->end());
  expect(all_seven(result), "what was pushed comes out");
}

void send_messages(const chain_pipeline& chain, const sluice::device& device) {
  const std::vector<float> a(count, 1), b(count, 2), d(count, 4);
  std::vector<float> first, second;

  const auto service = chain.serve({.device = device, .chunk = count});
  auto producer = service.connect();  // One for each thread.
  producer.call({a, b, d}, {first});
  sluice::future later = producer.submit({a, b, d}, {second});
  later.get();
  expect(all_seven(first) && all_seven(second), "both messages are answered");
}

class small_disk : public sluice::sink {
 public:
  void write(std::span<const std::byte> bytes, const std::stop_token&) override {
    if (bytes.size() > free_bytes_) throw std::runtime_error("no space left");
    free_bytes_ -= bytes.size();
  }

 private:
  std::size_t free_bytes_ = 250 * sizeof(float);
};

void survive_a_failure(const chain_pipeline& chain, const sluice::device& device) {
  const std::vector<float> a(count, 1), b(count, 2), d(count, 4);
  small_disk disk;
  std::uint64_t delivered = 0;

  try {
    chain.run({a, b, d}, {disk}, {.device = device, .chunk = 100});
  } catch (const sluice::run_error& failure) {
    std::puts(failure.what());
    delivered = failure.delivered();
  }
  expect(delivered == 200, "the two chunks that fitted were delivered");
}

void go_on_from_a_checkpoint(const chain_pipeline& chain, const sluice::device& device) {
  const std::vector<float> a(count, 1), b(count, 2), d(count, 4);
  std::vector<float> result(2 * count);
  const auto keep = [&](sluice::chunk<float> part) { std::ranges::copy(part, &result[part.position]); };

  auto live = chain.start(keep, {.device = device});
  live.push(a, b, d);
  const std::vector<std::byte> saved = live.suspend();

  auto later = chain.start(keep, {.device = device, .resume = saved});
  later.push(a, b, d);  // Its first item is at the position where the checkpoint was taken.
  later.finish();
  expect(all_seven(std::span(result).first(count)) && all_seven(std::span(result).last(count)),
         "both halves are there");
}

}  // namespace

void run_example(const sluice::device& device) {
  const chain_pipeline chain = sluice::ready::fused_chain();
  survive_a_failure(chain, device);
  mix_memories(chain, device);
  pull_results(chain, device);
  send_messages(chain, device);
  go_on_from_a_checkpoint(chain, device);
}
