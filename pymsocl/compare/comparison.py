"""The public `compare_devices`: times `segment` on each device, and compares the labels."""

import hashlib
from collections.abc import Iterable
from statistics import median
from time import perf_counter
from typing import Any

from numpy.typing import ArrayLike

from pymsocl.api import segment
from pymsocl.backends import device as known
from pymsocl.backends.device import CPU, Device
from pymsocl.backends.protocol import DeviceError
from pymsocl.checks import whole_number
from pymsocl.compare.report import Comparison, Row
from pymsocl.monitor import STAGES, Monitor
from pymsocl.options.keywords import SegmentOptions
from pymsocl.options.settings import Settings
from pymsocl.running.job import Job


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
        from pymsocl.compare.demo import landscape

        image = landscape()
    job = Job.of(image, SegmentOptions.of({**options, "threads": threads}))
    volume, cores, repeats = job.volume, job.threads, whole_number("repeats", repeats, 1)
    if isinstance(devices, str | Device):
        devices = [devices]
    chosen = known.devices() if devices is None else map(known.named_device, devices)
    pairs = dict.fromkeys([(CPU, 1), (CPU, cores), *((device, cores) for device in chosen)])
    timed = [_Timed(device, count, volume.bands) for device, count in pairs]
    for _ in range(1 + repeats):
        for each in timed:
            each.run(image, options)
    one_thread, all_threads = timed[0], timed[cores > 1]
    rows = [each.row(one_thread, all_threads) for each in timed]
    return Comparison(rows, volume.samples.shape[1:], one_thread.settings, repeats)


class _Timed:
    """One device with one thread count, and its runs so far."""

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
                known.open_backend(self._device, self._bands, self._threads, Monitor())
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

    def row(self, one_thread: "_Timed", all_threads: "_Timed") -> Row:
        device = self._device
        row: Row = {"device": str(device), "name": device.name, "kind": device.kind}
        row |= {"threads": self._threads, "error": self._error}
        if self._error:
            return row | dict.fromkeys(one_thread._figures(one_thread, all_threads))
        return row | self._figures(one_thread, all_threads)

    def _figures(self, one_thread: "_Timed", all_threads: "_Timed") -> Row:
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
