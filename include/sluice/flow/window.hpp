#pragma once

// Stages that look back a fixed way. Each channel is on its own, and what came before the stream's start is zero.

#include "sluice/flow/generate.hpp"

namespace sluice {

/// The latest values of one channel. Index 0 is the oldest.
template <class T>
class recent {
 public:
  SLUICE_FN recent(const T* newest, std::size_t size, std::size_t stride)
      : oldest_(newest - (size - 1) * stride), size_(size), stride_(stride) {}

  [[nodiscard]] SLUICE_FN std::size_t size() const { return size_; }
  SLUICE_FN const T& operator[](std::size_t index) const { return oldest_[index * stride_]; }
  [[nodiscard]] SLUICE_FN const T& back() const { return (*this)[size_ - 1]; }

 private:
  const T* oldest_;
  std::size_t size_;
  std::size_t stride_;
};

namespace detail {

inline void require_positive(std::size_t value, const char* stage_name, const char* what) {
  if (value == 0) throw usage_error(std::string(stage_name) + " needs " + what + " of at least 1, not 0");
}

/// Finds, in a chunk of input, the newest item of an output.
template <class T>
struct rated_input {
  const T* data;
  extent_ref items;
  sluice::rate rate;
  std::size_t width;

  rated_input(const call& arguments, sluice::rate step, std::size_t item_width)
      : data(operand_at<T>(arguments, 0)), items(arguments.in), rate(step), width(item_width) {}

  [[nodiscard]] SLUICE_FN const T* newest(std::uint64_t output) const {
    return data + (rate.newest_input(output) - items.get().position) * width;
  }
};

template <class T, class F>
struct window_body {
  F function;
  const T* data;
  std::size_t size;

  SLUICE_FN auto operator()(const place& where) const {
    return function(recent<T>(data + where.index, size, where.form.width()));
  }
};

template <class T>
struct decimate_body {
  rated_input<T> from;

  SLUICE_FN T operator()(const place& where) const { return from.newest(where.position())[where.column()]; }
};

/// With `Taper` void, values are copied as they are.
template <class T, class Taper>
struct frames_body {
  rated_input<T> from;
  const Taper* taper;

  [[nodiscard]] SLUICE_FN const T* start(std::uint64_t frame, std::size_t channel) const {
    return from.newest(frame) - from.rate.lead * from.width + channel;
  }
  [[nodiscard]] SLUICE_FN T value(const T* first, std::size_t bin) const {
    if constexpr (std::is_void_v<Taper>) {
      return first[bin * from.width];
    } else {
      return first[bin * from.width] * taper[bin];
    }
  }
  SLUICE_FN T operator()(const place& where) const {
    const std::size_t column = where.column();
    const std::size_t channel = from.width == 1 ? 0 : column / where.form.length;
    return value(start(where.position(), channel), column - channel * where.form.length);
  }
};

inline namespace SLUICE_COMPILER {

template <class Taper, class T>
signal<T> make_frames(const signal<T>& x, std::size_t size, std::size_t overlap,
                      std::shared_ptr<const constant> taper) {
  require_positive(size, "frames", "a size");
  if (overlap >= size) {
    throw usage_error("frames of " + std::to_string(size) + " can overlap by " + std::to_string(size - 1) +
                      " at most, not " + std::to_string(overlap));
  }
  if (x.shape().length != 1) throw usage_error("'" + x.name() + "' is in frames already");
  const shape form{x.shape().channels, size};
  stage made{.name = "frames",
             .rate = {1, size - overlap, size - 1},
             .leftover = leftover::drop,
             .history = size - 1,
             .launches = {.reads_position = true}};
  const auto bind = [form, step = made.rate](const call& arguments) {
    return frames_body<T, Taper>{{arguments, step, form.channels}, static_cast<const Taper*>(arguments.buffers[1])};
  };
  generate<T>(made, form, bind);
  made.cpu = [form, bind](const call& arguments) {  // A row at a time, which needs no divisions.
    const extent frames = arguments.out.get();
    spread_over(arguments, frames.count * form.channels, 1 + (1U << 15U) / form.length,
                [&](std::size_t begin, std::size_t end) {
                  const auto body = bind(arguments);
                  const std::size_t length = form.length;
                  for (std::size_t row = begin; row < end; ++row) {
                    const T* const first = body.start(frames.position + row / form.channels, row % form.channels);
                    T* const out = static_cast<T*>(arguments.buffers.back()) + row * length;
                    for (std::size_t bin = 0; bin < length; ++bin) out[bin] = body.value(first, bin);
                  }
                });
  };
  return attach<T>(std::move(made), x, std::move(taper));
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Applies `function(recent<T>)` to the last `size` values, for each value. `size` may exceed the chunk.
template <class F, detail::signal_like X>
auto window(std::size_t size, F function, const X& values) {
  using T = typename X::value_type;
  static_assert(std::is_invocable_v<const F&, recent<T>>, "sluice: a window's function takes a sluice::recent<T>");
  using Out = std::invoke_result_t<const F&, recent<T>>;
  detail::require_positive(size, "window", "a size");
  const signal<T>& x = values;
  detail::stage made{.name = "window", .history = size - 1, .launches = {.takes_records = true}};
  detail::generate<Out>(made, x.shape(), [=](const detail::call& arguments) {
    return detail::window_body<T, F>{function, detail::operand_at<T>(arguments, 0), size};
  });
  return detail::attach<Out>(std::move(made), x);
}

/// Keeps items 0, `factor`, 2 * `factor` and so on.
template <detail::signal_like X>
detail::signal_for<X> decimate(const X& values, std::size_t factor) {
  using T = typename X::value_type;
  detail::require_positive(factor, "decimate", "a factor");
  const signal<T>& x = values;
  detail::stage made{.name = "decimate", .rate = {1, factor}, .launches = {.reads_position = true}};
  detail::generate<T>(made, x.shape(), [step = made.rate, width = x.shape().width()](const detail::call& arguments) {
    return detail::decimate_body<T>{{arguments, step, width}};
  });
  return detail::attach<T>(std::move(made), x);
}

/// Makes each `size` items one item: for each channel, `size` values in a row. Consecutive frames share `overlap`
/// items. What is left after the last whole frame gives none.
template <detail::signal_like X>
detail::signal_for<X> frames(const X& values, std::size_t size, std::size_t overlap = 0) {
  return detail::make_frames<void>(detail::signal_for<X>(values), size, overlap, nullptr);
}

/// The same for frames as long as `taper`, each multiplied by it.
template <detail::signal_like X, class Taper>
detail::signal_for<X> frames(const X& values, const detail::constants<Taper>& taper, std::size_t overlap = 0) {
  return detail::make_frames<Taper>(detail::signal_for<X>(values), taper.size(), overlap, constant_of(taper));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
