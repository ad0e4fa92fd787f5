"""One run over whole inputs, from its checked arguments to its results."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from . import _native
from ._arguments import Arguments
from ._files import Writer, warn
from ._lazy import CalledOutput, LazyOutput
from ._libraries import HOST, LEGACY_STREAM
from ._ports import Port
from ._schedule import Settings, inspect_checkpoint
from ._stage import PythonStage
from ._threads import Callback, interruptibly

# A run that is expected to end this soon stays on the calling thread, where Ctrl-C waits for it.
QUICK_SECONDS = 0.02

Result = TypeVar("Result")
Progress = bool | Callable[[int], object] | None


class Hooks(NamedTuple):
    """The keywords that are for one run alone."""

    progress: Progress = None
    stop: _native.Stop | None = None
    resume: bytes | None = None
    on_checkpoint: Callable[[bytes], object] | None = None

    def check(self) -> None:
        if not isinstance(self.progress, bool | None) and not callable(self.progress):
            raise TypeError(f"progress is True or a function of the items that are done, not {self.progress!r}")
        if not isinstance(self.stop, _native.Stop | None):
            raise TypeError(f"stop is a sluice.Stop, not {self.stop!r}")
        if self.on_checkpoint is not None and not callable(self.on_checkpoint):
            raise TypeError(f"on_checkpoint is a function of a checkpoint's bytes, not {self.on_checkpoint!r}")


@contextlib.contextmanager
def showing_progress(given: Arguments, asked: Progress) -> Iterator[Callback | None]:
    with contextlib.ExitStack() as cleanup:
        listeners = [asked] if callable(asked) else []
        if asked is True:
            from tqdm.auto import tqdm

            bar = cleanup.enter_context(tqdm(total=given.items, unit=" items", unit_scale=True))
            listeners.append(lambda done: bar.update(done - bar.n))

        def tell(done: int) -> None:
            for pages in given.mapped:
                pages.release(done / given.items if given.items else 0)
            for listener in listeners:
                listener(done)

        yield Callback(tell) if listeners or given.mapped else None


@contextlib.contextmanager
def lending(stages: frozenset[PythonStage], given: Arguments) -> Iterator[None]:
    """A chunk may lie in the caller's arrays, so the views that stages get meanwhile hold those."""
    arrays = [each for each in (*given.inputs, *given.outputs) if not isinstance(each, _native.Source | _native.Sink)]
    for stage in stages:
        stage.lent[id(arrays)] = arrays
    try:
        yield
    finally:
        for stage in stages:
            del stage.lent[id(arrays)]


def run(
    pipeline: _native.Pipeline,
    given: Arguments,
    settings: Settings,
    stages: frozenset[PythonStage],
    hooks: Hooks | None,
) -> _native.Report:
    items = given.items if given.only_arrays and not stages else None
    waits = given.gpu != HOST or given.stream != LEGACY_STREAM
    if hooks is None and items is not None and items <= settings.quick_items:
        options = _native.RunOptions([], 0, 0, given.stream, None) if waits else None
        report = pipeline.run(given.inputs, given.outputs, settings.native, options)
        if report.seconds > 5 * QUICK_SECONDS:
            settings.quick_items = -1
        return report

    def whole(options: _native.RunOptions) -> _native.Report:
        return pipeline.run(given.inputs, given.outputs, settings.native, options)

    report = with_hooks(whole, given, settings, stages, hooks or Hooks(), given.stream if waits else None)
    if items is not None and report.seconds < QUICK_SECONDS and report.items == items:
        settings.quick_items = max(settings.quick_items, items)
    return report


def with_hooks(
    call: Callable[[_native.RunOptions], Result],
    given: Arguments,
    settings: Settings,
    stages: frozenset[PythonStage],
    hooks: Hooks,
    after: int | None = None,
) -> Result:
    """`call` must not hold the outputs itself, since a traceback would then keep their unfinished files."""
    hooks.check()
    interrupt = _native.Stop()
    on_checkpoint = hooks.on_checkpoint and Callback(hooks.on_checkpoint)
    settings.wait_for_stages_libraries()

    def work(progress: Callback | None) -> Result:
        stops = [interrupt] if hooks.stop is None else [interrupt, hooks.stop]
        numbers = (progress.number if progress else 0, on_checkpoint.number if on_checkpoint else 0)
        options = _native.RunOptions(stops, *numbers, after, hooks.resume)
        on_gpu = given.library.on_gpu(given.gpu) if given.gpu != HOST else contextlib.nullcontext()
        try:
            with lending(stages, given), on_gpu:
                return call(options)
        finally:
            if given.feeder is not None:
                given.feeder.close()

    refused = False
    try:
        with showing_progress(given, hooks.progress) as progress, contextlib.ExitStack() as streams:
            for each in given.streamed:
                streams.enter_context(each.running())
            feed = None if given.feeder is None else given.feeder.feed
            return interruptibly(functools.partial(work, progress), interrupt.request, feed)
    except ValueError:
        refused = True
        raise
    finally:
        for index, reader in () if refused else given.readers:
            reader._is_spent = not given.inputs[index].random_access


def complete_results(
    ports: Sequence[Port], given: Arguments, out: Sequence[Any], report: _native.Report, resume: bytes | None
) -> None:
    """An array of the caller's is cut to what was written. One of sluice's own starts after a checkpoint."""
    skipped = None if resume is None else inspect_checkpoint(resume).outputs
    found = given.results
    for index, port in enumerate(ports):
        result = found[index]
        if type(result) is Writer:
            result._complete(given.outputs[index], report.warnings)
            continue
        if isinstance(result, CalledOutput):
            if isinstance(result, LazyOutput):
                found[index] = result.array
                if result.unwritten:
                    rest = f"its array's other {result.unwritten} stay as they were"
                    warn([f"output '{port.name}' has {result.written} items; {rest}"])
            continue
        if type(result) is _native.Growing:
            result = result.take().view(port.dtype).reshape(-1, *port.shape)
        elif port.kind == "records" or (given.items is None and port.kind == "fixed"):
            result = result[: report.outputs[index] + (skipped[index] if skipped else 0)]
        if skipped and out[index] is None and port.kind != "summary":
            result = result[skipped[index] :]
        found[index] = result
