#include "subjects.hpp"

#include <algorithm>

#include "sluice/flow/records.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/sluice.hpp"

namespace test {
namespace {

using wire = sluice::signal<number>;

struct add_recent {
  SLUICE_FN number operator()(sluice::recent<number> last) const { return last[0] + last[1] + last[2]; }
};

struct reverse {
  SLUICE_FN void operator()(const sluice::block& team, sluice::device_span<const number> in,
                            sluice::device_span<number> out) const {
    for (std::size_t at = team.thread; at < in.size(); at += team.threads) out[at] = in[in.size() - 1 - at];
  }
};

struct look_up {
  SLUICE_FN number operator()(number x, sluice::device_span<const number> table, std::uint64_t position) const {
    return table[x] + static_cast<number>(position);
  }
};

struct twice_the_last {
  SLUICE_FN number operator()(sluice::recent<number> values) const { return 2 * values.back(); }
};

struct is_odd {
  SLUICE_FN bool operator()(number x) const { return x % 2 != 0; }
};

struct above_zero {
  SLUICE_FN bool operator()(number x) const { return x > 0; }
};

struct end_of_run {
  SLUICE_FN number operator()(const sluice::run<number>& found) const {
    return static_cast<number>(found.start + found.length);
  }
};

struct narrow {
  SLUICE_FN number operator()(std::int64_t x) const { return static_cast<number>(x); }
};

/// Adds to each value the sum of all before it.
struct saving_sum {
  void operator()(std::uint64_t, std::span<const number> in, std::span<number> out) {
    for (std::size_t at = 0; at < in.size(); ++at) out[at] = total += in[at];
  }
  [[nodiscard]] std::vector<std::byte> save() const { return sluice::carried(total); }
  void restore(std::span<const std::byte> saved) { std::memcpy(&total, saved.data(), sizeof total); }

  number total = 0;
};

struct copy_or_raise {
  const number* in;
  number* out;
  sluice::extent_ref items;
  sluice::detail::fault_flag fault;

  explicit copy_or_raise(const sluice::detail::call& arguments)
      : in(static_cast<const number*>(arguments.buffers[0])),
        out(static_cast<number*>(arguments.buffers[1])),
        items(arguments.in),
        fault(arguments.fault) {}
  SLUICE_FN void operator()() const {
    for (std::size_t at = 0; at < items.known.count; ++at) {
      if (in[at] < 0) fault.raise(items.known.position + at);
      out[at] = in[at];
    }
  }
};

#ifdef __CUDACC__
__global__ void on_one_thread(copy_or_raise work) { work(); }
#endif

using any_inputs = std::span<const sluice::any_input>;

sluice::report by_run(const sluice::any_pipeline& subject, any_inputs x, ints& found, const sluice::schedule& how) {
  return subject.run(x, std::array{sluice::any_output(found)}, how);
}

sluice::report by_start(const sluice::any_pipeline& subject, any_inputs x, ints& found, const sluice::schedule& how) {
  auto live = subject.start([&](auto results) { append_to(found)(sluice::chunk<number>(results[0])); }, how);
  live.push(x);
  return live.finish();
}

sluice::report by_serve(const sluice::any_pipeline& subject, any_inputs x, ints& found, const sluice::schedule& how) {
  const sluice::any_service service = subject.serve(how);
  sluice::any_producer producer = service.connect();
  producer.call(x, std::array{sluice::any_output(found)});
  ints rest;
  producer.finish(std::array{sluice::any_output(rest)});
  found.insert(found.end(), rest.begin(), rest.end());
  return service.report();
}

}  // namespace

chain_data::chain_data(std::size_t items, std::uint64_t seed)
    : a(noise(items, seed)), b(noise(items, seed + 1)), d(noise(items, seed + 2)) {
  for (std::size_t at = 0; at < items; ++at) result.push_back((a[at] + b[at]) + d[at]);
}

int_pipeline doubler() {
  return pipeline_of([](const wire& x) { return sluice::stage("double", x * 2); });
}

int_pipeline sum_of_three() {
  return pipeline_of([](const wire& x) { return sluice::window(3, add_recent{}, x); });
}

ints sums_of_three(const ints& x) {
  ints sums = x;
  for (std::size_t at = 1; at < x.size(); ++at) sums[at] += x[at - 1] + (at > 1 ? x[at - 2] : 0);
  return sums;
}

int_pipeline with_host_hook(std::function<void(std::uint64_t)> hook) {
  const auto copy = copying_after(std::move(hook));
  return pipeline_of(
      [&](const wire& x) { return sluice::on_host<number>("hook", sluice::order::serial, copy, x * 2) * 2; });
}

int_pipeline with_device_hook(std::function<void(std::uint64_t)> hook) {
  const auto copy = [hook = std::move(hook)](const sluice::context& chunk, std::span<const number> in,
                                             std::span<number> out) {
    hook(chunk.input.known.position);
    std::ranges::copy(in, out.begin());
  };
  return pipeline_of([&](const wire& x) { return sluice::custom<number>({"hook"}, copy, x * 1) * 1; });
}

int_pipeline fork_and_join() {
  return pipeline_of([](const wire& x) { return sluice::stage("left", x * 2) + sluice::stage("right", x * 3); });
}

int_pipeline reverser(unsigned threads) {
  return pipeline_of([=](const wire& x) { return sluice::per_message<number>("reverse", threads, reverse{}, x); });
}

int_pipeline lookup(const ints& table) {
  return pipeline_of(
      [&](const wire& x) { return sluice::map(look_up{}, x, sluice::table(table), sluice::at::position); });
}

int_pipeline plus_later(std::size_t ahead) {
  return pipeline_of(
      [=](const wire& x) { return x + sluice::window(sluice::window_reach{.ahead = ahead}, twice_the_last{}, x); });
}

ints plus_later(const ints& x, std::size_t ahead) {
  ints sums = x;
  for (std::size_t at = 0; at + ahead < x.size(); ++at) sums[at] += 2 * x[at + ahead];
  return sums;
}

int_pipeline odd_values() {
  return pipeline_of([](const wire& x) { return sluice::filter(x, is_odd{}); });
}

ints odd_values(const ints& x) {
  ints odd;
  std::ranges::copy_if(x, std::back_inserter(odd), is_odd{});
  return odd;
}

int_pipeline sums_of_groups(std::size_t size) {
  return pipeline_of(
      [=](const wire& x) { return sluice::map(narrow{}, sluice::reduce_every(x, size, sluice::sum<number>{})); });
}

ints sums_of_groups(const ints& x, std::size_t size) {
  ints sums(x.size() / size);
  for (std::size_t at = 0; at < sums.size() * size; ++at) sums[at / size] += x[at];
  return sums;
}

int_pipeline running_sum() {
  return pipeline_of([](const wire& x) { return sluice::map(narrow{}, sluice::scan(x, sluice::sum<number>{})); });
}

int_pipeline host_sum() { return host_stage("sum", saving_sum{}); }

int_pipeline ends_of_runs() {
  return pipeline_of([](const wire& x) {
    return sluice::map(end_of_run{}, sluice::runs(x, above_zero{}, sluice::maximum<number>{}));
  });
}

int_pipeline refusing_negatives() {
  sluice::detail::stage check{.name = "check", .outputs = {sluice::detail::port_for<number>({})}};
  check.faults = {"a value is negative"};
  check.cpu = [](const sluice::detail::call& arguments) { copy_or_raise{arguments}(); };
#ifdef __CUDACC__
  check.cuda = [](const sluice::detail::call& arguments) {
    on_one_thread<<<1, 1, 0, arguments.stream>>>(copy_or_raise(arguments));
  };
#endif
  return pipeline_of([&](const wire& x) { return wire(sluice::detail::connect(check, {{wire_of(x)}})); });
}

int_pipeline scaled_sum_of_three(const sluice::parameter<number>& gain) {
  return pipeline_of([&](const wire& x) { return sluice::window(3, add_recent{}, x * gain); });
}

sluice::pipeline<sluice::in<number>, sluice::out<std::int64_t>> column_sums(std::size_t width) {
  const wire x = sluice::input<number>("x", width);
  return {sluice::inputs(x), sluice::outputs(sluice::reduce(x, sluice::sum<number>{}))};
}

sluice::pipeline<sluice::in<number>, sluice::out<number, std::int64_t>> with_total() {
  const wire x = sluice::input<number>("x");
  return {sluice::inputs(x), sluice::outputs(x, sluice::reduce(x, sluice::sum<number>{}))};
}

sluice::pipeline<sluice::in<number>, sluice::out<std::int64_t, std::int64_t>> total_and_odd_total() {
  const wire x = sluice::input<number>("x");
  const sluice::sum<number> add;
  return {sluice::inputs(x), sluice::outputs(sluice::reduce(x, add), sluice::reduce(sluice::filter(x, is_odd{}), add))};
}

const std::array<front_end, 3> front_ends{front_end{"run", by_run}, {"start", by_start}, {"serve", by_serve}};

std::optional<std::size_t> trickle::read(std::span<std::byte> into, time_point, const std::stop_token&) {
  if (before_read_) before_read_(offset_);
  if (offset_ == bytes_.size()) return std::nullopt;
  const std::size_t count = std::min({into.size(), bytes_.size() - offset_, sizes_[reads_++ % sizes_.size()]});
  std::memcpy(into.data(), bytes_.data() + std::exchange(offset_, offset_ + count), count);
  return count;
}

void collector::write(std::span<const std::byte> bytes, const std::stop_token&) {
  if (before_write_) before_write_(values.size());
  const auto* const first = reinterpret_cast<const number*>(bytes.data());
  values.insert(values.end(), first, first + bytes.size() / sizeof(number));
}

}  // namespace test
