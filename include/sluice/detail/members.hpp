#pragma once

// What a checkpoint knows of a functor: the name of its type and the values of its members, without padding and
// without addresses, which differ from one process to the next.

#include <array>
#include <bit>
#include <cstring>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "sluice/plan/digest.hpp"

namespace sluice::detail {

template <class T>
using object_bytes = std::array<std::byte, sizeof(T)>;

/// A constant cannot be cast to a type that holds a pointer, a reference or a union.
template <class T>
concept is_all_numbers = requires { typename std::bool_constant<(void(std::bit_cast<T>(object_bytes<T>{})), true)>; };

/// Sets the padding of a trivially copyable object to zero. Returns false if the compiler cannot tell where that is.
template <class T>
bool clear_padding([[maybe_unused]] T* object) {
#if __has_builtin(__builtin_clear_padding) && !defined(__CUDA_ARCH__)
  __builtin_clear_padding(object);
  return true;
#else
  return std::has_unique_object_representations_v<T> || sizeof(T) == alignof(T);
#endif
}

template <class>
struct any_member {
  template <class T>
  operator T() const;
};

template <class Whole>
struct any_base {
  template <class T>
    requires(std::is_base_of_v<T, Whole> && !std::is_same_v<T, Whole>)
  operator T() const;
};

template <class T>
void add_members(digest& to, const T& object);

/// Takes apart an aggregate that has no base class and just these members. Empty braces count an array as one.
#define SLUICE_DETAIL_MEMBERS(braces, ...)                                                                          \
  if constexpr (                                                                                                    \
      requires { T{SLUICE_DETAIL_LIST braces}; } && !requires { T{SLUICE_DETAIL_LIST braces, any_member<T>()}; }) { \
    const auto& [__VA_ARGS__] = object;                                                                             \
    [&to](const auto&... member) { (add_members(to, member), ...); }(__VA_ARGS__);                                  \
  } else
#define SLUICE_DETAIL_LIST(...) __VA_ARGS__

template <class T>
void add_aggregate([[maybe_unused]] digest& to, [[maybe_unused]] const T& object) {
  // clang-format off
  if constexpr (requires { T{any_base<T>()}; }) {} else  // NOLINT(bugprone-branch-clone)
  SLUICE_DETAIL_MEMBERS(({}, {}, {}, {}, {}, {}, {}, {}), a, b, c, d, e, f, g, h)
  SLUICE_DETAIL_MEMBERS(({}, {}, {}, {}, {}, {}, {}), a, b, c, d, e, f, g)
  SLUICE_DETAIL_MEMBERS(({}, {}, {}, {}, {}, {}), a, b, c, d, e, f)
  SLUICE_DETAIL_MEMBERS(({}, {}, {}, {}, {}), a, b, c, d, e)
  SLUICE_DETAIL_MEMBERS(({}, {}, {}, {}), a, b, c, d)
  SLUICE_DETAIL_MEMBERS(({}, {}, {}), a, b, c)
  SLUICE_DETAIL_MEMBERS(({}, {}), a, b)
  SLUICE_DETAIL_MEMBERS(({}), a) {}
  // clang-format on
}

#undef SLUICE_DETAIL_MEMBERS
#undef SLUICE_DETAIL_LIST

/// On the host, nvcc replaces a `SLUICE_FN` lambda by a struct that holds its captures as f1, f2 and so on.
template <class T>
void add_captures([[maybe_unused]] digest& to, [[maybe_unused]] const T& lambda) {
#define SLUICE_DETAIL_CAPTURE(name) \
  if constexpr (requires { lambda.name; }) add_members(to, lambda.name);
  // clang-format off
  SLUICE_DETAIL_CAPTURE(f1) SLUICE_DETAIL_CAPTURE(f2) SLUICE_DETAIL_CAPTURE(f3) SLUICE_DETAIL_CAPTURE(f4)
  SLUICE_DETAIL_CAPTURE(f5) SLUICE_DETAIL_CAPTURE(f6) SLUICE_DETAIL_CAPTURE(f7) SLUICE_DETAIL_CAPTURE(f8)
  SLUICE_DETAIL_CAPTURE(f9) SLUICE_DETAIL_CAPTURE(f10) SLUICE_DETAIL_CAPTURE(f11) SLUICE_DETAIL_CAPTURE(f12)
  SLUICE_DETAIL_CAPTURE(f13) SLUICE_DETAIL_CAPTURE(f14) SLUICE_DETAIL_CAPTURE(f15) SLUICE_DETAIL_CAPTURE(f16)
  // clang-format on
#undef SLUICE_DETAIL_CAPTURE
}

template <class T>
void add_members([[maybe_unused]] digest& to, [[maybe_unused]] const T& object) {
  if constexpr (std::is_empty_v<T> || std::is_pointer_v<T> || std::is_function_v<T>) {
    return;
  } else if constexpr (requires(T& wrapper) { wrapper.f1, wrapper.data = nullptr; } &&
                       !std::is_trivially_copyable_v<T> && !std::is_aggregate_v<T>) {
    add_captures(to, object);
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    using plain = std::remove_cv_t<T>;
    alignas(T) object_bytes<T> used;
    used.fill(std::byte{0xFF});
    if (!clear_padding(reinterpret_cast<plain*>(used.data()))) return;
    to.add_object({reinterpret_cast<const std::byte*>(&object), sizeof(T)}, used.data(),
                  alignof(T) >= alignof(void*) && !is_all_numbers<plain>);
  } else if constexpr (requires { object.data() + object.size(), *object.begin(); }) {
    to.add({object.size()});
    for (const auto& each : object) add_members(to, each);
  } else if constexpr (std::is_aggregate_v<T> && std::is_class_v<T> && !requires { std::tuple_size<T>::value; }) {
    add_aggregate(to, object);
  }
}

/// Of functors, reducers and numbers.
template <class... T>
digest digest_of(const T&... objects) {
  digest all;
#ifdef __GXX_RTTI
  (all.add_type(typeid(T).name()), ...);
#endif
  (add_members(all, objects), ...);
  return all;
}

}  // namespace sluice::detail
