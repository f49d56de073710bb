"""The `progress` option."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias, TypeVar

from pymsocl.timing import Stopwatch

T = TypeVar("T")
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
        raise _not_progress(progress)


def counting(progress: Progress, stage: str, total: int) -> Callable[[Iterator[T]], Iterator[T]]:
    """Reports each item of an iterator. `total` is 0 where it is not known."""

    def with_bar(items: Iterator[T]) -> Iterator[T]:
        from tqdm.auto import tqdm

        yield from tqdm(items, total=total or None, unit=f" {stage}")

    def with_calls(items: Iterator[T], report: Callable[[str, int, int], object]) -> Iterator[T]:
        for done, item in enumerate(items, 1):
            report(stage, done, total)
            yield item
        report("done", 1, 1)

    if progress is None or progress is False:
        return lambda items: items
    if progress is True:
        return with_bar
    if callable(progress):
        return partial(with_calls, report=progress)
    raise _not_progress(progress)


def _not_progress(given: object) -> TypeError:
    return TypeError(f"progress={given!r} must be True or a function of (stage, done, total)")
