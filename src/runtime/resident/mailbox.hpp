#pragma once

// The host's side of `marked_word`: data is written before its ticket and read after it.

#include <atomic>
#include <bit>
#include <cstring>
#include <span>
#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include "sluice/device/resident_board.hpp"

namespace sluice::detail {

/// A request's first word.
struct request_head {
  std::uint32_t position_low;
  std::uint32_t position_high;
  std::uint32_t count;
};

inline bool has_ticket(marked_word& word, std::uint32_t ticket) {
  return std::atomic_ref(word.ticket).load(std::memory_order_acquire) == ticket;
}

inline void set_ticket(marked_word& word, std::uint32_t ticket) {
  std::atomic_ref(word.ticket).store(ticket, std::memory_order_release);
}

/// The four bytes at `offset`, with zeros for those past the end. They stay in registers: a load from a padded copy
/// would have to wait for all the stores before it.
inline std::uint32_t quarter_at(std::span<const std::byte> bytes, std::size_t offset) {
  static_assert(std::endian::native == std::endian::little);
  std::uint32_t value = 0;
  if (offset + sizeof value <= bytes.size()) {
    std::memcpy(&value, &bytes[offset], sizeof value);
    return value;
  }
  for (std::size_t at = bytes.size(); at > offset; --at)
    value = value << 8U | std::to_integer<std::uint32_t>(bytes[at - 1]);
  return value;
}

/// Fills all the words: with the bytes as far as they go, and then with zeros.
inline void pack(std::span<const std::byte> bytes, std::span<marked_word> words, std::uint32_t ticket) {
  std::size_t at = 0;
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
  // One aligned store a word, which every processor with AVX makes visible at once.
  const __m128i data_mask = _mm_set_epi32(0, -1, -1, -1);
  const __m128i mark = _mm_set_epi32(static_cast<int>(ticket), 0, 0, 0);
  const std::size_t readable = __builtin_cpu_supports("avx") ? bytes.size() : 0;
  for (; at * marked_word::data_bytes + sizeof(marked_word) <= readable; ++at) {
    const __m128i data = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&bytes[at * marked_word::data_bytes]));
    *reinterpret_cast<volatile __m128i*>(&words[at]) = _mm_or_si128(_mm_and_si128(data, data_mask), mark);
  }
#endif
  for (; at < words.size(); ++at) {
    for (std::size_t part = 0; part < 3; ++part) {
      words[at].data[part] = quarter_at(bytes, at * marked_word::data_bytes + part * sizeof(std::uint32_t));
    }
    set_ticket(words[at], ticket);
  }
}

/// Returns false if a word has not arrived yet.
inline bool unpack(std::span<marked_word> words, std::uint32_t ticket, std::byte* to) {
  for (marked_word& word : words) {
    if (!has_ticket(word, ticket)) return false;
    std::memcpy(to, word.data, sizeof word.data);
    to += sizeof word.data;
  }
  return true;
}

}  // namespace sluice::detail
