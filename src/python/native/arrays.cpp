#include "python/native/arrays.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdlib>
#include <cstring>

#include "python/native/parts.hpp"

namespace sluice::binding {
namespace {

/// An array on a GPU, from a DLPack capsule.
struct device_tensor {
  nb::ndarray<nb::ro> tensor;

  [[nodiscard]] device_span<std::byte> span() const {
    return {static_cast<std::byte*>(const_cast<void*>(tensor.data())), tensor.nbytes()};
  }
  [[nodiscard]] bool is_contiguous() const {
    std::int64_t step = 1;
    for (std::size_t axis = tensor.ndim(); axis-- > 0; step *= tensor.shape_ptr()[axis]) {
      if (tensor.shape(axis) != 1 && tensor.stride(axis) != step) return tensor.size() == 0;
    }
    return true;
  }
};

/// An output whose length is not known beforehand. A vector would be zeroed, copied and paged in by the thread that
/// issues the run's kernels. This grows by remapping its pages, and whoever writes them pages them in.
class growing_array {
 public:
  [[nodiscard]] any_output as_output() {
    any_output made(contents());
    made.vector = this;
    made.resize = [](void* self, std::size_t bytes) { return static_cast<growing_array*>(self)->resize(bytes); };
    made.contents = [](void* self) { return static_cast<growing_array*>(self)->contents(); };
    return made;
  }

  /// Leaves it empty.
  [[nodiscard]] nb::object take();

 private:
  struct freeing {
    void operator()(std::byte* bytes) const noexcept { std::free(bytes); }
  };

  [[nodiscard]] std::span<std::byte> contents() const { return {bytes_.get(), size_}; }

  std::byte* resize(std::size_t bytes) {
    constexpr std::size_t cheap_to_copy = std::size_t{1} << 20U;
    constexpr std::size_t always_mapped = std::size_t{33} << 20U;  // By glibc, which then grows it with mremap.
    if (bytes > room_) make_room(std::max({bytes, room_ + room_ / 2, bytes > cheap_to_copy ? always_mapped : 0}));
    size_ = bytes;
    return bytes_.get();
  }

  void make_room(std::size_t bytes) {
    void* const moved = std::realloc(bytes_.get(), bytes);
    if (moved == nullptr) throw std::bad_alloc();
    std::ignore = bytes_.release();
    bytes_.reset(static_cast<std::byte*>(moved));
    room_ = bytes;
  }

  std::unique_ptr<std::byte, freeing> bytes_;
  std::size_t size_ = 0;
  std::size_t room_ = 0;
};

/// Gathers the pieces of an array that is not contiguous, as a run asks for them.
class strided_source final : public source {
 public:
  strided_source(nb::object array, std::uintptr_t address, std::size_t value_bytes, std::vector<std::size_t> sizes,
                 std::vector<std::ptrdiff_t> steps)
      : array_(std::move(array)),
        first_(reinterpret_cast<const std::byte*>(address)),  // NOLINT(performance-no-int-to-ptr)
        run_bytes_(value_bytes),
        sizes_(std::move(sizes)),
        steps_(std::move(steps)) {
    while (sizes_.size() > 1 && (sizes_.back() == 1 || steps_.back() == static_cast<std::ptrdiff_t>(run_bytes_))) {
      run_bytes_ *= sizes_.back();
      sizes_.pop_back();
      steps_.pop_back();
    }
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override {
    std::uint64_t bytes = run_bytes_;
    for (const std::size_t each : sizes_) bytes *= each;
    return bytes;
  }
  [[nodiscard]] bool random_access() const override { return true; }
  std::optional<std::size_t> read(std::span<std::byte>, time_point, const std::stop_token&) override {
    throw error("a strided array is read by position");
  }

  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    while (!into.empty()) {
      const std::uint64_t run = offset / run_bytes_;
      const std::size_t within = offset % run_bytes_;
      const std::size_t whole_runs =
          within != 0 ? 0 : std::min(into.size() / run_bytes_, sizes_.back() - run % sizes_.back());
      const std::size_t bytes = whole_runs != 0 ? whole_runs * run_bytes_ : std::min(into.size(), run_bytes_ - within);
      if (whole_runs == 0) std::memcpy(into.data(), address_of(run) + within, bytes);
      const auto copy = run_bytes_ == 2   ? &strided_source::copy_runs<2>
                        : run_bytes_ == 4 ? &strided_source::copy_runs<4>
                        : run_bytes_ == 8 ? &strided_source::copy_runs<8>
                                          : &strided_source::copy_runs<0>;
      (this->*copy)(into.data(), address_of(run), whole_runs);
      offset += bytes;
      into = into.subspan(bytes);
    }
  }

 private:
  [[nodiscard]] const std::byte* address_of(std::uint64_t run) const {
    const std::byte* address = first_;
    for (std::size_t axis = sizes_.size(); axis-- > 0; run /= sizes_[axis]) {
      address += static_cast<std::ptrdiff_t>(run % sizes_[axis]) * steps_[axis];
    }
    return address;
  }

  /// With `Bytes` 0, the size of a run is known only at run time.
  template <std::size_t Bytes>
  void copy_runs(std::byte* to, const std::byte* from, std::size_t count) const {
    const std::size_t bytes = Bytes != 0 ? Bytes : run_bytes_;
    const std::ptrdiff_t step = steps_.back();
    for (std::size_t each = 0; each < count; ++each) {
      std::memcpy(to + each * bytes, from + static_cast<std::ptrdiff_t>(each) * step, bytes);
    }
  }

  nb::object array_;
  const std::byte* first_;
  std::size_t run_bytes_;  // So many lie side by side.
  std::vector<std::size_t> sizes_;
  std::vector<std::ptrdiff_t> steps_;
};

template <class... Kind>
nb::object bytes_at(const void* address, std::size_t count, nb::handle owner, std::optional<int> gpu = {}) {
  return nb::ndarray<Kind...>(const_cast<void*>(address), {count}, owner, {}, nb::dtype<std::uint8_t>(),
                              gpu ? nb::device::cuda::value : nb::device::cpu::value, gpu.value_or(0))
      .cast();
}

const void* pointer(std::uintptr_t address) {
  return reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <class T>
nb::capsule capsule_of(std::unique_ptr<T> owned) {
  return {owned.release(), [](void* held) noexcept { delete static_cast<T*>(held); }};
}

nb::object growing_array::take() {
  make_room(std::max<std::size_t>(size_, 1));
  auto kept = std::make_unique<growing_array>(std::exchange(*this, {}));
  const std::span all = kept->contents();
  return bytes_at<nb::numpy>(all.data(), all.size(), capsule_of(std::move(kept)));
}

nb::object pinned_bytes(std::size_t count, const std::string& device_name) {
  std::shared_ptr<pinned_array<std::byte>> made;
  {
    const gil_released released;
    made = std::make_shared<pinned_array<std::byte>>(std::max<std::size_t>(count, 1), device::parse(device_name));
  }
  const std::byte* const data = made->data();
  return bytes_at<nb::numpy>(data, count, capsule_of(std::make_unique<owned_by_python<void>>(std::move(made))));
}

}  // namespace

borrowed_arguments::borrowed_arguments(nb::handle input_list, nb::handle output_list) {
  for (const nb::handle each : input_list) {
    if (PyObject_CheckBuffer(each.ptr()) != 0) {
      inputs.emplace_back(borrow_buffer(each, PyBUF_SIMPLE));
    } else if (nb::isinstance<device_tensor>(each)) {
      inputs.emplace_back(nb::cast<const device_tensor&>(each).span());
    } else {
      inputs.emplace_back(nb::cast<source&>(each));
    }
  }
  for (const nb::handle each : output_list) {
    if (PyObject_CheckBuffer(each.ptr()) != 0) {
      outputs.emplace_back(borrow_buffer(each, PyBUF_WRITABLE));
    } else if (nb::isinstance<device_tensor>(each)) {
      outputs.emplace_back(nb::cast<const device_tensor&>(each).span());
    } else if (nb::isinstance<growing_array>(each)) {
      outputs.push_back(nb::cast<growing_array&>(each).as_output());
    } else {
      outputs.emplace_back(nb::cast<sink&>(each));
    }
  }
}

std::span<std::byte> borrowed_arguments::borrow_buffer(nb::handle exporter, int flags) {
  buffer_view& view = views_.emplace_back();
  if (PyObject_GetBuffer(exporter.ptr(), &view, flags) != 0) throw nb::python_error();
  return {static_cast<std::byte*>(view.buf), static_cast<std::size_t>(view.len)};
}

nb::object array_of(std::vector<std::byte> bytes) {
  auto kept = std::make_unique<std::vector<std::byte>>(std::move(bytes));
  kept->reserve(1);
  const std::span all(*kept);
  return bytes_at<nb::numpy>(all.data(), all.size(), capsule_of(std::move(kept)));
}

void bind_arrays(nb::module_& module) {
  const nb::class_<source> any_source(module, "Source");
  const nb::class_<sink> any_sink(module, "Sink");
  nb::class_<strided_source, source>(module, "Strided")
      .def(nb::init<nb::object, std::uintptr_t, std::size_t, std::vector<std::size_t>, std::vector<std::ptrdiff_t>>());
  nb::class_<growing_array>(module, "Growing").def(nb::init<>()).def("take", &growing_array::take);
  nb::class_<device_tensor>(module, "DeviceArray")
      .def(nb::init<nb::ndarray<nb::ro>>())
      .def("__init__",
           [](device_tensor* self, nb::handle owner, std::uintptr_t address, const std::vector<std::size_t>& shape,
              std::uint8_t value_bytes) {
             const nb::dlpack::dtype values{.bits = static_cast<std::uint8_t>(8 * value_bytes), .lanes = 1};
             new (self) device_tensor{{pointer(address), shape.size(), shape.data(), owner, nullptr, values}};
           })
      .def_prop_ro("contiguous", &device_tensor::is_contiguous)
      .def_prop_ro("shape",
                   [](const device_tensor& self) {
                     return std::vector(self.tensor.shape_ptr(), self.tensor.shape_ptr() + self.tensor.ndim());
                   })
      .def_prop_ro("type", [](const device_tensor& self) {
        return nb::make_tuple(self.tensor.dtype().code, self.tensor.dtype().bits);
      });

  module.def("pinned_bytes", pinned_bytes);
  module.def("numpy_bytes", [](std::uintptr_t address, std::size_t count, nb::handle owner, bool writable) {
    return writable ? bytes_at<nb::numpy>(pointer(address), count, owner)
                    : bytes_at<nb::numpy, nb::ro>(pointer(address), count, owner);
  });
  module.def("torch_bytes", [](std::uintptr_t address, std::size_t count, nb::handle owner, int gpu) {
    return bytes_at<nb::pytorch>(pointer(address), count, owner, gpu < 0 ? std::nullopt : std::optional(gpu));
  });
}

}  // namespace sluice::binding
