"""Pipelines."""

from __future__ import annotations

import pkgutil
import re
import threading
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, Unpack

import numpy as np
import numpy.typing as npt

from . import _native, _pickling, _ranges, _run  # noqa: F401
from ._arguments import Arguments, is_lazy_output
from ._definition import Lowering, calls_of, defines, lowering
from ._files import Reader, Writer, warn
from ._fingerprint import Fingerprint, fingerprint
from ._libraries import HOST, LEGACY_STREAM, stream_handle
from ._live import Live
from ._migration import defined_again, with_conversions
from ._overlap import require_separate
from ._pieces import Results
from ._ports import Port
from ._schedule import Schedule, Settings
from ._signal import Parameter, Signal, require_stream, setting_of, stored, wire_of
from ._stage import PythonStage
from ._threads import CANCEL_SECONDS
from ._types import DType, dtype_of, whole_number


def _signals(what: str, given: Iterable[Signal]) -> list[Signal]:
    if isinstance(given, Signal) or not isinstance(given, Iterable):
        raise TypeError(f"a pipeline's {what} are a list of signals, as in Pipeline([x], [x + 1])")
    return [require_stream(each) for each in given]


def _port(native: _native.Port, dtype: DType) -> Port:
    kind = "summary" if native.is_summary else "records" if native.is_records else "fixed"
    return Port(native.name, dtype, tuple(native.dims), kind)


class Pipeline:
    """A definition, checked and ready to run. Any number of threads may run it at once.

    `inputs` and `outputs` describe its ports, and `report` is that of the latest `run`. It pickles as its
    definition, with the values that `set` has given its parameters.

    >>> a, b, d = (sluice.input(name, np.float32) for name in "ABD")
    >>> chain = sluice.Pipeline([a, b, d], [a + b + d])
    >>> ones = np.ones(3, np.float32)
    >>> chain.run(ones, ones, ones, chunk=2)
    array([3., 3., 3.], dtype=float32)
    >>> chain.report.chunks
    2
    """

    __module__ = "sluice"
    _stages: frozenset[PythonStage] = frozenset()
    _inputs: Sequence[Signal] = ()
    _outputs: Sequence[Signal] | None = None  # One from C++ has none.
    _exported_as: str | None = None  # The module and the name of such a one.
    _stands_for: Pipeline | None = None  # The same definition, if this one is lowered for an earlier checkpoint.
    _lowering = Lowering.FUSED

    def __init__(self, inputs: Iterable[Signal], outputs: Iterable[Signal]) -> None:
        inputs, outputs = _signals("inputs", inputs), _signals("outputs", outputs)
        native = _native.pipeline([wire_of(each) for each in inputs], [wire_of(each) for each in outputs])
        self._set_up(native, [each.dtype for each in inputs], [each.dtype for each in outputs])
        self._stages = self._stages.union(*(each._stages for each in outputs))
        self._inputs, self._outputs = inputs, outputs

    def _set_up(self, native: _native.Pipeline, input_types: Sequence[DType], output_types: Sequence[DType]) -> None:
        self._native = native
        self.inputs: tuple[Port, ...] = tuple(map(_port, native.inputs(), input_types))
        self.outputs: tuple[Port, ...] = tuple(map(_port, native.outputs(), output_types))
        self._latest_settings: Settings | None = None
        self._latest_report: _native.Report | None = None
        self._parameters: dict[Parameter, npt.NDArray[Any]] = {}
        self._fixed_fingerprint: Fingerprint | None = None
        self._before_runs: dict[str, str] = {}  # For the outline after a run, that before it.

    @property
    def report(self) -> _native.Report:
        if self._latest_report is None:
            raise ValueError("no run of this pipeline has finished yet")
        return self._latest_report

    def run(
        self,
        *inputs: Any,
        out: Any = None,
        progress: bool | Callable[[int], object] | None = None,
        stop: _native.Stop | None = None,
        after: Any = None,
        resume: bytes | None = None,
        on_checkpoint: Callable[[bytes], object] | None = None,
        executor: Executor | None = None,
        ranges: int | None = None,
        **schedule: Unpack[Schedule],
    ) -> Any:
        """Runs over whole arrays, files, lazy arrays or iterators. It gives an array, or a tuple for several outputs.

        One table or iterator may hold all the inputs. `out` is an array, a lazy array or a file for the output, or a
        list with one of those or None for each. Device arrays are used in the order of their library's current stream,
        and the results are complete when it returns.

        - `progress` is True for a bar, or a function that is told how many input items are done.
        - `stop` cancels the run from any thread, and `after` is a CUDA stream or its handle, whose work comes first.
        - `on_checkpoint` gets a checkpoint's bytes every `checkpoint_every` seconds, and `resume` takes them.
        - `executor` is a `concurrent.futures.Executor`, whose workers each run some of the input's `ranges`.
        - The other keywords are those of a `Schedule`.
        """
        if executor is not None or ranges is not None:
            _ranges.check_keywords(executor, {"resume": resume, "on_checkpoint": on_checkpoint, "after": after})
        given = Arguments(self.inputs, inputs, LEGACY_STREAM if after is None else stream_handle(after), True)
        if given.has_sources:
            self._measure(given)
        targets = self._targets(out)
        hooks, subject, before = None, self, None
        if progress is not None or stop is not None or resume is not None or on_checkpoint is not None:
            if resume is not None:
                subject, resume = self._ready_to_resume(bytes(memoryview(resume)), dict(given.readers))
            if on_checkpoint is not None:
                subject._update_fingerprint(before := subject._fingerprint())
            hooks = _run.Hooks(progress, stop, resume, on_checkpoint)
        try:
            for index, port in enumerate(self.outputs):
                given.add_output(port, self._length(index, given.items), targets[index])
            if given.may_overlap:
                require_separate((*self.inputs, *self.outputs), given.ends, len(inputs))
            if executor is None:
                report = _run.run(subject._native, given, self._settings(schedule, given.gpu), subject._stages, hooks)
            else:
                report = _ranges.run(self, given, schedule, hooks or _run.Hooks(), executor, ranges)
            self._latest_report = report
            if resume is not None or given.has_sources or not given.has_lengths:
                _run.complete_results(self.outputs, given, targets, report, resume)
        except BaseException:
            given.outputs = []  # The traceback must not keep unfinished files open, since a resumed run needs them.
            raise
        finally:
            if before is not None:
                self._note_own_changes(before)
        if notices := report.warnings:
            warn(notices)
        return given.results[0] if len(targets) == 1 else tuple(given.results)

    def iterate(
        self,
        *inputs: Any,
        progress: bool | Callable[[int], object] | None = None,
        resume: bytes | None = None,
        executor: Executor | None = None,
        ranges: int | None = None,
        **schedule: Unpack[Schedule],
    ) -> Generator[Any, None, None]:
        """Runs over what `run` takes, and yields the results in pieces as they come. Closing it cancels the run.

        A piece is a NumPy array. For several outputs it is a tuple, with an empty array for each that has nothing new.

        >>> x = sluice.input("x", np.int64)
        >>> sums = sluice.Pipeline([x], [sluice.scan(x, sluice.sum)])
        >>> np.concatenate(list(sums.iterate(np.arange(n) for n in (2, 3))))
        array([0, 1, 1, 2, 4])
        """
        results, stop = Results(self.outputs), _native.Stop()
        options: dict[str, Any] = {"progress": progress, "resume": resume, "executor": executor, "ranges": ranges}

        def work() -> None:
            try:
                self.run(*inputs, out=results.outputs, stop=stop, **options, **schedule)
                results.end()
            except BaseException as raised:
                results.end(raised)

        running = threading.Thread(target=work, name="sluice", daemon=True)
        running.start()
        try:
            while (pieces := results.take()) is not None:
                yield pieces[0] if len(pieces) == 1 else tuple(pieces)
        finally:
            stop.request()
            results.end()
            if running is not threading.current_thread():
                running.join(CANCEL_SECONDS)

    def start(
        self,
        on_result: Callable[..., object],
        *,
        positions: bool = False,
        stop: _native.Stop | None = None,
        resume: bytes | None = None,
        **schedule: Unpack[Schedule],
    ) -> Live:
        """Starts a run over input that arrives with time. `on_result` gets a NumPy array for each output.

        It is called in order and one call at a time, on another thread, and may keep the arrays. With `positions`, its
        last argument is a tuple with the position of each array's first item.

        >>> x, results = sluice.input("x", np.int64), []
        >>> with sluice.Pipeline([x], [sluice.scan(x, sluice.sum)]).start(results.append) as live:
        ...     _ = live.push(np.array([1, 2]))
        ...     _ = live.push(np.array([3]))
        >>> np.concatenate(results)
        array([1, 3, 6])
        """
        if not callable(on_result):
            raise TypeError(f"start takes a function that gets the results, not {on_result!r}")
        subject = self
        if resume is not None:
            subject, resume = self._ready_to_resume(bytes(memoryview(resume)), {})
        return Live(subject, on_result, self._settings(schedule, HOST), _run.Hooks(stop=stop, resume=resume), positions)

    def accept_changes(self, checkpoint: bytes) -> bytes:
        """Says that what has changed since a checkpoint, in the definition or the input, is harmless.

        It gives the checkpoint as this pipeline takes it, or raises ValueError if the stages keep state of other sizes.
        """
        subject, checkpoint = self._ready_to_resume(bytes(memoryview(checkpoint)), {})
        return subject._native.accept_changes(checkpoint)

    def explain(self, *inputs: Any, out: Any = None, **schedule: Unpack[Schedule]) -> _native.Explanation:
        """What `run` would do in one process, or without arguments what `start` would. It moves no data."""
        if not inputs:
            return self._native.explain_start(self._settings(schedule, HOST).native)
        given = Arguments(self.inputs, inputs, for_run=True)
        self._measure(given)
        for index, (port, target) in enumerate(zip(self.outputs, self._targets(out), strict=True)):
            is_array = target is not None and not isinstance(target, Writer) and not is_lazy_output(target)
            length = self._length(index, given.items) if is_array or given.gpu != HOST else None
            given.add_output(port, length, target if is_array else None)
        return self._native.explain(given.inputs, given.outputs, self._settings(schedule, given.gpu).native)

    def output_items(self, output: int, input_items: int) -> int:
        """How many items an output of fixed rate has for an input of this length."""
        return self._native.output_items(whole_number("output", output), whole_number("input_items", input_items))

    def set(self, parameter: Parameter, value: npt.ArrayLike) -> None:
        """Changes a parameter for the runs that start later."""
        constant, setting = setting_of(parameter, value)
        self._native.set(constant, setting)
        self._parameters[parameter] = np.frombuffer(setting, parameter.dtype).reshape(parameter.shape)

    def _set_all(self, values: Mapping[Parameter, npt.NDArray[Any]]) -> None:
        for parameter, value in values.items():
            self.set(parameter, value)

    def release(self) -> None:
        """Frees the memory, streams and threads that are kept for the next run."""
        self._latest_settings = None
        self._native.release()

    @defines
    def __call__(self, *signals: Signal) -> Any:
        """Uses this pipeline as a stage of another. It gives a signal, or a tuple of them."""
        results = self._instantiate(signals)
        return results[0] if len(results) == 1 else tuple(results)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(port.name for port in ports) for ports in (self.inputs, self.outputs))
        return f"<sluice.Pipeline {inputs} -> {outputs}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._exported_as is not None:
            return pkgutil.resolve_name, (self._exported_as,)
        return object.__new__, (type(self),), (self._inputs, self._outputs, dict(self._parameters))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        inputs, outputs, values = state
        Pipeline.__init__(self, inputs, outputs)
        self._set_all(values)

    def _instantiate(self, signals: Sequence[Signal]) -> list[Signal]:
        if len(signals) != len(self.inputs):
            raise TypeError(f"the pipeline has {len(self.inputs)} inputs, but it was given {len(signals)}")
        for signal, port in zip(map(require_stream, signals), self.inputs, strict=True):
            if signal.dtype != port.dtype:
                raise TypeError(f"input '{port.name}' holds {port.dtype}, but '{signal.name}' holds {signal.dtype}")
            if signal.shape != port.shape:
                raise ValueError(f"input '{port.name}' has the shape {port.shape}, but '{signal.name}' {signal.shape}")
        wires = [wire_of(signal).viewed(port) for signal, port in zip(signals, self._native.inputs(), strict=True)]
        pairs = zip(self._native.instantiate(wires), self.outputs, strict=True)
        results = [stored(wire, port.dtype, port.shape, *signals) for wire, port in pairs]
        for each in results:
            each._stages |= self._stages
        return results

    def _targets(self, out: Any) -> Sequence[Any]:
        count = len(self.outputs)
        targets = (None,) * count if out is None else out if isinstance(out, (tuple, list)) else (out,)
        if len(targets) != count:
            raise TypeError(f"out= needs an array, a file or None for each of {count} outputs, not {len(targets)}")
        return targets

    def _length(self, output: int, items: int | None) -> int | None:
        kind = self.outputs[output].kind
        if kind == "summary":
            return 1
        return None if items is None or kind == "records" else self._native.output_items(output, items)

    def _settings(self, keywords: Schedule, arrays_gpu: int) -> Settings:
        settings = self._latest_settings
        if settings is None or settings.keywords != keywords or settings.arrays_gpu != arrays_gpu:
            settings = self._latest_settings = Settings(keywords, arrays_gpu, self._stages)
        return settings

    def _has_own_code(self) -> bool:
        """Whether it may have a stage that runs only on a GPU."""
        if self._outputs is None or self._stages:
            return True
        return any(call.function is type(self).__call__ for call in calls_of(self._outputs))

    def _measure(self, given: Arguments) -> None:
        """Also checks what the files hold."""
        try:
            given.items = self._native.input_items(given.inputs)
        except ValueError as refused:
            if re.match(r"input '.*' holds ", str(refused)):
                raise TypeError(refused) from None
            raise

    def _fingerprint(self) -> Fingerprint | None:
        """What a stage's function has captured may change at any time."""
        if self._stands_for is not None:
            return self._stands_for._fingerprint()
        if self._outputs is None or self._fixed_fingerprint is not None:
            return self._fixed_fingerprint
        sources = {name: lines for stage in self._stages for name, lines in stage.sources.items()}
        found = fingerprint(self._inputs, self._outputs, sources)
        self._fixed_fingerprint = None if self._stages else found
        return found._replace(outline=self._before_runs.get(found.outline, found.outline))

    def _update_fingerprint(self, taken: Fingerprint | None = None) -> int:
        if (taken := taken or self._fingerprint()) is not None:
            self._native.replace_fingerprint(taken.number() ^ (self._lowering == Lowering.FIRST), self._lowering)
        return self._native.fingerprint()

    def _note_own_changes(self, before: Fingerprint | None) -> None:
        """What has changed during a run, such as a library's cache, is the stages' own doing."""
        if before and (now := self._fingerprint()) and now.outline != before.outline:
            (self._stands_for or self)._before_runs[now.outline] = before.outline

    def _identity(self) -> str:
        return str(self._update_fingerprint())

    def _lowered_again(self) -> Pipeline:
        if self._outputs is None:
            return self
        outputs = defined_again(
            self._outputs, lambda each: each._lowered_again() if isinstance(each, Pipeline) else each
        )
        other = Pipeline(self._inputs, outputs)
        other._stands_for, other._lowering = self, lowering.get()
        other._set_all(self._parameters)
        return other

    def _ready_to_resume(self, checkpoint: bytes, readers: dict[int, Reader]) -> tuple[Pipeline, bytes]:
        """The pipeline that keeps its state as the checkpoint has it, and the checkpoint as that one takes it."""
        version, fingerprint, saved = _native.origin_of_checkpoint(checkpoint)
        if self._update_fingerprint() ^ 1 == fingerprint or version == 1:
            saved = Lowering.FIRST
        subject = self
        if saved in (Lowering.FIRST, Lowering.UNFUSED):
            token = lowering.set(Lowering(saved))
            try:
                subject = self._lowered_again()
            finally:
                lowering.reset(token)
            subject._update_fingerprint()
        if version == 1 and any(
            self.inputs[index].dtype != each.dtype and self.inputs[index].dtype.kind != "V"
            for index, each in readers.items()
        ):
            raw, converted = with_conversions(self.inputs, readers)
            checkpoint = subject._native.without_conversions(
                Pipeline(raw, subject._instantiate(converted))._native, checkpoint
            )
        return subject, checkpoint


def adopt(capsule: object, version: str, *module_and_name: str) -> Pipeline:
    """For sluice/python/bind.hpp."""
    if version != _native.version:
        raise ImportError(
            f"this module was built with sluice {version}, but {_native.version} is installed; rebuild it"
        )
    native = _native.import_pipeline(capsule)
    pipeline = Pipeline.__new__(Pipeline)
    pipeline._exported_as = ":".join(module_and_name)
    pipeline._set_up(native, *([dtype_of(port) for port in ports] for ports in (native.inputs(), native.outputs())))
    return pipeline
