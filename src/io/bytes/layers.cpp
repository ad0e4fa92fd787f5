#include "io/bytes/layers.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "io/bytes/loops.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

/// Works in place, as the sizes are equal.
template <class Word>
void reverse_each(const std::byte* /*from*/, std::byte* words, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    Word word;
    std::memcpy(&word, words + i * sizeof word, sizeof word);
    if constexpr (sizeof word == 2) word = __builtin_bswap16(word);
    if constexpr (sizeof word == 4) word = __builtin_bswap32(word);
    if constexpr (sizeof word == 8) word = __builtin_bswap64(word);
    if constexpr (sizeof word > 8) std::ranges::reverse(word);
    std::memcpy(words + i * sizeof word, &word, sizeof word);
  }
}

}  // namespace

bool append_some(source& from, std::string& to, source::time_point deadline, const std::stop_token& stop) {
  const std::size_t before = to.size();
  to.resize(before + block_bytes);
  const auto count = from.read(std::as_writable_bytes(std::span(to)).subspan(before), deadline, stop);
  to.resize(before + count.value_or(0));
  return count.has_value();
}

input_ptr positioned(origin& from, std::uint64_t items, std::size_t item_bytes, const position_reader& read) {
  return std::make_shared<input>(from, items * item_bytes, nullptr, [=](auto offset, std::span<std::byte> into) {
    while (!into.empty()) {
      const std::size_t inside = offset % item_bytes;
      std::size_t count = into.size() - into.size() % item_bytes;
      if (inside == 0 && count > 0) {
        read(offset / item_bytes, into.first(count));
      } else {
        std::vector<std::byte> item(item_bytes);
        read(offset / item_bytes, item);
        count = std::min(into.size(), item_bytes - inside);
        std::memcpy(into.data(), item.data() + inside, count);
      }
      offset += count;
      into = into.subspan(count);
    }
  });
}

input_ptr batched(origin& from, const batch_producer& produce) {
  std::string batch;
  std::size_t delivered = 0;
  return streamed(from, [=, more = true](auto into, auto deadline, auto& stop) mutable -> read_result {
    while (delivered == batch.size()) {
      if (!more) return std::nullopt;
      batch.clear();
      delivered = 0;
      more = produce(batch, deadline, stop);
      if (more && batch.empty() && time_is_up(deadline, stop)) return 0;
    }
    const std::size_t count = batch.copy(reinterpret_cast<char*>(into.data()), into.size(), delivered);
    delivered += count;
    return count;
  });
}

input_ptr converted(const input_ptr& bytes, const conversion& convert) {
  std::string pending;
  std::string_view rest;  // the end of `pending`
  return batched(bytes->from(), [=, ended = false](std::string& out, auto deadline, auto& stop) mutable {
    convert(rest, out, ended);
    if (!out.empty() || ended) return !out.empty();
    pending.erase(0, pending.size() - rest.size());
    ended = !append_some(*bytes, pending, deadline, stop);
    rest = pending;
    convert(rest, out, ended);
    return !out.empty() || !ended;
  });
}

input_ptr joined(const input_ptr& file, const std::vector<byte_range>& parts, std::byte fill) {
  std::vector<std::uint64_t> starts = {0};  // of the parts in the result, and then its end
  for (const byte_range& part : parts) starts.push_back(starts.back() + part.bytes);
  return positioned(file->from(), starts.back(), 1, [=](std::uint64_t offset, std::span<std::byte> into) {
    for (std::size_t part = std::ranges::upper_bound(starts, offset) - starts.begin() - 1; !into.empty(); ++part) {
      const std::size_t count = std::min<std::uint64_t>(into.size(), starts[part + 1] - offset);
      if (parts[part].offset == byte_range::nowhere) {
        std::ranges::fill(into.first(count), fill);
      } else {
        file->read_at(parts[part].offset + offset - starts[part], into.first(count));
      }
      offset += count;
      into = into.subspan(count);
    }
  });
}

input_ptr limited(const input_ptr& bytes, std::uint64_t count, const std::function<void(std::uint64_t)>& check) {
  if (bytes->random_access()) {
    check(*bytes->size());
    return joined(bytes, {{0, std::min(count, *bytes->size())}});
  }
  std::uint64_t found = 0;
  return streamed(bytes->from(), [=](auto into, auto deadline, auto& stop) mutable -> read_result {
    while (const read_result arrived = bytes->read(into, deadline, stop)) {
      const std::size_t wanted = std::min<std::uint64_t>(*arrived, count - std::min(count, found));
      found += *arrived;
      if (wanted > 0 || time_is_up(deadline, stop)) return wanted;
    }
    check(found);
    return std::nullopt;
  });
}

input_ptr whole_frames(const input_ptr& bytes, std::size_t frame_bytes) {
  const auto report = [&from = bytes->from(), frame_bytes](std::uint64_t found) {
    if (found % frame_bytes == 0) return;
    if (from.is_continued) {
      from.fail(
          "ends {} into a frame of {}, and another file follows; if they are pieces of one file, join them with cat",
          counted(found % frame_bytes, "byte"), frame_bytes);
    }
    from.notice("left out {} at the end, as a frame takes {}", counted(found % frame_bytes, "spare byte"), frame_bytes);
  };
  if (bytes->random_access()) return limited(bytes, *bytes->size() / frame_bytes * frame_bytes, report);
  std::size_t begun = 0;  // what is left of a frame that did not fit into a read
  return streamed(bytes->from(), [=](auto into, auto deadline, auto& stop) mutable -> read_result {
    // Frames go straight to the caller. The start of one is put back until its end has arrived.
    std::size_t filled = 0;
    for (read_result count = 1; count > 0 && begun == 0 && filled < frame_bytes && into.size() >= frame_bytes;) {
      count = bytes->read(into.subspan(filled), deadline, stop);
      filled += count.value_or(0);
    }
    bytes->put_back(into.first(filled).last(filled % frame_bytes));
    if (filled >= frame_bytes) return filled - filled % frame_bytes;
    if (begun == 0 && !bytes->fill(frame_bytes, deadline, stop)) return 0;
    if (begun == 0 && bytes->buffered().size() < frame_bytes) {
      report(bytes->buffered().size());
      return std::nullopt;
    }
    const std::size_t wanted = begun == 0 ? frame_bytes : begun;
    const read_result count = bytes->read(into.first(std::min(into.size(), wanted)), deadline, stop);
    begun = wanted - *count;
    return count;
  });
}

encoding in_byte_order(std::size_t bytes, std::endian order) {
  encoding how{bytes, bytes};
  if (order == std::endian::native) return how;
  if (bytes == 2) how.decode = vectorised<reverse_each<std::uint16_t>>();
  if (bytes == 4) how.decode = vectorised<reverse_each<std::uint32_t>>();
  if (bytes == 8) how.decode = vectorised<reverse_each<std::uint64_t>>();
  if (bytes == 16) how.decode = reverse_each<std::array<std::byte, 16>>;
  return how;
}

input_ptr decoded(const input_ptr& items, const encoding& how) {
  if (!how.decode) return items;
  const bool in_place = how.stored_bytes == how.delivered_bytes;
  if (!items->random_access()) {
    return converted(items, [=](std::string_view& rest, std::string& out, bool /*ended*/) {
      const std::size_t count = rest.size() / how.stored_bytes;
      if (in_place) out = rest;
      out.resize(count * how.delivered_bytes);
      auto* to = reinterpret_cast<std::byte*>(out.data());
      if (count > 0) how.decode(in_place ? to : reinterpret_cast<const std::byte*>(rest.data()), to, count);
      rest.remove_prefix(count * how.stored_bytes);
    });
  }
  return positioned(items->from(), *items->size() / how.stored_bytes, how.delivered_bytes, [=](auto first, auto into) {
    const std::size_t total = into.size() / how.delivered_bytes;
    const std::size_t step = std::min(total, 1 + block_bytes / how.stored_bytes);
    std::vector<std::byte> scratch(in_place ? 0 : step * how.stored_bytes);
    for (std::size_t done = 0; done < total; done += step) {
      const std::size_t count = std::min(step, total - done);
      std::byte* to = into.data() + done * how.delivered_bytes;
      std::byte* stored = in_place ? to : scratch.data();
      items->read_at((first + done) * how.stored_bytes, {stored, count * how.stored_bytes});
      how.decode(stored, to, count);
    }
  });
}

std::int64_t callback_file::read(void* to, std::int64_t most) noexcept try {
  std::span into(static_cast<std::byte*>(to), std::max<std::int64_t>(most, 0));
  if (bytes->random_access()) {
    into = into.first(
        std::min<std::uint64_t>(into.size(), *bytes->size() - std::min<std::uint64_t>(position, *bytes->size())));
    bytes->read_at(position, into);
  } else if (const auto count = bytes->read(into, forever, stop); count != 0) {
    into = into.first(count.value_or(0));
  } else {
    throw cancelled();
  }
  position += std::ssize(into);
  return std::ssize(into);
} catch (...) {
  failure = std::current_exception();
  return 0;
}

std::int64_t callback_file::seek(std::int64_t offset, int whence) {
  const auto base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position : static_cast<std::int64_t>(*bytes->size());
  return offset < -base || offset > INT64_MAX - base ? -1 : position = base + offset;
}

}  // namespace sluice::io::detail
