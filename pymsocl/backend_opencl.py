"""The OpenCL backend. No other module imports pyopencl."""

import functools
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import resources
from typing import Any, Literal, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from pymsocl.backend import DeviceError, Loop
from pymsocl.grid import TILE
from pymsocl.timing import Stopwatch

SOURCES = (
    *("lanes.cl", "grid.h", "colour.h", "sampling.h", "seeking.h"),
    *("strips.h", "covering.h", "closest.h", "contacts.h", "kernels.cl"),
)
STRIP_LOOPS = ("cover", "assign_closest")


class Shape(NamedTuple):
    """The build constants of cl/lanes.cl."""

    lanes: int
    team_x: int
    team_y: int

    @property
    def team(self) -> int:
        return self.team_x * self.team_y


CPU_SHAPE = Shape(lanes=16, team_x=1, team_y=1)
GPU_TEAM = 128


def gpu_shape(largest_group: int) -> Shape:
    team = min(GPU_TEAM, 1 << largest_group.bit_length() - 1)
    return Shape(lanes=1, team_x=min(team, 32), team_y=max(team // 32, 1))


@functools.cache
def find_devices() -> tuple[cl.Device, ...]:
    """Every device of every driver that answers."""
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return ()
    found: list[cl.Device] = []
    for platform in platforms:
        try:
            found += platform.get_devices()
        except cl.Error:
            continue
    return tuple(found)


def kind_of(device: cl.Device) -> Literal["gpu", "cpu", "other"]:
    if device.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if device.type & cl.device_type.CPU else "other"


def speed_rank(device: cl.Device) -> tuple[bool, bool, int]:
    """GPUs first, and of those the ones with their own memory."""
    throughput = device.max_compute_units * device.max_clock_frequency
    return kind_of(device) == "gpu", not device.host_unified_memory, throughput


def source() -> str:
    folder = resources.files("pymsocl.cl")
    return "".join(f'#line 1 "{name}"\n{(folder / name).read_text("utf-8")}' for name in SOURCES)


def build_options(bands: int, shape: Shape) -> list[str]:
    constants = {"bands": bands, **shape._asdict()}
    defines = (f"-D{name.upper()}={value}" for name, value in constants.items())
    return ["-cl-std=CL1.2", "-w", *defines]  # PoCL prints its warnings to stderr


@dataclass(frozen=True)
class Program:
    context: cl.Context
    shape: Shape
    kernels: dict[str, cl.Kernel]
    launching: threading.Lock
    """A kernel holds its arguments until it is enqueued."""


@functools.cache
def context_of(device: cl.Device) -> cl.Context:
    return cl.Context([device])


@functools.cache
def build(device: cl.Device, bands: int, shape: Shape) -> Program:
    context = context_of(device)
    with warnings.catch_warnings():
        # Some drivers log even a clean build.
        warnings.simplefilter("ignore", cl.CompilerWarning)
        # Drivers cache their own builds; pyopencl's cache fails where it cannot write.
        options = build_options(bands, shape)
        built = cl.Program(context, source()).build(options, cache_dir=False)  # type: ignore[arg-type]
    kernels = {kernel.function_name: kernel for kernel in built.all_kernels()}
    largest_group = min(
        kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
        for kernel in kernels.values()
    )
    if largest_group < shape.team:
        return build(device, bands, gpu_shape(largest_group))
    return Program(context, shape, kernels, threading.Lock())


class DeviceArray(NamedTuple):
    memory: cl.Buffer
    size: int
    dtype: np.dtype[Any]
    host: NDArray[Any] | None
    """The memory itself, on a CPU device."""


class OpenCLBackend:
    def __init__(
        self, device: cl.Device, bands: int, stopwatch: Stopwatch, shape: Shape | None = None
    ) -> None:
        self._device = device
        self._stopwatch = stopwatch
        self._on_host = kind_of(device) == "cpu"
        with self._reporting("build the kernels"):
            shape = shape or (CPU_SHAPE if self._on_host else gpu_shape(device.max_work_group_size))
            self._program = build(device, bands, shape)
            self._queue = cl.CommandQueue(self._program.context)

    def empty(self, size: int, dtype: type[np.generic]) -> DeviceArray:
        if self._on_host:
            return self.upload(np.empty(size, dtype))
        with self._reporting("allocate memory"):
            memory = cl.Buffer(
                self._program.context, cl.mem_flags.READ_WRITE, size * np.dtype(dtype).itemsize
            )
        return DeviceArray(memory, size, np.dtype(dtype), None)

    def zeros(self, size: int, dtype: type[np.generic]) -> DeviceArray:
        if self._on_host:
            return self.upload(np.zeros(size, dtype))
        buffer = self.empty(size, dtype)
        with self._reporting("allocate memory"):
            cl.enqueue_fill_buffer(
                self._queue, buffer.memory, np.zeros(1, dtype), 0, buffer.memory.size
            )
        return buffer

    def upload(self, array: NDArray[Any]) -> DeviceArray:
        flat = array.ravel()
        flags: int = cl.mem_flags.USE_HOST_PTR if self._on_host else cl.mem_flags.COPY_HOST_PTR
        flags |= cl.mem_flags.READ_WRITE if flat.flags.writeable else cl.mem_flags.READ_ONLY
        with self._stopwatch.stage("transfer"), self._reporting("allocate memory"):
            memory = cl.Buffer(self._program.context, flags, hostbuf=flat)
        return DeviceArray(memory, flat.size, flat.dtype, flat if self._on_host else None)

    def download(self, buffer: DeviceArray) -> NDArray[Any]:
        # Reading a buffer into its own host memory only brings that up to date.
        array = np.empty(buffer.size, buffer.dtype) if buffer.host is None else buffer.host
        with self._stopwatch.stage("transfer"), self._reporting("return a result"):
            cl.enqueue_copy(self._queue, array, buffer.memory)
        return array

    def run(self, loop: Loop, tasks: int, *arguments: DeviceArray | bytes) -> None:
        shape, kernel = self._program.shape, self._program.kernels[loop]
        values: list[Any] = [a if isinstance(a, bytes) else a.memory for a in arguments]
        groups = tasks
        if loop in STRIP_LOOPS:
            values.insert(0, np.int64(tasks))
            groups = -(-tasks * (TILE // shape.lanes) // shape.team)
        with self._reporting(f"run {loop}"):
            with self._program.launching:
                for index, value in enumerate(values):
                    kernel.set_arg(index, value)
                launch = cl.enqueue_nd_range_kernel(
                    self._queue, kernel, (groups * shape.team,), (shape.team,)
                )
            launch.wait()

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except cl.Error as error:
            cause = str(error).strip().splitlines()[0]
            raise DeviceError(
                f"{self._device.name.strip()} failed to {action} ({cause}); device='cpu' needs no"
                " driver and gives the same labels"
            ) from error
