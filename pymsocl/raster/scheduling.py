"""Runs a function on every tile: on this process's threads, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeVar

import pymsocl
from pymsocl.arrays.images import MAX_PIXELS
from pymsocl.monitor import Monitor
from pymsocl.threads import resolve_threads

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Tick = Callable[[], object]

MAX_LOCAL_TILES = 8
"""The most tiles at once. Further cores share these, which needs no further memory."""


class Scheduler(NamedTuple):
    """Hands out the tasks of a stage, and reports each that ends."""

    client: Any
    """Dask's, or None for local threads."""
    threads: int
    """In all, or on a cluster for each task."""
    monitor: Monitor

    def map(
        self,
        stage: str,
        function: Callable[[Item, int], Outcome],
        items: Sequence[Item],
        finished: int = 0,
    ) -> list[Outcome]:
        """Call `function` with each item and a number of threads; on a cluster, perhaps twice.

        So many more items were `finished` in an earlier run.
        """
        total, ticks = finished + len(items), count(finished)
        self.monitor.skip(stage, finished / total)

        def tick() -> None:
            self.monitor.report(stage, next(ticks), total)

        tick()
        with self.monitor.stage(stage):
            run = self._on_threads if self.client is None else self._on_cluster
            return run(function, items, tick) if items else []

    def _on_threads(
        self, function: Callable[[Item, int], Outcome], items: Sequence[Item], tick: Tick
    ) -> list[Outcome]:
        workers = min(self.threads, len(items), MAX_LOCAL_TILES)
        futures, running = list[Future[Outcome]](), set[Future[Outcome]]()
        # Leaving it waits for the tasks under way, so that none writes after an error or Ctrl-C.
        with ThreadPoolExecutor(workers) as pool:
            try:
                while running or len(futures) < len(items):
                    while len(running) < workers and (index := len(futures)) < len(items):
                        # The last few tasks share all the threads.
                        beside = min(len(items) - index // workers * workers, workers)
                        futures.append(pool.submit(function, items[index], self.threads // beside))
                        running.add(futures[-1])
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in done:
                        future.result()
                        tick()
            except BaseException:
                self.monitor.cancel()
                raise
        return [future.result() for future in futures]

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
def scheduling(request: Any, threads: int | None, monitor: Monitor) -> Iterator[Scheduler]:
    """Make the scheduler for a run. `request` is None, an address or a client."""
    if request is None:
        yield Scheduler(None, resolve_threads(threads, MAX_PIXELS), monitor)
        return
    from distributed import Client

    if not isinstance(request, str | Client):
        raise TypeError(f"scheduler={request!r} must be an address or a distributed.Client")
    threads = resolve_threads(threads, 1)  # by default one, as a worker has a task for each core
    with ExitStack() as stack:
        if isinstance(request, str):
            request = stack.enter_context(Client(request, set_as_default=False))
        yield Scheduler(request, threads, monitor)


def _call(call: Callable[[], Outcome], version: str) -> Outcome:
    if version != pymsocl.__version__:
        raise ImportError(
            f"a worker has pymsocl {pymsocl.__version__}, whose labels may differ from {version}'s"
        )
    return call()
