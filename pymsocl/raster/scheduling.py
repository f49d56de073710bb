"""Running a function on every tile, with Dask: on this process's threads, or on a cluster."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeVar

import dask.threaded

import pymsocl
from pymsocl.images import MAX_PIXELS
from pymsocl.raster.reporting import Reporter
from pymsocl.threads import resolve_threads

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Tick = Callable[[], object]

MAX_LOCAL_TILES = 8
"""At once. Further cores share these, which needs no further memory."""

_run_has_ended: ContextVar[Callable[[], bool]] = ContextVar("run_has_ended", default=lambda: False)


class Scheduler(NamedTuple):
    client: Any
    """None for local threads."""
    threads: int
    """In all, or on a cluster for each task."""
    reporter: Reporter

    def map(
        self,
        stage: str,
        function: Callable[[Item, int], Outcome],
        items: Sequence[Item],
        finished: int = 0,
    ) -> list[Outcome]:
        """`function` takes an item and a number of threads. A cluster may call it twice for one.

        So many more items were `finished` in an earlier run.
        """
        total, ticks = finished + len(items), count(finished)
        self.reporter.skip(stage, finished / total)

        def tick() -> None:
            self.reporter.report(stage, next(ticks), total)

        tick()
        run = self._on_threads if self.client is None else self._on_cluster
        return run(function, items, tick) if items else []

    def _on_threads(
        self, function: Callable[[Item, int], Outcome], items: Sequence[Item], tick: Tick
    ) -> list[Outcome]:
        workers = min(self.threads, len(items), MAX_LOCAL_TILES)
        started, ended = count(), threading.Event()

        def run(item: Item) -> Outcome:
            """The last few tasks share all the threads."""
            _run_has_ended.set(ended.is_set)
            beside = min(len(items) - next(started) // workers * workers, workers)
            return function(item, self.threads // beside)

        tasks = {("tile", n): (partial(run, item),) for n, item in enumerate(items)}
        after_each = (None, None, None, lambda *_: tick(), None)
        # Leaving it waits for the tasks under way, so that none writes after an error or Ctrl-C.
        with ThreadPoolExecutor(workers) as pool:
            try:
                return list(dask.threaded.get(tasks, [*tasks], pool=pool, callbacks=[after_each]))
            finally:
                ended.set()

    def _on_cluster(
        self, function: Callable[[Item, int], Outcome], items: Sequence[Item], tick: Tick
    ) -> list[Outcome]:
        from distributed import KilledWorker, as_completed

        calls = [partial(function, item, self.threads) for item in items]
        futures = self.client.map(_call, calls, version=pymsocl.__version__, pure=False)
        outcomes = {}
        try:
            for future in as_completed(futures, loop=self.client.loop):
                outcomes[future.key] = future.result()
                future.release()  # or the tile is done again if its worker dies
                tick()
        except KilledWorker as error:
            raise OSError(
                "a tile ended every worker that took it, perhaps for want of memory; use a smaller"
                " tile_size or fewer threads in a worker"
            ) from error
        except CancelledError as error:
            raise OSError("the cluster has stopped; the same command goes on from here") from error
        finally:
            if self.client.status == "running":
                self.client.cancel([each for each in futures if each.key not in outcomes])
        return [outcomes[future.key] for future in futures]


@contextmanager
def scheduling(request: Any, threads: int | None, reporter: Reporter) -> Iterator[Scheduler]:
    """`request` is None, an address or a client."""
    if request is None:
        yield Scheduler(None, resolve_threads(threads, MAX_PIXELS), reporter)
        return
    from distributed import Client

    if not isinstance(request, str | Client):
        raise TypeError(f"scheduler={request!r} must be an address or a distributed.Client")
    threads = resolve_threads(threads, 1)  # by default one, as a worker has a task for each core
    with ExitStack() as stack:
        if isinstance(request, str):
            request = stack.enter_context(Client(request, set_as_default=False))
        yield Scheduler(request, threads, reporter)


def stop_if_ended(*_: object) -> None:
    """For a long task to call now and then, as Ctrl-C reaches only the main thread."""
    if _run_has_ended.get()():
        raise CancelledError


def _call(call: Callable[[], Outcome], version: str) -> Outcome:
    if version != pymsocl.__version__:
        raise ImportError(
            f"a worker has pymsocl {pymsocl.__version__}, whose labels may differ from {version}'s"
        )
    return call()
