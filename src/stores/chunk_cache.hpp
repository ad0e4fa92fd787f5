#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <unordered_map>

#include "codecs/buffer_pool.hpp"

namespace sluice::stores::detail {

inline constexpr std::size_t most_chunk_bytes = std::size_t{1} << 30U;
/// For the chunks that hold parts of one frame, which must all be kept until the stream has passed them.
inline constexpr std::size_t most_layer_bytes = std::size_t{4} << 30U;
/// A chunk counts as at least this against that limit.
inline constexpr std::size_t least_counted_bytes = 256;

/// Decoded chunks that several reads share. Each is decoded once, and kept until all its bytes have been taken.
///
/// Threads that read neighbouring pieces want the same chunk. So that all but one do not stand idle, a thread that
/// would wait decodes a later chunk instead. Thread-safe.
class chunk_cache {
 public:
  struct decoded {
    buffer_pool::buffer data;
    std::size_t unread_bytes = 0;  ///< Fewer than it has, if it reaches past the dataset's edge.
  };
  using decoder = std::function<decoded(std::uint64_t chunk)>;

  /// Chunks are numbered in the order of their first use, and `layer_chunks` of them are in use at once.
  chunk_cache(std::uint64_t chunks, std::size_t chunk_bytes, std::uint64_t layer_chunks, decoder decode);

  /// The whole chunk, of which the caller will use `bytes` for a read of `read_bytes`. Throws what the decoder threw.
  buffer_pool::buffer take(std::uint64_t chunk, std::size_t bytes, std::size_t read_bytes);

 private:
  struct entry {
    std::uint64_t chunk = 0;
    bool ready = false;
    decoded value;
    std::exception_ptr failure;
  };

  void decode(std::uint64_t chunk, std::unique_lock<std::mutex>& lock);
  bool read_ahead(std::uint64_t awaited, std::unique_lock<std::mutex>& lock);
  void erase(std::list<entry>::iterator gone);

  std::uint64_t chunks_;
  std::size_t layer_bytes_;
  std::size_t capacity_;
  std::uint64_t window_;  // How far to read ahead.
  decoder decode_;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable decoded_;
  std::list<entry> entries_;  // The most recently used last.
  std::unordered_map<std::uint64_t, std::list<entry>::iterator> by_chunk_;
  std::uint64_t next_unclaimed_ = 0;
};

}  // namespace sluice::stores::detail
