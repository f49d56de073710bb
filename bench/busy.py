"""Default threads against one thread, beside twice as many busy processes as there are cores.

--preload 1 first loads OpenMP with its own defaults, as importing PyTorch does.
"""

import ctypes
import os
import subprocess
import sys
from functools import partial

if sys.argv[-2:] == ["--preload", "1"]:
    ctypes.CDLL("libgomp.so.1")

from common import Targets, parse, photos, resized, time_in_turns

import pymsocl


def main() -> None:
    arguments, targets = parse(__doc__, repeats=15, preload=0), Targets()
    _, photo = next(photos(arguments.photos))
    command = sys.executable, "-c", "while True: pass"
    busy = [subprocess.Popen(command) for _ in range(2 * len(os.sched_getaffinity(0)))]
    try:
        for name, image in {"481 x 321": resized(photo, 481 * 321), "a photo": photo}.items():
            jobs = {count: partial(pymsocl.segment, image, threads=count) for count in (None, 1, 2)}
            seconds = time_in_turns(jobs, arguments.repeats)
            targets.at_most(f"{name}: default threads / one", seconds[None] / seconds[1], 1.5)
            print(f"With threads=2 it is {seconds[2] / seconds[1]:.2f}")
    finally:
        for process in busy:
            process.kill()
    targets.exit()


if __name__ == "__main__":
    main()
