"""Resumes checkpoints of version 1, which know a pipeline by the stages that it was lowered to then."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._definition import Call, FirstLowering, evaluate, first_lowering
from ._files import Reader
from ._signal import Signal, input
from ._types import DType

if TYPE_CHECKING:
    from ._pipeline import Pipeline


def _defined_again(pipeline: Pipeline) -> Pipeline:
    if pipeline._outputs is None:  # It comes from C++.
        return pipeline

    def of_call(call: Call) -> Sequence[Signal]:
        args = [_defined_again(each) if isinstance(each, type(pipeline)) else each for each in call.args]
        made: Any = call.function(*args, **call.kwargs)
        return made if isinstance(made, tuple) else (made,)

    return type(pipeline)(pipeline._inputs, evaluate(pipeline._outputs, lambda leaf: leaf, of_call))


def _as_first_lowered(pipeline: Pipeline) -> Pipeline:
    asked = FirstLowering()
    token = first_lowering.set(asked)
    try:
        other = _defined_again(pipeline)
    finally:
        first_lowering.reset(token)
    if not asked.differs:
        return pipeline
    other._stands_for = pipeline
    for constant, setting in pipeline._parameters.items():
        other._native.set(constant, setting)
    return other


def _converted(raw: Signal, dtype: DType, scaling: tuple[float, float] | None) -> Signal:
    if raw.dtype == dtype or scaling is None or dtype.kind not in "fc":
        return raw.astype(dtype)
    zero, full_scale = scaling
    values = raw.astype(np.result_type(dtype, np.float32))
    return ((values - (complex(zero, zero) if dtype.kind == "c" else zero)) * (1 / full_scale)).astype(dtype)


def _with_conversions(pipeline: Pipeline, readers: dict[int, Reader]) -> Pipeline:
    """Maps in front of the pipeline converted the values of files."""
    raw, converted = [], []
    for index, port in enumerate(pipeline.inputs):
        reader = readers.get(index)
        raw.append(input(port.name, reader.dtype if reader else port.dtype, port.shape))
        converted.append(_converted(raw[-1], port.dtype, reader._scaling if reader else None))
    return type(pipeline)(raw, pipeline._instantiate(converted))


def ready_to_resume(pipeline: Pipeline, checkpoint: bytes, readers: dict[int, Reader]) -> tuple[Pipeline, bytes]:
    """The pipeline that keeps its state as the checkpoint has it, and the checkpoint as that one takes it."""
    version, fingerprint = _native.origin_of_checkpoint(checkpoint)
    if pipeline._update_fingerprint() ^ 1 == fingerprint or version == 1:
        pipeline = _as_first_lowered(pipeline)
        pipeline._update_fingerprint()
    types = [(pipeline.inputs[index].dtype, reader.dtype) for index, reader in readers.items()]
    if version == 1 and any(own != stored and own.kind != "V" for own, stored in types):
        checkpoint = pipeline._native.without_conversions(_with_conversions(pipeline, readers)._native, checkpoint)
    return pipeline, checkpoint
