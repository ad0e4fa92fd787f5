#pragma once

// How a launcher that knows no types starts a stage's kernels, whichever compiler made them.

#include <memory>
#include <utility>
#include <vector>

#include "sluice/plan/stage.hpp"

namespace sluice::detail {

/// A copy of a functor or a reducer.
struct erased_object {
  std::shared_ptr<const void> object;
  std::size_t bytes;
  std::size_t alignment;

  template <class T>
  static erased_object of(const T& given) {
    return {new T(given), [](const void* own) { delete static_cast<const T*>(own); }, sizeof(T), alignof(T)};
  }

 private:
  erased_object(const void* owned, void (*destroy)(const void*), std::size_t its_bytes, std::size_t its_alignment);
};

/// A struct for a kernel, put together member by member.
class kernel_parameter {
 public:
  kernel_parameter& append(const void* member, std::size_t bytes, std::size_t alignment);
  kernel_parameter& append(const erased_object& member) {
    return append(member.object.get(), member.bytes, member.alignment);
  }
  template <class T>
  kernel_parameter& append(const T& member) {
    return append(&member, sizeof(T), alignof(T));
  }

  /// Appends zeros up to that size.
  kernel_parameter& pad_to(std::size_t bytes);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const void* data() const { return large_.empty() ? small_ : large_.data(); }

 private:
  std::size_t size_ = 0;
  std::vector<std::byte> large_;
  std::byte small_[2048];
};

struct launch_size {
  unsigned blocks;
  unsigned threads;
  std::size_t shared_bytes = 0;
  unsigned block_rows = 1;

  /// A kernel gets more than 48 KiB only once it has been allowed to.
  [[nodiscard]] bool needs_allowance() const { return shared_bytes > 48 * std::size_t{1024}; }
};

/// Enough blocks for `count` values at `per_block` each; kernels loop over what a full grid leaves.
inline unsigned blocks_for(std::size_t count, std::size_t per_block) {
  return static_cast<unsigned>(count == 0 ? 1 : least_of<std::size_t>(divide_up(count, per_block), 65535));
}

inline constexpr unsigned most_kernels = 8;  ///< In a list.

/// The kernels in one of the lists of sluice/kernels, for one stage's types.
class kernel_set {
 public:
  virtual ~kernel_set() = default;

  /// The launcher calls it once, with a bit for each kernel that it may launch.
  virtual void prepare(stage& /*to_run*/, unsigned /*used*/) {}
  virtual void launch(const call& arguments, unsigned kernel, launch_size size,
                      std::initializer_list<const void*> parameters) const = 0;
};

/// Null if there is no code for a GPU.
using gpu_code = std::shared_ptr<kernel_set>;

inline namespace SLUICE_COMPILER {

#ifdef __CUDACC__
/// It launches from the caller's module, whose copy of CUDA's runtime alone knows these kernels.
class compiled_kernels final : public kernel_set {
 public:
  compiled_kernels(std::initializer_list<const void*> kernels) : kernels_(kernels) {}

  void launch(const call& arguments, unsigned kernel, launch_size size,
              std::initializer_list<const void*> parameters) const override {
    // The check after each stage reports a failure.
    if (size.needs_allowance()) {
      (void)cudaFuncSetAttribute(kernels_[kernel], cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(arguments.gpu.shared_bytes));
    }
    (void)cudaLaunchKernel(kernels_[kernel], {size.blocks, size.block_rows}, size.threads,
                           const_cast<void**>(parameters.begin()), size.shared_bytes, arguments.stream);
  }

 private:
  std::vector<const void*> kernels_;
};

template <class List, unsigned Wanted, unsigned Kernel>
const void* kernel_address() {
  if constexpr ((Wanted >> Kernel & 1U) != 0) return (const void*)List::template at<Kernel>();
  return nullptr;
}

template <class List, unsigned Wanted, unsigned... Kernel>
gpu_code compile_each(std::integer_sequence<unsigned, Kernel...>) {
  return gpu_code(new compiled_kernels{kernel_address<List, Wanted, Kernel>()...});
}

/// Has nvcc compile the kernels of a list whose bits are in `wanted`. Another compiler gives null.
#define SLUICE_DETAIL_KERNELS(wanted, ...)             \
  ::sluice::detail::compile_each<__VA_ARGS__, wanted>( \
      std::make_integer_sequence<unsigned, ::sluice::detail::most_kernels>())
#else
#define SLUICE_DETAIL_KERNELS(wanted, ...) ::sluice::detail::gpu_code()
#endif

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
