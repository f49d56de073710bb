"""The public `compare_devices`."""

import hashlib
import math
from collections.abc import Iterable
from statistics import median
from time import perf_counter
from typing import Any

from numpy.typing import ArrayLike

from pymsocl import device as known
from pymsocl.backend import DeviceError
from pymsocl.checks import whole_number
from pymsocl.comparison_report import Comparison, Row
from pymsocl.device import CPU, Device
from pymsocl.job import Job, SeekingOptions
from pymsocl.segmentation import segment
from pymsocl.settings import Settings
from pymsocl.threads import resolve_threads
from pymsocl.timing import STAGES, Stopwatch


def compare_devices(
    image: ArrayLike | None = None,
    *,
    devices: Iterable[str | Device] | None = None,
    repeats: int = 5,
    threads: int | None = None,
    **options: Any,
) -> Comparison:
    """Time `segment` on each device against the Cython backend, and compare their labels.

    Args:
        image: As for `segment`; by default a made-up one of 16 megapixels.
        devices: Which to compare with Cython; by default all. One that is listed and fails gets a
            row with its error.
        repeats: Timed runs of each, after one to warm up. The devices take turns.
        threads: For the second baseline, and for the host's part of each device's work.
        options: Those of `segment`.
    """
    if "device" in options:
        raise TypeError(f"use devices=[{options['device']!r}] here, not device=")
    if image is None:
        from pymsocl.demo import landscape

        image = landscape()
    given = {name: options[name] for name in options.keys() & SeekingOptions.__annotations__.keys()}
    volume = Job.of(image, given).volume
    repeats = whole_number("repeats", repeats, 1)
    cores = resolve_threads(threads, math.prod(volume.shape))
    if isinstance(devices, str | Device):
        devices = [devices]
    chosen = known.devices() if devices is None else map(known.named_device, devices)
    pairs = dict.fromkeys([(CPU, 1), (CPU, cores), *((device, cores) for device in chosen)])
    entrants = [_Entrant(device, count, volume.bands) for device, count in pairs]
    for _ in range(1 + repeats):
        for entrant in entrants:
            entrant.run(image, options)
    one_thread, all_threads = entrants[0], entrants[cores > 1]
    rows = [entrant.row(one_thread, all_threads) for entrant in entrants]
    return Comparison(rows, volume.samples.shape[1:], one_thread.settings, repeats)


class _Entrant:
    settings: Settings

    def __init__(self, device: Device, threads: int, bands: int) -> None:
        self._device, self._threads, self._bands = device, threads, bands
        self._compile_seconds = 0.0
        self._runs: list[dict[str, float]] = []
        self._digests: set[bytes] = set()
        self._error: str | None = None

    def run(self, image: ArrayLike, options: dict[str, Any]) -> None:
        if self._error:
            return
        try:
            if not self._runs:
                started = perf_counter()
                known.open_backend(self._device, self._bands, self._threads, Stopwatch())
                self._compile_seconds = perf_counter() - started
            result = segment(image, device=self._device, threads=self._threads, **options)
        except DeviceError as error:
            self._error = str(error)
        else:
            self.settings = result.settings
            self._runs.append(result.timings)
            self._digests.add(hashlib.sha256(result.labels.data).digest())

    def seconds(self, stage: str = "total") -> list[float]:
        return [timings[stage] for timings in self._runs[1:]]

    def row(self, one_thread: "_Entrant", all_threads: "_Entrant") -> Row:
        device = self._device
        row: Row = {"device": str(device), "name": device.name, "kind": device.kind}
        row |= {"threads": self._threads, "error": self._error}
        if self._error:
            return row | dict.fromkeys(one_thread._figures(one_thread, all_threads))
        return row | self._figures(one_thread, all_threads)

    def _figures(self, one_thread: "_Entrant", all_threads: "_Entrant") -> Row:
        total = median(self.seconds())
        return {
            "compile": self._compile_seconds,
            "warm_up": self._runs[0]["total"],
            "total": total,
            "fastest": min(self.seconds()),
            "slowest": max(self.seconds()),
            **{stage: median(self.seconds(stage)) for stage in STAGES},
            "speed_up_one_thread": median(one_thread.seconds()) / total,
            "speed_up_all_threads": median(all_threads.seconds()) / total,
            "identical": len(self._digests | one_thread._digests) == 1,
        }
