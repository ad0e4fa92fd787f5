// Phase 0 takes a chunk's moments, and phase 1, which alone waits for the chunk before, merges them into the state.
#include <fmt/core.h>

#include <algorithm>

#include "linalg/moments.hpp"
#include "sluice/detail/cpu_loops.hpp"
#include "sluice/linalg/linalg.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t most_variables = 8192;

/// The CPU takes so many rows at a time, which stay in its cache unless they are very long.
std::size_t block_rows(std::size_t columns) { return std::max<std::size_t>(16384 / columns, 256); }

/// `values - origins`, which it adds to `sums` too.
template <class Real>
void subtract_origins(const Real* __restrict values, const double* __restrict origins, std::size_t count,
                      double* __restrict to, double* __restrict sums) {
  for (std::size_t at = 0; at < count; ++at) {
    to[at] = values[at] - origins[at];
    sums[at] += to[at];
  }
}

/// Short rows are taken several at once, so that they fill vectors.
std::size_t rows_together(std::size_t columns) { return divide_up(64, columns); }

std::size_t covariance_cpu_bytes(std::size_t columns) {
  return moments::bytes(columns) + (block_rows(columns) + 2 * rows_together(columns)) * columns * sizeof(double);
}

template <class Real>
void take_moments(const moments& own, const call& arguments) {
  const std::size_t columns = own.columns;
  const std::size_t items = arguments.in.get().count;
  const present_items present(arguments);
  std::fill_n(own.means, columns, column_mean{});
  if (present.absent == items) return;

  const Real* const values = operand_at<Real>(arguments, 0);
  const std::size_t together = rows_together(columns);
  double* const origins = own.products + columns * columns;
  double* const sums = origins + together * columns;
  double* const block = sums + together * columns;
  std::fill(own.products, block, 0);
  for (std::size_t row = 0; row < together; ++row) {
    std::copy_n(values + present.first * columns, columns, origins + row * columns);
  }
  const std::uint8_t* const absent = arguments.absent;
  for (std::size_t item = 0; item < items && !arguments.stop.stop_requested();) {
    std::size_t rows = 0;
    vectorised([&] {
      while (item < items && rows + together <= block_rows(columns)) {
        const std::size_t now = absent != nullptr ? 1 : std::min(together, items - item);
        if (absent == nullptr || absent[item] == 0) {
          subtract_origins(values + item * columns, origins, now * columns, block + rows * columns, sums);
          rows += now;
        }
        item += now;
      }
    });
    add_column_products(block, rows, columns, own.products);
  }
  const auto count = static_cast<double>(items - present.absent);
  for (std::size_t at = columns; at < together * columns; ++at) sums[at % columns] += sums[at];
  for (std::size_t at = 0; at < columns; ++at) own.means[at] = {count, origins[at], sums[at] / count};
}

void merge_moments(const moments& earlier, const moments& later, bool is_chunk) {
  for (std::size_t row = 0; row < earlier.columns; ++row) {
    for (std::size_t column = row; column < earlier.columns; ++column) {
      earlier.merge_product(later, is_chunk, row, column);
    }
  }
  for (std::size_t column = 0; column < earlier.columns; ++column) earlier.merge_mean(later, column);
}

void covariance_on_cpu(const covariance_form& form, const call& arguments) {
  const moments own(arguments.scratch, form.columns);
  if (arguments.phase == 0) {
    return form.has_floats ? take_moments<float>(own, arguments) : take_moments<double>(own, arguments);
  }
  if (arguments.stop.stop_requested()) return;
  const moments all(arguments.state, form.columns);
  merge_moments(all, own, true);
  for (std::size_t at = 0; arguments.out.known.count != 0 && at < form.variables() * form.variables(); ++at) {
    all.finish(form, at, static_cast<double*>(arguments.buffers.back()));
  }
}

}  // namespace

present_items::present_items(const call& arguments) {
  if (arguments.absent == nullptr) return;
  const auto [position, count] = arguments.in.known;
  for (const extent gap : arguments.gaps) {
    const std::uint64_t begin = std::clamp(gap.position, position, position + count) - position;
    const std::uint64_t end = std::clamp(gap.end(), position, position + count) - position;
    if (begin == first) first = end;
    absent += end - begin;
  }
}

wire add_covariance(const wire& values) {
  const port& in = port_of(values);
  const std::size_t variables = in.dims.count();
  if (in.dims.rank() > 1 || variables > most_variables) {
    throw usage_error(
        fmt::format("a covariance takes items of one axis and at most {} values, but '{}' has the dimensions {}; "
                    "reshape or slice it",
                    most_variables, in.name, to_string(in.dims)));
  }
  const bool has_pairs = sluice::is_complex(in.type);
  const covariance_form form{variables * (has_pairs ? 2 : 1), component_of(in.type) == element_type::f32, has_pairs};
  const dims sizes = variables == 1 ? dims() : dims{variables, variables};
  const auto merge = [columns = form.columns](void* earlier, const void* later) {
    merge_moments({earlier, columns}, {const_cast<void*>(later), columns}, false);
  };
  const auto scratch_bytes = [columns = form.columns](std::size_t items, bool on_gpu) {
    return on_gpu ? covariance_gpu_bytes(items, columns) : covariance_cpu_bytes(columns);
  };
  stage covariance{.name = "covariance",
                   .outputs = {has_pairs ? port_with_dims<complex<double>>(sizes) : port_with_dims<double>(sizes)},
                   .cpu = std::bind_front(covariance_on_cpu, form),
                   .yield = yield::summary,
                   .absence = absence::left_out,
                   .phases = 2,
                   .state_phase = 1,
                   .state = std::vector<std::byte>(moments::bytes(form.columns)),
                   .split = splits::by_merging{merge},
                   .scratch_bytes = scratch_bytes,
                   .launches = {.takes_records = true}};
  use_cublas(covariance, covariance_on_gpu(form));
  return connect(std::move(covariance), {{values}});
}

}  // namespace sluice::detail
