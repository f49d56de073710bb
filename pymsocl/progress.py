"""The `progress` option."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from pymsocl.timing import Stopwatch

Progress: TypeAlias = bool | Callable[[str, int, int], object] | None


@contextmanager
def reporting(progress: Progress, stopwatch: Stopwatch) -> Iterator[None]:
    if progress is None or progress is False:
        yield
    elif progress is True:
        from tqdm.auto import tqdm

        with tqdm(total=100, bar_format="{l_bar}{bar}| {elapsed}") as bar:

            def show(stage: str, done: int, total: int) -> None:
                bar.n = 100 * done // total
                bar.set_description(stage)

            with reporting(show, stopwatch):
                yield
    elif callable(progress):
        stopwatch.report = progress
        yield
        progress("done", 1, 1)
    else:
        raise TypeError(f"progress={progress!r} must be True or a function of (stage, done, total)")
