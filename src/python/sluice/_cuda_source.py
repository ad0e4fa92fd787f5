"""Writes a map's kernel, for NVRTC."""

import functools
import math
from importlib import resources
from typing import NamedTuple

from . import _native
from ._program import Operand, Program
from ._types import DType, Shape, alignment_of

WORD_BYTES = 16
MOST_UNROLLED_INSTRUCTIONS = 512


class Kernel(NamedTuple):
    source: str
    thread_values: int  # A thread takes so many consecutive values, and moves them in whole words.


@functools.cache
def _preamble() -> str:
    folder = resources.files("sluice") / "kernels"
    text = "".join((folder / name).read_text("utf-8") for name in ("operations.hpp", "map.cuh"))
    return text.replace("#pragma once", "")


def _declare(name: str, dtype: DType, thread_values: int) -> str:
    word = min(alignment_of(dtype), 8)
    pack_bytes = thread_values * dtype.itemsize
    return (
        f"using {name} = array_of<u{8 * word}, {dtype.itemsize // word}, {alignment_of(dtype)}>;\n"
        f"using {name}_pack = array_of<{name}, {thread_values}, {min(pack_bytes & -pack_bytes, WORD_BYTES)}>;\n"
    )


def _broadcast_index(operand: Operand, shape: Shape) -> str:
    """Where the operand's value lies for value `index` of the result."""
    width = math.prod(shape)
    terms = [f"index / {width} * {math.prod(operand.shape)}" if isinstance(operand.handle, _native.Wire) else "0"]
    inner = step = 1
    for own, whole in zip(reversed(operand.shape), reversed(shape), strict=False):
        if own != 1:
            terms.append(f"u32(index % {width}) / {inner} % {whole} * {step}")
        inner *= whole
        step *= own
    return " + ".join(terms)


def _body(program: Program) -> str:
    lines = []
    for index, (operation, _, _, arguments) in enumerate(program.instructions):
        if operation == "load":
            value = f"field<{program.types[index]}>(value{arguments[0]}, {arguments[1]})"
        elif operation == "literal":
            value = f"field<{program.types[index]}>({arguments[0]:#x}ULL)"
        elif operation == "position":
            value = f"items.position + index / {math.prod(program.shape)}"
        else:
            value = f"{operation}({', '.join(f'n{each}' for each in arguments)})"
        lines.append(f"const {program.types[index]} n{index} = {value};")
    lines.append("out result = {};")
    lines += [f"set_field(result, {offset}, n{index});" for index, offset in program.stores]
    return "\n    ".join(lines)


def kernel_for(program: Program) -> Kernel:
    loaded = {each.arguments[0] for each in program.instructions if each.operation == "load"}
    operands = {k: each for k, each in enumerate(program.operands) if k in loaded}
    width = math.prod(program.shape)
    # These lie as the result does. The others are broadcast.
    packed = [
        k for k, each in operands.items() if isinstance(each.handle, _native.Wire) and math.prod(each.shape) == width
    ]
    widest = max([program.dtype.itemsize, *(operands[k].dtype.itemsize for k in packed)])
    fitting = min(WORD_BYTES // widest, MOST_UNROLLED_INSTRUCTIONS // len(program.instructions))
    count = 1 << max(fitting, 1).bit_length() - 1

    def values(of_packed: str) -> str:
        return "".join(
            ", " + (of_packed.format(k) if k in packed else f"from{k}[{_broadcast_index(each, program.shape)}]")
            for k, each in operands.items()
        )

    types = "".join(_declare(f"in{k}", each.dtype, count) for k, each in operands.items())
    pointers = ", ".join(f"const in{k}* from{k}" if k in loaded else "void*" for k in range(len(program.operands)))
    aligned = "".join(f" && is_aligned<in{k}_pack>(from{k})" for k in packed)
    loads = " ".join(f"const auto pack{k} = reinterpret_cast<const in{k}_pack*>(from{k})[pack];" for k in packed)
    source = f"""
{types}{_declare("out", program.dtype, count)}
extern "C" __global__ void __launch_bounds__(256)
map(extent_ref input, end_flag flag, {pointers}, out* to) {{
  const extent items = input.live != nullptr ? *input.live : input.known;
  const auto compute = [&](u64 index{"".join(f", const in{k}& value{k}" for k in operands)}) {{
    {_body(program)}
    return result;
  }};
  const u64 size = items.count * {width};
  const u64 packs = {count} > 1 && is_aligned<out_pack>(to){aligned} ? size / {count} : 0;
  const u32 thread = blockIdx.x * blockDim.x + threadIdx.x;
  const u32 threads = gridDim.x * blockDim.x;
#pragma unroll 1
  for (u64 pack = thread; pack < packs; pack += threads) {{
    {loads}
    out_pack results;
#pragma unroll
    for (u32 each = 0; each < {count}; ++each) {{
      const u64 index = pack * {count} + each;
      results.values[each] = compute(index{values("pack{}.values[each]")});
    }}
    reinterpret_cast<out_pack*>(to)[pack] = results;
  }}
#pragma unroll 1
  for (u64 index = packs * {count} + thread; index < size; index += threads) {{
    to[index] = compute(index{values("from{}[index]")});
  }}
  raise_flag(flag);
}}
"""
    return Kernel(_preamble() + source, count)
