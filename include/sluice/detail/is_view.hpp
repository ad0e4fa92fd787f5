#pragma once

#include <type_traits>

namespace sluice {

class text_view;

namespace detail {

/// Whether a value points into its chunk.
template <class T>
concept is_view = std::is_same_v<T, text_view>;

}  // namespace detail
}  // namespace sluice
