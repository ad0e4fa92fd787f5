#pragma once

// Stages that look a fixed way along the stream. Each value of an item is on its own, and outside the stream all are
// zero by default. An expression before them fuses with them.

#include "sluice/detail/gather_code.hpp"
#include "sluice/detail/strided_code.hpp"

namespace sluice {

/// Consecutive values of one channel. Index 0 is the oldest.
template <class T>
class recent {
 public:
  SLUICE_FN recent(const T* newest, std::size_t size, std::size_t stride, bool checks = false)
      : oldest_(newest - (size - 1) * stride), size_(size), stride_(stride), checks_(checks) {}

  [[nodiscard]] SLUICE_FN std::size_t size() const { return size_; }
  SLUICE_FN const T& operator[](std::size_t index) const {
    detail::check_read(checks_, "index", static_cast<std::ptrdiff_t>(index), 0, static_cast<std::ptrdiff_t>(size_) - 1);
    return oldest_[index * stride_];
  }
  [[nodiscard]] SLUICE_FN const T& back() const { return (*this)[size_ - 1]; }

 private:
  const T* oldest_;
  std::size_t size_;
  std::size_t stride_;
  bool checks_;
};

/// The items that a window holds before and after the one that it gives a value for.
struct window_reach {
  std::size_t history = 0;
  std::size_t ahead = 0;
  sluice::edge edge = edge::zero;  ///< What it holds outside the stream.
};

namespace detail {

/// Throws `usage_error` for 0.
void require_positive(std::size_t value, const char* stage_name, const char* what);

template <class T, class F>
struct window_body {
  using result = std::remove_cvref_t<std::invoke_result_t<const F&, recent<T>>>;
  static constexpr unsigned items_per_thread = 1;
  static constexpr gather_plan::rows rows = gather_plan::rows::dense;

  F function;
  std::uint32_t size;
  std::uint32_t ahead;

  static void bind(void* const*) {}
  SLUICE_FN result at(const T* value, std::size_t pitch, bool checks) const {
    return function(recent<T>(value + ahead * pitch, size, pitch, checks));
  }
  SLUICE_FN result operator()(const gather_index& index, std::int64_t, item_values<T> item, bool checks) const {
    return at(item.values + index.column, item.pitch, checks);
  }
  void on_cpu(const call& arguments, const gather_chunk& chunk, std::int64_t begin, std::int64_t end, const T* values,
              std::int64_t item, result* out) const {
    const std::size_t width = chunk.plan.in_width.divisor();
    const T* const first = values + (begin - item) * width;
    fill_values(arguments, out + begin * width, static_cast<int>((end - begin) * width),
                [body = *this, first, width](int each, bool checks) { return body.at(first + each, width, checks); });
  }
};

inline namespace SLUICE_COMPILER {

template <class F, class X>
auto make_window(window_reach reach, const F& function, const X& values) {
  using body = window_body<typename X::value_type, F>;
  stage to_run{.name = "window",
               .outputs = {port_for<typename body::result>(values.shape(), values.dims())},
               .history = reach.history,
               .ahead = reach.ahead,
               .edge = reach.edge,
               .launches = {.capturable = true, .takes_records = true},
               .settings = digest_of(function)};
  const auto size = static_cast<std::uint32_t>(reach.history + 1 + reach.ahead);
  return connect_gather<typename body::result>(std::move(to_run), values, {},
                                               body{function, size, static_cast<std::uint32_t>(reach.ahead)});
}

template <class Taper, class X>
auto make_frames(const X& values, std::size_t size, std::size_t overlap, leftover rest, const taper_code& taper) {
  using T = typename X::value_type;
  const auto input = fuse_input_across_chunks(values);
  const wire made = add_frames(input, size, overlap, rest, taper, kernels_of_strided<Taper>(input));
  if constexpr (sizeof(real_t<T>) <= sizeof(float) &&
                (std::is_same_v<Taper, no_taper> || std::is_same_v<Taper, float>)) {
    using rows = framed_rows<typename decltype(input)::evaluator>;
    return row_signal<T, rows>(link_frames(made, input, taper.table ? 1 : 0, row_type_of<rows>()));
  } else {
    return signal<T>(made);
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Applies `function(recent<T>)` to the last `size` values, for each value. `size` may exceed the chunk.
template <class F, detail::signal_like X>
auto window(std::size_t size, F function, const X& values) {
  constexpr bool fits = detail::gives_value<F, recent<typename X::value_type>>;
  static_assert(
      fits, "sluice: a window's function takes a sluice::recent<T> of the signal's type, as const, and gives a value");
  if constexpr (fits) {
    detail::require_positive(size, "window", "a size");
    return detail::make_window({size - 1, 0}, function, values);
  } else {
    return detail::stand_in<detail::meant_result_t<F, X>>();
  }
}

/// The same for a window that also looks ahead. A value's own index in it is `reach.history`, and its result keeps its
/// position, so it lines up with other branches.
template <class F, detail::signal_like X>
auto window(window_reach reach, F function, const X& values) {
  constexpr bool fits = detail::gives_value<F, recent<typename X::value_type>>;
  static_assert(
      fits, "sluice: a window's function takes a sluice::recent<T> of the signal's type, as const, and gives a value");
  if constexpr (fits) {
    return detail::make_window(reach, function, values);
  } else {
    return detail::stand_in<detail::meant_result_t<F, X>>();
  }
}

/// Keeps items 0, `factor`, 2 * `factor` and so on.
template <detail::signal_like X>
detail::signal_for<X> decimate(const X& values, std::size_t factor) {
  const auto input = detail::fuse_input(values);
  return detail::signal_for<X>(detail::add_decimate(input, factor, detail::kernels_of_strided(input)));
}

/// Makes each `size` items one item, with one more axis of that size at the end: for each channel, `size` values in a
/// row. Consecutive frames share `overlap` items. What is left after the last whole frame is dropped or padded.
template <detail::signal_like X>
auto frames(const X& values, std::size_t size, std::size_t overlap = 0, leftover rest = leftover::drop) {
  return detail::make_frames<detail::no_taper>(values, size, overlap, rest, {});
}

/// The same for frames as long as `taper`, each multiplied by it.
template <detail::signal_like X, class Taper>
auto frames(const X& values, const detail::constants<Taper>& taper, std::size_t overlap = 0,
            leftover rest = leftover::drop) {
  using weight = detail::device_t<Taper>;
  return detail::make_frames<weight>(values, taper.size(), overlap, rest,
                                     {constant_of(taper), detail::apply_taper<typename X::value_type, weight>});
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
