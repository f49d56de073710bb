"""Every public function and command, on each backend, size and kind of input, beside a peer or a
floor. Memory is the peak of this process above what it held before, so it needs Linux."""

import argparse
import ctypes
import math
import os
import re
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir
from itertools import chain, compress
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

import jobs
from common import Targets, memory_status, time_in_turns
from untuned import INPUTS

import pymsocl

SIZES = {"thumbnail": (96, 128), "bsds": (321, 481), "16": (3264, 4896), "160": (10328, 15492)}
FILE_INPUTS = ("textured", "noise", "16-bit")
SECONDS_FOR_REPEATS, MOST_REPEATS = 1.5, 5
MOST_SECONDS = 100
MOST_BYTES = 0.6 * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
"""What would take more at 160 megapixels, going by 16, is left out there."""
NOTICED_SECONDS = 0.01
"""A smaller gap is not listed, whatever its ratio."""


class Cost(NamedTuple):
    seconds: float = math.nan
    peak: float = math.nan

    @property
    def scales(self) -> bool:
        return not (10 * self.seconds > MOST_SECONDS or 10 * self.peak > MOST_BYTES)


class Place(NamedTuple):
    size: str
    input: str
    device: str
    job: str


class Row(NamedTuple):
    ours: Cost = Cost()
    against: str = ""
    theirs: Cost = Cost()

    @property
    def ratio(self) -> float:
        return self.ours.seconds / self.theirs.seconds


Table = dict[Place, Row]


def cost_of(call: jobs.Call, least_repeats: int = 0) -> Cost:
    """The median seconds after a first call, unless that is long."""
    ctypes.CDLL(None).malloc_trim(0)  # or memory that an earlier job has freed would not count
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, started = memory_status("VmRSS"), perf_counter()
    call()
    seconds, peak = perf_counter() - started, memory_status("VmHWM") - before
    if repeats := min(max(int(SECONDS_FOR_REPEATS / seconds), least_repeats), MOST_REPEATS):
        seconds = time_in_turns({0: call}, repeats, settle=0)[0]
    return Cost(seconds, peak)


def smaller(table: Table, place: Place) -> Row:
    return table.get(place._replace(size="16"), Row()) if place.size == "160" else Row()


def jobs_at(
    table: Table, size: str, name: str, devices: list[str]
) -> Iterator[tuple[Place, jobs.Job]]:
    """What runs on the host for both backends is listed under the CPU."""
    given, usual = INPUTS[name](SIZES[size]), name == "textured"
    for device in devices:
        place, on_host = Place(size, name, device, "hierarchy"), device == "cpu"
        groups = {
            jobs.segmenting(given, device): True,
            jobs.other_functions(given, device): usual,
            jobs.results(given): on_host,
            jobs.cuts(given): on_host and smaller(table, place).ours.scales,
            jobs.files(given): on_host and name in FILE_INPUTS,
            jobs.clips(given): on_host and usual,
            jobs.commands(given, device): usual,
            jobs.starting(device): usual and size == "thumbnail",
        }
        for job in chain(*compress(groups, groups.values())):
            yield place._replace(job=job.name), job


def measure(table: Table, size: str, name: str, devices: list[str], wanted: str) -> None:
    peers: dict[str, Cost] = {}
    for place, job in jobs_at(table, size, name, devices):
        before = smaller(table, place)
        if not re.search(wanted, job.name):
            continue
        if not before.ours.scales:
            print(*place, "is left out, as it would take too much time or memory")
            continue
        ours = cost_of(job.ours, size in ("thumbnail", "bsds"))  # OpenCL compiles in their first
        if job.against not in peers or job.against in ("floor", "OpenCV"):  # one for each job
            peers[job.against] = cost_of(job.theirs) if before.theirs.scales else Cost()
        table[place] = Row(ours, job.against, peers[job.against])
        print_line(place, table[place])


def print_line(place: Place, row: Row) -> None:
    size, name, device, job = place
    print(
        f"{size:10}{name:9}{device:7}{job:18}{1000 * row.ours.seconds:10.2f} ms"
        f"{row.ours.peak / math.prod(SIZES[size]):7.1f} B/px{row.ratio:8.2f} x {row.against}",
        flush=True,
    )


def summarise(table: Table) -> None:
    print("\nThe medians over the inputs: milliseconds (and times the peer or floor)")
    cells: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for place, row in table.items():
        cells[place.device, place.job][place.size].append(row)
    for (device, job), sizes in sorted(cells.items(), key=lambda item: item[0][0]):
        print(f"{device:7}{job:18}", end="")
        for rows in sizes.values():
            milliseconds = 1000 * median(row.ours.seconds for row in rows)
            print(f"{milliseconds:12.2f} ({median(row.ratio for row in rows):6.2f})", end="")
        print()
    print("\nThe worst gaps")
    gaps = (
        p for p, row in table.items() if row.ours.seconds - row.theirs.seconds > NOTICED_SECONDS
    )
    for place in sorted(gaps, key=lambda place: -table[place].ratio)[:30]:
        print_line(place, table[place])


def check_growth(table: Table, targets: Targets) -> None:
    """From 16 megapixels to 160. One timing may be far off, so a job has its inputs' median."""
    times, excesses = defaultdict(list), defaultdict(list)
    for place, row in table.items():
        if (before := smaller(table, place)).against:
            times[place.job].append(row.ours.seconds / before.ours.seconds / 10)
            excesses[place.job].append((row.ours.peak - 11 * before.ours.peak) / 160e6)
    for job, ratios in times.items():
        targets.at_most(
            f"{job}: growth of time a pixel (worst {max(ratios):.2f})", median(ratios), 1.5
        )
        targets.at_most("  bytes a pixel beyond a growth of 10%, worst", max(excesses[job]), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    devices = ["cpu", "opencl"][: len(pymsocl.devices())]
    for name, choices in {"sizes": [*SIZES], "inputs": [*INPUTS], "devices": devices}.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--jobs", default="", help="a regular expression for their names")
    arguments, table, targets = parser.parse_args(), {}, Targets()
    warnings.filterwarnings("ignore", "Dataset has no geotransform")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size in arguments.sizes:
            for name in arguments.inputs:
                measure(table, size, name, arguments.devices, arguments.jobs)
    summarise(table)
    check_growth(table, targets)
    targets.exit()


if __name__ == "__main__":
    main()
