// What every map's kernel is made of. NVRTC gets it after operations.hpp, and before the code that _cuda_source.py
// writes.

using namespace operations;

// These three have the layouts of their namesakes in sluice/device/call.hpp.
struct extent {
  u64 position;
  u64 count;
};
struct extent_ref {
  extent known;
  const extent* live;
};
struct end_flag {
  u32* word;
  u32* blocks;
  u32 ticket;
};

/// A value of any type, or a few consecutive ones that move in words of up to 16 bytes.
template <class T, unsigned Count, unsigned Alignment>
struct alignas(Alignment) array_of {
  T values[Count];
};

/// It takes a copy, or the compiler would load the field byte by byte.
template <class T, class Value>
T field(Value of, unsigned offset = 0) {
  T part;
  memcpy(&part, reinterpret_cast<const char*>(&of) + offset, sizeof part);
  return part;
}

template <class T, class Value>
void set_field(Value& of, unsigned offset, T part) {
  memcpy(reinterpret_cast<char*>(&of) + offset, &part, sizeof part);
}

template <class Pack>
bool is_aligned(const void* address) {
  return reinterpret_cast<u64>(address) % alignof(Pack) == 0;
}

/// The last block to end tells the host. All threads call it last.
inline void raise_flag(const end_flag& flag) {
  if (flag.word == nullptr) return;
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (const unsigned others = gridDim.x - 1; others != 0) {
    __threadfence_system();
    if (atomicInc(flag.blocks, others) != others) return;
  }
  __threadfence_system();
  *static_cast<volatile u32*>(flag.word) = flag.ticket;
}
