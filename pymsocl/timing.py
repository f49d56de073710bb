"""Seconds per stage, and progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Literal, get_args

Stage = Literal["sampling", "seeking", "assignment", "merging", "transfer"]
STAGES: tuple[str, ...] = get_args(Stage)


class Stopwatch:
    """Time spent in an inner stage does not count for the outer one."""

    def __init__(self) -> None:
        self._started = perf_counter()
        self._seconds: dict[str, float] = dict.fromkeys(STAGES, 0.0)
        self._counted = 0.0
        self.report: Callable[[str, int, int], object] = lambda stage, done, total: None
        """Told how far a stage has come."""

    @contextmanager
    def stage(self, name: Stage) -> Iterator[None]:
        started, counted = perf_counter(), self._counted
        yield
        own = perf_counter() - started - (self._counted - counted)
        self._seconds[name] += own
        self._counted += own

    def read(self) -> dict[str, float]:
        return {**self._seconds, "total": perf_counter() - self._started}
