"""Seconds per stage, and progress with the time left."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import perf_counter

from pymsocl.progress import Progress, reporting
from pymsocl.timing import Stopwatch

USUAL_SHARES = {
    "survey": 4,
    "clusters": 75,
    "merging": 12,
    "pieces": 6,
    "regions": 1,
    "labels": 2,
    "statistics": 6,
    "mean_image": 8,
    "table": 9,
    "outlines": 10,
    "polygons": 10,
}
"""The stages in their order, with their times in hundredths of that for the labels alone."""

Report = Callable[[str, int, int], object]


class Reporter:
    def __init__(self, report: Report, skip: Callable[[str, float], object]) -> None:
        self._report, self._skip = report, skip
        self._started = self._last = perf_counter()
        self._seconds: dict[str, float] = {}

    def report(self, stage: str, done: int, total: int) -> None:
        """The time since the last report counts for this stage."""
        before, self._last = self._last, perf_counter()
        self._seconds[stage] = self._seconds.get(stage, 0) + self._last - before
        self._report(stage, done, total)

    def skip(self, stage: str, share: float = 1) -> None:
        """What an earlier run has done says nothing about this one's speed."""
        self._skip(stage, share)

    def read(self) -> dict[str, float]:
        return {**self._seconds, "total": perf_counter() - self._started}


@contextmanager
def reporting_stages(progress: Progress, stages: Iterable[str]) -> Iterator[Reporter]:
    if progress is True:
        with _bar(stages) as reporter:
            yield reporter
    else:
        with reporting(progress, listener := Stopwatch()):
            yield Reporter(listener.report, lambda stage, share: None)


@contextmanager
def _bar(stages: Iterable[str]) -> Iterator[Reporter]:
    from tqdm.auto import tqdm

    reached = dict.fromkeys(stages, 0.0)
    total = sum(USUAL_SHARES[stage] for stage in reached)
    form = "{l_bar}{bar}| {elapsed}, {remaining} left"
    with tqdm(total=total, bar_format=form, smoothing=0) as bar:

        def show(stage: str, done: float, total: float) -> None:
            reached[stage] = max(reached[stage], done / total)
            bar.n = sum(USUAL_SHARES[name] * share for name, share in reached.items())
            bar.set_description(stage)

        def skip(stage: str, share: float) -> None:
            bar.initial += USUAL_SHARES[stage] * max(share - reached[stage], 0)
            reached[stage] = max(reached[stage], share)

        yield Reporter(show, skip)
