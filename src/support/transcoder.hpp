#pragma once

#include <iconv.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "sluice/error.hpp"

namespace sluice {

/// Owns one of iconv's conversions between two encodings.
class transcoder {
 public:
  transcoder(const char* from, const char* to) : state_(::iconv_open(to, from)) {
    if (reinterpret_cast<std::intptr_t>(state_) == -1) throw error(std::string("this system's iconv lacks ") + from);
  }
  transcoder(const transcoder&) = delete;
  transcoder& operator=(const transcoder&) = delete;
  ~transcoder() { ::iconv_close(state_); }

  /// Moves characters from the front of `text` to `into` until one is unfinished, is invalid or does not fit.
  /// Returns the bytes written.
  std::size_t convert(std::string_view& text, std::span<char> into) {
    auto* next = const_cast<char*>(text.data());
    char* out = into.data();
    std::size_t left = text.size();
    std::size_t room = into.size();
    ::iconv(state_, &next, &left, &out, &room);
    text = {next, left};
    return into.size() - room;
  }

  /// The same for as much of `text` as there is, into an encoding that takes at most twice the bytes.
  std::string take(std::string_view& text) {
    std::string converted(2 * text.size(), 0);
    converted.resize(convert(text, converted));
    return converted;
  }

 private:
  iconv_t state_;
};

}  // namespace sluice
