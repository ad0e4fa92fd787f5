#pragma once

// Lines, and other records that end with a delimiter or hold their own length, as views that maps, searches and keyed
// stages read.

#include <concepts>
#include <cstring>
#include <string_view>

#include "sluice/detail/record_chain.hpp"
#include "sluice/flow/expression.hpp"

namespace sluice {

/// Where a piece of text lies in its stream, in bytes.
struct text_place {
  std::uint64_t offset;
  std::uint64_t size;

  bool operator==(const text_place&) const = default;
};

/// A piece of a stream's text. It points into the chunk, so it can be neither an output nor part of a total.
class text_view {
 public:
  static constexpr std::size_t npos = SIZE_MAX;

  text_view() = default;
  SLUICE_FN text_view(const char* data, std::size_t size, std::uint64_t offset = 0)
      : data_(data), size_(size), offset_(offset) {}

  [[nodiscard]] SLUICE_FN const char* data() const { return data_; }
  [[nodiscard]] SLUICE_FN std::size_t size() const { return size_; }
  [[nodiscard]] SLUICE_FN bool empty() const { return size_ == 0; }
  [[nodiscard]] SLUICE_FN const char* begin() const { return data_; }
  [[nodiscard]] SLUICE_FN const char* end() const { return data_ + size_; }
  SLUICE_FN char operator[](std::size_t index) const { return data_[index]; }
  /// Of its first byte in the stream.
  [[nodiscard]] SLUICE_FN std::uint64_t offset() const { return offset_; }
  /// What `find` keeps of it.
  [[nodiscard]] SLUICE_FN text_place detached() const { return {offset_, size_}; }

  /// As much of that piece as there is.
  [[nodiscard]] SLUICE_FN text_view substr(std::size_t first, std::size_t count = npos) const {
    if (first > size_) first = size_;
    return {data_ + first, count < size_ - first ? count : size_ - first, offset_ + first};
  }

  /// The index of the first occurrence, or `npos`.
  [[nodiscard]] SLUICE_FN std::size_t find(text_view word) const {
#ifdef __CUDA_ARCH__
    if (word.empty()) return 0;
    const char initial = word[0];
    for (std::size_t first = 0; first + word.size_ <= size_; ++first) {
      if (data_[first] == initial && word == text_view(data_ + first, word.size_)) return first;
    }
    return npos;
#else
    return std::string_view(data_, size_).find(std::string_view(word.data_, word.size_));
#endif
  }

  /// Field `index`, from 0, where any run of spaces and tabs separates fields. One that is missing is empty.
  [[nodiscard]] SLUICE_FN text_view field(std::size_t index) const {
    const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
    for (std::size_t at = 0;; --index) {
      while (at < size_ && is_blank(data_[at])) ++at;
      const std::size_t first = at;
      while (at < size_ && !is_blank(data_[at])) ++at;
      if (index == 0 || first == size_) return {data_ + first, at - first, offset_ + first};
    }
  }
  /// The same where each `separator` ends a field, so that fields may be empty. Quotes mean nothing.
  [[nodiscard]] SLUICE_FN text_view field(std::size_t index, char separator) const {
    std::size_t first = 0;
    for (; first < size_ && index != 0; ++first) index -= data_[first] == separator ? 1 : 0;
    std::size_t end = first;
    while (end < size_ && data_[end] != separator) ++end;
    return {data_ + first, end - first, offset_ + first};
  }

  /// The integer whose bytes start at `first`, with any alignment. Bytes past the view's end are zeros.
  template <std::integral T>
  [[nodiscard]] SLUICE_FN T little_endian(std::size_t first) const {
    return integer_at<T, false>(first);
  }
  template <std::integral T>
  [[nodiscard]] SLUICE_FN T big_endian(std::size_t first) const {
    return integer_at<T, true>(first);
  }

  /// The 64-bit FNV-1a hash of its bytes, for use as a key.
  [[nodiscard]] SLUICE_FN std::uint64_t hash() const {
    std::uint64_t hashed = 0xCBF2'9CE4'8422'2325U;
    for (const char letter : *this) hashed = (hashed ^ static_cast<unsigned char>(letter)) * 0x100'0000'01B3U;
    return hashed;
  }

  /// Compares the bytes, wherever they lie.
  SLUICE_FN friend bool operator==(text_view a, text_view b) {
    if (a.size_ != b.size_) return false;
    std::size_t same = 0;
    while (same < a.size_ && a[same] == b[same]) ++same;
    return same == a.size_;
  }

 private:
  template <class T, bool HighestFirst>
  [[nodiscard]] SLUICE_FN T integer_at(std::size_t first) const {
    using word = std::conditional_t<sizeof(T) <= 4, std::uint32_t, std::uint64_t>;
    const text_view own = substr(first, sizeof(T));
    const auto shifted = [&](std::size_t at) {
      return word{static_cast<unsigned char>(own[at])} << 8 * (HighestFirst ? sizeof(T) - 1 - at : at);
    };
    word bits = 0;
    if (own.size_ == sizeof(T)) {
      SLUICE_UNROLL_BY(8)
      for (std::size_t at = 0; at < sizeof(T); ++at) bits |= shifted(at);
    } else {
      SLUICE_DETAIL_KEEP_LOOP
      for (std::size_t at = 0; at < own.size_; ++at) bits |= shifted(at);
    }
    return static_cast<T>(bits);
  }

  const char* data_ = nullptr;
  std::size_t size_ = 0;
  std::uint64_t offset_ = 0;
};

/// The predicate that a text holds a word. It keeps a copy of the word, so that it works on any device.
class contains {
 public:
  /// Throws `usage_error` for a word of more than 255 bytes.
  explicit contains(std::string_view word);

  SLUICE_FN bool operator()(text_view text) const { return text.find({letters_, size_}) != text_view::npos; }

 private:
  static constexpr std::size_t longest = 255;

  char letters_[longest] = {};
  std::uint8_t size_;
};

struct split_options {
  std::size_t longest = std::size_t{1} << 16U;  ///< A record of more bytes fails the run.
  std::string name = "split";
};

/// For records that hold their own length.
struct record_layout {
  std::size_t header = 0;  ///< A record's first bytes, from which its length follows.
  std::uint64_t skip = 0;  ///< Bytes before the stream's first record, such as a file's own header.
  std::size_t longest = std::size_t{1} << 16U;  ///< A record of more bytes fails the run.
  std::string name = "split";
};

namespace detail {

signal<text_view> split_bytes(const wire& text, char delimiter, const split_options& declared);

/// A user's function as the Length of a chain.
template <class F>
struct length_in_header {
  F function;

  SLUICE_FN std::uint64_t operator()(const char* header, std::size_t size, std::uint64_t offset) const {
    const auto length = function(text_view(header, size, offset));
    return length > 0 ? static_cast<std::uint64_t>(length) : 0;
  }
  static std::uint64_t call(const void* own, const char* header, std::size_t size, std::uint64_t offset) {
    return (*static_cast<const length_in_header*>(own))(header, size, offset);
  }
};

/// The same without its type.
struct length_code {
  erased_object length;
  digest settings;
  std::uint64_t (*call)(const void*, const char*, std::size_t, std::uint64_t);
};

signal<text_view> split_by_length(const wire& bytes, const length_code& code, const record_layout& declared,
                                  const gpu_code& kernels);

}  // namespace detail

inline namespace SLUICE_COMPILER {

/// A record for each piece of text that ends with `delimiter`, without it, and one for the rest of the stream if there
/// is any. If the delimiter is a line feed, a carriage return before it is left out too.
template <detail::signal_like X>
signal<text_view> split(const X& text, char delimiter = '\n', const split_options& declared = {}) {
  static_assert(sizeof(typename X::value_type) == 1, "sluice: split takes a signal of bytes, such as input<char>");
  return detail::split_bytes(wire_of(detail::signal_for<X>(text)), delimiter, declared);
}

/// A record for each piece of the stream whose length, with its header, is `length_of(header)`. That `SLUICE_FN`
/// function takes a `text_view`. A GPU calls it at every byte, so it must be safe for any bytes. The stage is
/// sequential.
template <detail::signal_like X, class F>
  requires std::is_class_v<F>
signal<text_view> split(const X& bytes, F length_of, const record_layout& declared) {
  static_assert(sizeof(typename X::value_type) == 1, "sluice: split takes a signal of bytes, such as input<char>");
  constexpr bool gives_length = requires(const F& function) {
    { +function(text_view()) } -> std::integral;
  };
  static_assert(gives_length, "sluice: split calls its function, as const, with a text_view, and needs an integer");
  if constexpr (gives_length) {
    using length = detail::length_in_header<F>;
    return detail::split_by_length(
        wire_of(detail::signal_for<X>(bytes)),
        {detail::erased_object::of(length{length_of}), detail::digest_of(length_of), length::call}, declared,
        SLUICE_DETAIL_KERNELS(3, detail::chain_kernels<length>));
  } else {
    return detail::stand_in<text_view>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
