#pragma once

// Consecutive values in registers, which a GPU loads and stores in words of up to 16 bytes.

#include "sluice/kernels/portable.hpp"

namespace sluice::detail {

inline constexpr std::size_t widest_word_bytes = 16;

/// How many values of this size make a pack of one word or less: a power of two.
SLUICE_FN constexpr unsigned values_per_word(std::size_t value_bytes) {
  unsigned count = 1;
  while (2 * count * value_bytes <= widest_word_bytes) count *= 2;
  return count;
}

/// Its values start unset. Index it with constants, as in an unrolled loop, or it leaves the registers.
template <class T, unsigned Count>
struct pack {
  static constexpr std::size_t bytes = Count * sizeof(T);
  /// The largest power of two that divides the pack, up to the widest word.
  static constexpr std::size_t word_bytes = bytes % widest_word_bytes == 0 ? widest_word_bytes : bytes & (0 - bytes);
  static constexpr bool moves_in_words = word_bytes > alignof(T) && bytes / word_bytes <= 16;

  union {
    alignas(T) alignas(word_bytes) T values[Count];
  };

  SLUICE_FN pack() {}

  SLUICE_FN T& operator[](std::size_t index) { return values[index]; }
  SLUICE_FN const T& operator[](std::size_t index) const { return values[index]; }

  /// Whether a pack at this address can move in words.
  SLUICE_FN static bool is_aligned([[maybe_unused]] const T* address) {
#ifdef __CUDA_ARCH__
    return moves_in_words && reinterpret_cast<std::uintptr_t>(address) % word_bytes == 0;
#else
    return false;
#endif
  }

  /// Takes `from[0]`, `from[step]` and so on. Any address will do.
  SLUICE_FN void load(const T* from, std::uint32_t step = 1) {
    if (step == 1 && is_aligned(from)) return load_aligned(from);
    SLUICE_DETAIL_UNROLL
    for (unsigned each = 0; each < Count; ++each) values[each] = from[std::size_t{each} * step];
  }
  SLUICE_FN void load_aligned(const T* from) { move_words(values, from); }

  SLUICE_FN void store(T* to) const {
    if (is_aligned(to)) return move_words(to, values);
    SLUICE_DETAIL_UNROLL
    for (unsigned each = 0; each < Count; ++each) to[each] = values[each];
  }

  /// For an index that is not a constant.
  SLUICE_FN void set(unsigned index, const T& value) {
    SLUICE_DETAIL_UNROLL
    for (unsigned each = 0; each < Count; ++each) {
      if (each == index) values[each] = value;
    }
  }

 private:
  SLUICE_FN static void move_words([[maybe_unused]] T* to, [[maybe_unused]] const T* from) {
#ifdef __CUDA_ARCH__
    if constexpr (moves_in_words) {
      using small = std::conditional_t<word_bytes == 4, std::uint32_t, std::uint16_t>;
      using word = std::conditional_t<word_bytes == 16, uint4, std::conditional_t<word_bytes == 8, uint2, small>>;
      SLUICE_DETAIL_UNROLL
      for (unsigned each = 0; each < bytes / word_bytes; ++each) {
        reinterpret_cast<word*>(to)[each] = reinterpret_cast<const word*>(from)[each];
      }
    }
#endif
  }
};

/// Room for a value that needs no default constructor and costs none.
template <class T>
struct uninitialized {
  union {
    T value;
  };

  SLUICE_FN uninitialized() {}  // NOLINT(modernize-use-equals-default)
  SLUICE_FN uninitialized(const T& given) : value(given) {}
};

/// How many values `address` lies past the start of an aligned pack, or 0 if no pack near it is aligned.
template <unsigned Count, class T>
SLUICE_FN unsigned values_past_word(const T* address) {
  if ((sizeof(T) & (sizeof(T) - 1)) != 0) return 0;
  return static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(address) / sizeof(T) % Count);
}

/// The value whose bytes are all zero, which is what stages see outside the stream.
template <class T>
SLUICE_FN T zero_value() {
  pack<T, 1> zero;
  memset(static_cast<void*>(zero.values), 0, sizeof(T));
  return zero[0];
}

}  // namespace sluice::detail
