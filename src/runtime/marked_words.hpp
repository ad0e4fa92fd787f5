#pragma once

// The host's side of `marked_word`: data is written before its ticket and read after it.

#include <atomic>
#include <cstring>
#include <span>
#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include "sluice/device/resident_board.hpp"

namespace sluice::detail {

inline bool has_ticket(marked_word& word, std::uint32_t ticket) {
  return std::atomic_ref(word.ticket).load(std::memory_order_acquire) == ticket;
}

inline void set_ticket(marked_word& word, std::uint32_t ticket) {
  std::atomic_ref(word.ticket).store(ticket, std::memory_order_release);
}

/// Fills all the words: with the bytes as far as they go, and then with zeros.
inline void pack(std::span<const std::byte> bytes, std::span<marked_word> words, std::uint32_t ticket) {
  auto word = words.begin();
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
  // One aligned store a word, which every processor with AVX makes visible at once.
  const __m128i data_mask = _mm_set_epi32(0, -1, -1, -1);
  const __m128i mark = _mm_set_epi32(static_cast<int>(ticket), 0, 0, 0);
  for (const bool whole = __builtin_cpu_supports("avx"); whole && bytes.size() >= sizeof(marked_word); ++word) {
    const __m128i data = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes.data()));
    *reinterpret_cast<volatile __m128i*>(&*word) = _mm_or_si128(_mm_and_si128(data, data_mask), mark);
    bytes = bytes.subspan(marked_word::data_bytes);
  }
#endif
  for (; word != words.end(); ++word) {
    const std::size_t count = std::min<std::size_t>(bytes.size(), marked_word::data_bytes);
    std::memset(word->data, 0, sizeof word->data);
    if (count != 0) std::memcpy(word->data, bytes.data(), count);
    set_ticket(*word, ticket);
    bytes = bytes.subspan(count);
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
