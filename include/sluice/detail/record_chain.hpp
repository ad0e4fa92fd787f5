#pragma once

// Finds records that hold their own length. Each one says where the next starts, so they are a chain, which a CPU just
// follows.
//
// A GPU cannot know where the chain enters a part of the chunk before it has been through the parts before. So it cuts
// the chunk into tiles, and works out for every byte where a chain that started there would leave its tile. Each chain
// that crosses into a group of tiles is then followed through that group. One thread can now follow the real chain from
// group to group, then one for each group from tile to tile, and one for each tile from record to record. Nothing is
// guessed.

#include "sluice/kernels/chunk.hpp"

namespace sluice::detail {

/// The codes of the stage's faults.
enum chain_fault : unsigned { longer_than_longest, shorter_than_header, cut_short, meets_gap };

/// The stage's state.
struct chain_state {
  static constexpr std::uint64_t broken = ~std::uint64_t{0};

  std::uint64_t next;  ///< The offset of the first record that no chunk has given, or `broken` after a fault.
  std::uint64_t records;
};

/// A chunk with its history, as far back as the stream goes. Indices count from the start of that. A record belongs to
/// the chunk that holds its last byte.
///
/// A Length is called with a header's address, size and offset in the stream.
struct chained_bytes {
  static constexpr std::size_t nowhere = ~std::size_t{0};

  const char* data;
  std::uint64_t offset;  ///< In the stream.
  std::size_t size;
  std::size_t header;
  std::size_t longest;
  bool ends_stream;
  fault_flag fault;
  bool gap_follows = false;  ///< The chunk has been cut before an absent byte. No record can be found after that.

  /// Where the chain starts, or `nowhere`.
  SLUICE_FN std::size_t enter(chain_state& state) const {
    if (gap_follows) fault.raise(offset + size, meets_gap);
    if (state.next - offset <= size) return state.next - offset;
    if (ends_stream && state.next != chain_state::broken && offset + size != 0) fault.raise(0, cut_short);
    return nowhere;
  }

  /// The end of a record that starts at `start`, or `nowhere` unless that is a whole and valid one.
  template <class Length>
  SLUICE_FN std::size_t end_of(const Length& length_of, std::size_t start) const {
    if (start + header > size) return nowhere;
    const std::uint64_t length = length_of(data + start, header, offset + start);
    return length >= header && length <= least_of(longest, size - start) ? start + length : nowhere;
  }

  /// Leaves the chain at a `start` that has no end.
  template <class Length>
  SLUICE_FN void leave(const Length& length_of, std::size_t start, chain_state& state) const {
    const std::uint64_t length = start + header > size ? header : length_of(data + start, header, offset + start);
    const bool fails = length < header || length > longest || (ends_stream && start != size);
    state.next = fails || gap_follows ? chain_state::broken : offset + start;
    if (!fails) return;
    fault.raise(offset + start, length < header    ? shorter_than_header
                                : length > longest ? longer_than_longest
                                                   : cut_short);
  }

  /// For a CPU. It calls `give(start, end)` for each record, for as long as that returns true.
  template <class Length, class Give>
  void follow(const Length& length_of, chain_state& state, const Give& give) const {
    for (std::size_t start = enter(state), end = 0; start != nowhere; start = end) {
      end = end_of(length_of, start);
      if (end == nowhere) return leave(length_of, start, state);
      if (!give(start, end)) return;
    }
  }
};

/// The steps for a GPU, in their order. A Team's `each(count, body)` calls `body` for each index below `count`, in any
/// order, and waits for them all. `Wave` divides `Tile`.
template <unsigned Tile, unsigned Wave>
struct chain_tiles {
  static constexpr unsigned tile_bytes = Tile;
  static constexpr unsigned wave_bytes = Wave;
  static constexpr std::uint32_t stops = ~0U;  ///< In place of an index: the chain does not get that far.

  /// A team's own memory.
  struct room {
    /// For each byte: a later start in the tile, or itself if its record leaves the tile, or `dead`.
    std::uint16_t links[Tile];
    std::uint16_t settled[Wave];
  };

  chained_bytes bytes;
  std::uint32_t tiles;        ///< They cover the index after the last byte too.
  std::uint32_t group_tiles;  ///< About as many as there are groups.
  std::uint32_t reach;        ///< Only so many bytes at a group's ends can start or end a record that crosses them.
  std::uint32_t most_starts;  ///< For one tile.
  std::uint32_t* tile_exits;  ///< For each byte: the first start on its chain that lies past its tile.
  std::uint32_t* group_exits;
  std::uint32_t* group_entries;
  std::uint32_t* group_counts;
  std::uint32_t* tile_entries;
  std::uint32_t* tile_counts;
  std::uint32_t* starts;  ///< Those of each tile's records, and the end of its last.

  /// Sets the members above, with the arrays in `scratch`, and returns their size. That never falls as `bytes` grows.
  std::size_t lay_out(std::uint32_t* scratch) {
    tiles = static_cast<std::uint32_t>(bytes.size / Tile + 1);
    group_tiles = 1;
    while (group_tiles * group_tiles < tiles) ++group_tiles;
    reach = static_cast<std::uint32_t>(least_of<std::size_t>(bytes.longest, group_tiles * Tile));
    most_starts = static_cast<std::uint32_t>(divide_up(Tile, bytes.header) + 1);
    std::size_t used = 0;
    const auto take = [&](std::size_t count) {
      return (used += count, scratch == nullptr ? nullptr : scratch + (used - count));
    };
    tile_exits = take(std::size_t{tiles} * Tile);
    group_exits = take(std::size_t{group_tiles} * reach);
    group_entries = take(group_tiles);
    group_counts = take(group_tiles);
    tile_entries = take(tiles);
    tile_counts = take(tiles);
    starts = take(std::size_t{tiles} * most_starts);
    return used * sizeof(std::uint32_t);
  }

  [[nodiscard]] SLUICE_FN std::uint32_t groups() const { return (tiles + group_tiles - 1) / group_tiles; }

  /// Goes through a tile backwards, so that a link beyond the wave already leads to the tile's last start.
  template <class Team, class Length>
  SLUICE_FN void find_tile_exits(const Team& team, const Length& length_of, std::uint32_t tile, room& own) const {
    link(team, length_of, tile, own);
    for (unsigned end = Tile; end != 0; end -= Wave) {
      team.each(Wave, [&](unsigned lane) {
        unsigned at = own.links[end - Wave + lane];
        while (at < end && own.links[at] != at) at = own.links[at];
        own.settled[lane] = at == dead ? dead : own.links[at];
      });
      team.each(Wave, [&](unsigned lane) { own.links[end - Wave + lane] = own.settled[lane]; });
    }
    team.each(Tile, [&](unsigned at) {
      const unsigned last = own.links[at];
      tile_exits[tile * Tile + at] =
          last == dead ? stops : static_cast<std::uint32_t>(bytes.end_of(length_of, tile * Tile + last));
    });
  }

  /// For each `cell` below `(groups() - 1) * reach`, which is one of a group's last bytes. Chains that have merged
  /// write the same value.
  SLUICE_FN void find_group_exit(std::uint32_t cell) const {
    const std::uint32_t group_bytes = group_tiles * Tile;
    const std::uint32_t end = (cell / reach + 1) * group_bytes;
    const std::uint32_t entering = tile_exits[end - reach + cell % reach];
    if (entering < end || entering == stops) return;
    group_exits[entering / group_bytes * reach + entering % group_bytes] =
        pass_tiles(entering, end_tile(entering / group_bytes));
  }

  /// For one team.
  template <class Team>
  SLUICE_FN void enter_tiles(const Team& team, chain_state& state) const {
    team.each(1, [&](unsigned) {
      const auto first = static_cast<std::uint32_t>(bytes.enter(state));
      for (std::uint32_t group = 0, at = first; group < groups(); ++group) {
        group_entries[group] = at;
        if (at >= end_tile(group) * Tile) continue;
        at = at == first ? pass_tiles(at, end_tile(group)) : group_exits[group * reach + at % (group_tiles * Tile)];
      }
    });
    team.each(groups(), [&](unsigned group) {
      group_counts[group] = 0;
      for (std::uint32_t tile = group * group_tiles, at = group_entries[group]; tile < end_tile(group); ++tile) {
        tile_entries[tile] = at = pass_tiles(at, tile);
        tile_counts[tile] = 0;
      }
    });
  }

  /// Lists and counts a tile's records. Its first thread then calls `add(count)`, which adds to `group_counts`.
  template <class Team, class Length, class Add>
  SLUICE_FN void list_starts(const Team& team, const Length& length_of, std::uint32_t tile, room& own,
                             chain_state& state, const Add& add) const {
    const std::uint32_t first = tile * Tile;
    if (tile_entries[tile] - first >= Tile) return;
    link(team, length_of, tile, own);
    team.each(1, [&](unsigned) {
      std::uint32_t* const list = starts + std::size_t{tile} * most_starts;
      std::uint32_t count = 0;
      unsigned at = tile_entries[tile] - first;
      for (unsigned next = 0; (next = own.links[at]) != dead && next != at; at = next) list[count++] = first + at;
      list[count] = first + at;
      if (own.links[at] == dead) {
        bytes.leave(length_of, first + at, state);
      } else {
        list[++count] = tile_exits[first + at];
      }
      add(tile_counts[tile] = count);
    });
  }

  /// Calls `give(index in the chunk, start, end)` for a share of a tile's records.
  template <class Give>
  SLUICE_FN void give_records(std::uint32_t tile, unsigned first, unsigned step, const Give& give) const {
    if (first >= tile_counts[tile]) return;
    std::uint32_t before = 0;
    for (std::uint32_t group = 0; group < tile / group_tiles; ++group) before += group_counts[group];
    for (std::uint32_t other = tile - tile % group_tiles; other < tile; ++other) before += tile_counts[other];
    const std::uint32_t* const list = starts + std::size_t{tile} * most_starts;
    for (unsigned at = first; at < tile_counts[tile]; at += step) give(before + at, list[at], list[at + 1]);
  }

 private:
  static constexpr std::uint16_t dead = 0xFFFF;
  static_assert(Tile < dead && Tile % Wave == 0);

  template <class Team, class Length>
  SLUICE_FN void link(const Team& team, const Length& length_of, std::uint32_t tile, room& own) const {
    const std::size_t first = std::size_t{tile} * Tile;
    // This brings the whole tile into the cache at once, where the next loop would wait for each of its parts in turn.
    team.each(Wave, [&](unsigned lane) {
      const std::size_t at = first + std::size_t{lane} * (Tile / Wave);
      if (at < bytes.size) own.settled[lane] = static_cast<unsigned char>(bytes.data[at]);
    });
    team.each(Tile, [&](unsigned at) {
      const std::size_t end = bytes.end_of(length_of, first + at);
      own.links[at] = static_cast<std::uint16_t>(end == bytes.nowhere ? dead : end - first < Tile ? end - first : at);
    });
  }

  [[nodiscard]] SLUICE_FN std::uint32_t end_tile(std::uint32_t group) const {
    return least_of((group + 1) * group_tiles, tiles);
  }

  /// The first start from `at` on that lies in this tile or a later one.
  [[nodiscard]] SLUICE_FN std::uint32_t pass_tiles(std::uint32_t at, std::uint32_t tile) const {
    while (at < tile * Tile) at = tile_exits[at];
    return at;
  }
};

/// The links of a tile take 32 KiB of shared memory.
using gpu_chain = chain_tiles<16384, 512>;

#ifdef __CUDACC__
struct block_team {
  template <class Body>
  SLUICE_FN void each([[maybe_unused]] unsigned count, [[maybe_unused]] const Body& body) const {
#ifdef __CUDA_ARCH__
#pragma unroll 4
    for (unsigned at = threadIdx.x; at < count; at += gpu_chain::wave_bytes) body(at);
    __syncthreads();
#endif
  }
};

template <class Length>
__global__ void __launch_bounds__(gpu_chain::wave_bytes)
    tile_exits_kernel(const __grid_constant__ gpu_chain chain, const __grid_constant__ Length length_of) {
  __shared__ gpu_chain::room own;
  chain.find_tile_exits(block_team(), length_of, blockIdx.x, own);
}

template <class Length>
__global__ void __launch_bounds__(gpu_chain::wave_bytes)
    list_starts_kernel(const __grid_constant__ gpu_chain chain, const __grid_constant__ Length length_of,
                       chain_state* state, extent* records) {
  __shared__ gpu_chain::room own;
  chain.list_starts(block_team(), length_of, blockIdx.x, own, *state, [&](std::uint32_t count) {
    atomicAdd(chain.group_counts + blockIdx.x / chain.group_tiles, count);
    atomicAdd(reinterpret_cast<unsigned long long*>(&records->count), count);
  });
}

template <class Length>
struct chain_kernels {
  template <unsigned Which>
  static constexpr auto at() {
    if constexpr (Which == 0) return &tile_exits_kernel<Length>;
    if constexpr (Which == 1) return &list_starts_kernel<Length>;
  }
};
#endif

}  // namespace sluice::detail
