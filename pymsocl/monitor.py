"""Times the stages of a call, reports its progress, and lets it be cancelled."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from time import perf_counter
from typing import Any, Self, TypeAlias, TypeVar

T = TypeVar("T")
Progress: TypeAlias = bool | Callable[[str, int, int], object] | None

STAGES = {"sampling": 0, "seeking": 8, "assignment": 1, "merging": 1, "transfer": 0}
"""The stages of the method, with their shares of a progress bar."""


class Monitor:
    """Watches one call. As a context, it shows the progress bar and reports the call's end.

    Args:
        progress: The user's option: True for a bar, or a function of (stage, done, total).
        stages: Each stage's share of the bar. With none, the bar counts what is reported.
    """

    def __init__(self, progress: Progress = False, stages: Mapping[str, float] = STAGES) -> None:
        self._progress, self._shares, self._cancelled = progress, stages, threading.Event()
        self._started, self._counted = perf_counter(), 0.0
        self._seconds, self._reached = dict.fromkeys(stages, 0.0), dict.fromkeys(stages, 0.0)
        self._bar: Any = None

    def __enter__(self) -> Self:
        if self._progress is True:
            from tqdm.auto import tqdm

            form = "{l_bar}{bar}| {elapsed}, {remaining} left" if self._shares else None
            self._bar = tqdm(total=sum(self._shares.values()) or None, bar_format=form, smoothing=0)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if callable(self._progress) and not error:
            self._progress("done", 1, 1)
        elif self._bar is not None:
            if self._shares and not error:
                self._bar.n, self._bar.desc = self._bar.total, "done"
            self._bar.close()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A cluster's worker gets a silent monitor of its own."""
        return Monitor, ()

    def child(self) -> "Monitor":
        """Make a silent monitor for a task on another thread, which `cancel` ends too."""
        child = Monitor()
        child._cancelled = self._cancelled
        return child

    def cancel(self) -> None:
        """End the tasks at their next report, since Ctrl-C reaches only the main thread."""
        self._cancelled.set()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Count the time of a block for a stage, less that of any stage inside it."""
        started, counted = perf_counter(), self._counted
        yield
        own = perf_counter() - started - (self._counted - counted)
        self._seconds[name] += own
        self._counted += own

    def report(self, stage: str, done: int, total: int) -> None:
        """Say how far a stage has come. `total` is 0 where it is not known."""
        if self._cancelled.is_set():
            raise CancelledError
        if callable(self._progress):
            self._progress(stage, done, total)
        elif self._bar is not None and self._shares:
            self._bar.n += self._advance(stage, done / max(total, 1))
            self._bar.set_description(stage)
        elif self._bar is not None:
            self._bar.total, self._bar.unit = total or None, f" {stage}"
            self._bar.update(done - self._bar.n)

    def skip(self, stage: str, share: float = 1) -> None:
        """Pass over the share of a stage that an earlier run did, which says nothing of speed."""
        if self._bar is not None:
            gained = self._advance(stage, share)
            self._bar.n, self._bar.initial = self._bar.n + gained, self._bar.initial + gained

    def timings(self) -> dict[str, float]:
        """Return the seconds of each stage so far, and the total."""
        return {**self._seconds, "total": perf_counter() - self._started}

    def _advance(self, stage: str, share: float) -> float:
        # Whole 1024ths add up exactly, so the bar never passes its end.
        gained = max(share * 1024 // 1 / 1024 - self._reached[stage], 0)
        self._reached[stage] += gained
        return gained * self._shares[stage]


def counting(progress: Progress, stage: str, total: int, items: Iterator[T]) -> Iterator[T]:
    """Report each item as it is taken. `total` is 0 where it is not known."""
    with Monitor(progress, {}) as monitor:
        for done, item in enumerate(items, 1):
            monitor.report(stage, done, total)
            yield item
