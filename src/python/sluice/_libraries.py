"""What differs between NumPy, CuPy and PyTorch. The last two are imported only when they are used."""

import contextlib
import functools
import importlib
import importlib.util
import sys
import types
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _cuda_libraries, _native
from ._types import DType, Shape

HOST = -1  # In place of a GPU's number.
LEGACY_STREAM = 1  # CUDA's and DLPack's name for the default stream.
PER_THREAD_STREAM = 2

_native.set_cuda_library_finder(_cuda_libraries.FINDER.number)


class NumPy:
    """Also what is done for the arrays of any library that is not known."""

    name = "numpy"

    @functools.cached_property
    def module(self) -> Any:
        return importlib.import_module(self.name)

    def why_no_gpu(self) -> str:
        return 'it was declared with arrays="numpy"'

    def holds(self, dtype: DType) -> bool:
        return True

    def empty(self, shape: Shape, dtype: DType, gpu: int) -> Any:
        return np.empty(shape, dtype)

    def view(self, place: tuple[int, int], owner: object, dtype: DType, shape: Shape, writable: bool, gpu: int) -> Any:
        """`place` is an address and a number of bytes, which stay valid for as long as `owner` lasts."""
        return _native.numpy_bytes(*place, owner, writable).view(dtype).reshape(shape)

    def address(self, array: Any) -> int | None:
        """None if it is not an array of this library."""
        return int(array.ctypes.data) if isinstance(array, np.ndarray) else None

    def on_host(self, array: Any) -> npt.NDArray[Any]:
        """With the same bytes."""
        return np.asarray(array)

    def in_place(self, array: Any) -> npt.NDArray[Any]:
        """A view of an array in host memory that has DLPack."""
        return np.from_dlpack(array)

    def assign(self, out: Any, values: Any) -> None:
        """Raises TypeError if the values are of another kind, as floats are for integers."""
        np.copyto(out, values, "same_kind")

    def place_on_gpu(self, array: Any, dtype: DType) -> tuple[int, int] | None:
        """The GPU and the address of a contiguous array of this type, if they are known without DLPack, which takes
        longer than a launch."""
        return None

    def current_gpu(self) -> int:
        return HOST

    def on_gpu(self, gpu: int) -> AbstractContextManager[object]:
        return contextlib.nullcontext()

    def current_stream(self, gpu: int) -> int | None:
        return None

    def wait_for_current_stream(self) -> None:
        """If the program has used the library's GPU side."""

    def within_stage(self, stream: int, gpu: int) -> AbstractContextManager[object]:
        return contextlib.nullcontext()


class _Stream:
    """The CUDA stream protocol."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


class CuPy(NumPy):
    """On the host its arrays are NumPy's."""

    name = "cupy"

    def why_no_gpu(self) -> str:
        return "" if self.name in sys.modules or importlib.util.find_spec(self.name) else "CuPy is not installed"

    def holds(self, dtype: DType) -> bool:
        return dtype.kind != "V"

    def empty(self, shape: Shape, dtype: DType, gpu: int) -> Any:
        if gpu == HOST:
            return super().empty(shape, dtype, gpu)
        if gpu == self.current_gpu():
            return self.module.empty(shape, dtype)
        with self.on_gpu(gpu):
            return self.module.empty(shape, dtype)

    def view(self, place: tuple[int, int], owner: object, dtype: DType, shape: Shape, writable: bool, gpu: int) -> Any:
        if gpu == HOST:
            return super().view(place, owner, dtype, shape, writable, gpu)
        cuda = self.module.cuda
        memory = cuda.MemoryPointer(cuda.UnownedMemory(*place, owner, gpu), 0)
        return self.module.ndarray((place[1] // dtype.itemsize,), dtype, memory).reshape(shape)

    def address(self, array: Any) -> int | None:
        return int(array.data.ptr) if library_of(array) is self else super().address(array)

    def on_host(self, array: Any) -> npt.NDArray[Any]:
        return np.asarray(array.get())

    def assign(self, out: Any, values: Any) -> None:
        if isinstance(out, np.ndarray):
            super().assign(out, values)
        else:
            self.module.copyto(out, self.module.asarray(values), "same_kind")

    def place_on_gpu(self, array: Any, dtype: DType) -> tuple[int, int] | None:
        data = array.data
        return (data.device_id, data.ptr) if array.dtype == dtype and array.flags.c_contiguous else None

    def current_gpu(self) -> int:
        return int(self.module.cuda.runtime.getDevice())

    def on_gpu(self, gpu: int) -> AbstractContextManager[object]:
        scope: AbstractContextManager[object] = self.module.cuda.Device(gpu)
        return scope

    def current_stream(self, gpu: int) -> int | None:
        return int(self.module.cuda.get_current_stream(gpu).ptr)

    def wait_for_current_stream(self) -> None:
        if self.name in sys.modules:
            self.module.cuda.get_current_stream().synchronize()

    def within_stage(self, stream: int, gpu: int) -> AbstractContextManager[object]:
        if gpu == HOST:
            return contextlib.nullcontext()
        cuda = self.module.cuda
        scope: AbstractContextManager[object] = (
            cuda.Stream.from_external(_Stream(stream))
            if hasattr(cuda.Stream, "from_external")  # From CuPy 14 on.
            else cuda.ExternalStream(stream, gpu)
        )
        return scope


class Torch(NumPy):
    name = "torch"

    def why_no_gpu(self) -> str:
        return "" if self.module.cuda.is_available() else "this PyTorch cannot use a GPU"

    def holds(self, dtype: DType) -> bool:
        return dtype.kind != "V" and hasattr(self.module, _name_of(dtype))

    def _type(self, dtype: DType) -> Any:
        return getattr(self.module, _name_of(dtype))

    def empty(self, shape: Shape, dtype: DType, gpu: int) -> Any:
        return self.module.empty(shape, dtype=self._type(dtype), device="cpu" if gpu == HOST else gpu)

    def view(self, place: tuple[int, int], owner: object, dtype: DType, shape: Shape, writable: bool, gpu: int) -> Any:
        return _native.torch_bytes(*place, owner, gpu).view(self._type(dtype)).view(shape)

    def address(self, array: Any) -> int | None:
        return int(array.data_ptr()) if library_of(array) is self else None

    def on_host(self, array: Any) -> npt.NDArray[Any]:
        dense = array.detach().to_dense().resolve_conj().resolve_neg().cpu().reshape(-1).contiguous()
        return np.asarray(dense.view(self.module.uint8))

    def in_place(self, array: Any) -> npt.NDArray[Any]:
        """Before PyTorch 2.9, DLPack cannot say that a tensor is writable, as every tensor is."""
        view = np.from_dlpack(array)
        if view.flags.writeable:
            return view
        writable = view.__array_interface__ | {"data": (view.ctypes.data, False)}
        return np.asarray(types.SimpleNamespace(__array_interface__=writable, owner=view))

    def assign(self, out: Any, values: Any) -> None:
        tensor = self.module.as_tensor(values)
        if not self.module.can_cast(tensor.dtype, out.dtype):
            raise TypeError(f"cannot cast {tensor.dtype} to {out.dtype}")
        out.copy_(tensor)

    def place_on_gpu(self, array: Any, dtype: DType) -> tuple[int, int] | None:
        if not array.is_cuda or array.layout != self.module.strided or array.is_conj() or array.is_neg():
            return None
        is_plain = array.dtype == self._type(dtype) and array.is_contiguous()
        return (array.get_device(), array.data_ptr()) if is_plain else None

    def current_gpu(self) -> int:
        return int(self.module.cuda.current_device())

    def on_gpu(self, gpu: int) -> AbstractContextManager[object]:
        scope: AbstractContextManager[object] = self.module.cuda.device(gpu)
        return scope

    def current_stream(self, gpu: int) -> int | None:
        return int(self.module.cuda.current_stream(gpu).cuda_stream)

    def wait_for_current_stream(self) -> None:
        if self.module.cuda.is_initialized():
            self.module.cuda.current_stream().synchronize()

    def within_stage(self, stream: int, gpu: int) -> AbstractContextManager[object]:
        scope = contextlib.ExitStack()
        if gpu != HOST:
            scope.enter_context(self.module.cuda.stream(self.module.cuda.ExternalStream(stream, gpu)))
        scope.enter_context(self.module.no_grad())
        return scope


@functools.cache
def _name_of(dtype: DType) -> str:
    """NumPy works it out anew each time, in microseconds."""
    return dtype.name


NUMPY, CUPY, TORCH = NumPy(), CuPy(), Torch()
LIBRARIES = {each.name: each for each in (CUPY, TORCH, NUMPY)}


@functools.lru_cache(64)
def _library_with(array_type: type) -> NumPy:
    for library, type_name in ((CUPY, "ndarray"), (TORCH, "Tensor")):
        if issubclass(array_type, getattr(sys.modules.get(library.name), type_name, ())):
            return library
    return NUMPY


def library_of(array: object) -> NumPy:
    array_type: type = array.__class__
    return _library_with(array_type)


def stream_handle(stream: Any) -> int:
    """Of a CuPy or PyTorch stream, or of any object with the CUDA stream protocol."""
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or handle < 0:
        raise TypeError(f"after= takes a CUDA stream or its handle, not {stream!r}")
    return for_any_thread(handle)


def for_any_thread(handle: int) -> int:
    """A helper thread may use the handle, and has its own per-thread stream. The legacy stream is ordered with all."""
    return LEGACY_STREAM if handle in (0, PER_THREAD_STREAM) else handle
