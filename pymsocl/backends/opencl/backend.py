"""Runs the loops on an OpenCL device."""

import functools
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, cast

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from pymsocl.backends.opencl import program
from pymsocl.backends.opencl.program import CPU_SHAPE, GPU_TEAM, WIDE_GPU_TEAM, Shape, gpu_shape
from pymsocl.backends.opencl.staging import staging_of
from pymsocl.backends.protocol import Buffer, DeviceError, host_zeros, launches
from pymsocl.monitor import Monitor

STRIP_LOOPS = ("cover", "assign_closest", "blend_guide", "blend")
WIDE_WINDOW = 20_000
LAUNCH_WORK_PER_MEGAHERTZ = 50_000
"""For each compute unit: a twentieth of a second if it visits one sample in each cycle."""
ITEM_ITERATIONS = 200_000
LLVMPIPE_ITERATIONS = 50_000
"""Mesa's llvmpipe silently ends a work-item's loops after 65,535 turns in all."""

_driver = threading.RLock()
"""Held to list devices, to build, and from setting a loop's arguments until it is enqueued."""


@functools.cache
def find_devices() -> tuple[cl.Device, ...]:
    """List every device of every driver that answers, best first."""
    found: list[cl.Device] = []
    with _driver:
        try:
            platforms = cl.get_platforms()
        except cl.Error:
            return ()
        for platform in platforms:
            try:
                found += platform.get_devices()
            except cl.Error:
                continue
    return tuple(sorted(found, key=_speed_rank, reverse=True))


def kind_of(device: cl.Device) -> Literal["gpu", "cpu", "other"]:
    """Say what type of device it is."""
    if device.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if device.type & cl.device_type.CPU else "other"


def _speed_rank(device: cl.Device) -> tuple[bool, bool, int]:
    """Rank GPUs first, and of those the ones with their own memory."""
    gpu, throughput = kind_of(device) == "gpu", device.max_compute_units * _megahertz(device)
    return gpu, gpu and not device.host_unified_memory, throughput


def _megahertz(device: cl.Device) -> int:
    return device.max_clock_frequency or 1000  # some drivers do not say


def natural_shape(device: cl.Device) -> Shape:
    """Choose the shape of the loops that suits a device: vectors, or work-groups."""
    if kind_of(device) == "cpu" and device.native_vector_width_int > 1:
        return CPU_SHAPE
    return gpu_shape(min(GPU_TEAM, device.max_work_group_size))


class Program(NamedTuple):
    """The loops as compiled for one device, band count and shape."""

    shape: Shape
    loops: dict[str, cl.Kernel]


@functools.cache
def context_of(device: cl.Device) -> cl.Context:
    """Return the one context that this process keeps for a device."""
    return cl.Context([device])


@functools.cache
def build(device: cl.Device, bands: int, shape: Shape) -> Program:
    """Compile the loops, in a smaller shape if they cannot have work-groups so large."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)  # some drivers log even a clean build
        built = cl.Program(context_of(device), program.source())
        built.build(program.build_options(bands, shape))
    loops = {loop.function_name: loop for loop in built.all_kernels()}
    largest_group = min(
        loop.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
        for loop in loops.values()
    )
    if largest_group < shape.team:
        return build(device, bands, gpu_shape(largest_group, seek_only=shape.seek_only))
    return Program(shape, loops)


class DeviceArray(NamedTuple):
    """The `Buffer` of this backend."""

    memory: cl.Buffer
    size: int
    dtype: np.dtype[Any]
    host: NDArray[Any] | None
    """The memory itself, on a CPU device."""


class OpenCLBackend:
    """The `Backend` for one call on an OpenCL device, with a command queue of its own."""

    def __init__(
        self,
        device: cl.Device,
        bands: int,
        monitor: Monitor,
        shape: Shape | None = None,
        threads: int = 1,
    ) -> None:
        self._device, self._bands, self._monitor = device, bands, monitor
        self._threads = threads
        self._on_host = kind_of(device) == "cpu"
        self._units = device.max_compute_units
        self._launch_work = LAUNCH_WORK_PER_MEGAHERTZ * _megahertz(device) * self._units
        self._cuts_loops = "llvmpipe" in device.name
        self._program = self._build(shape or natural_shape(device))
        with self._reporting("start"), _driver:
            self._context = context_of(device)
            self._queue = cl.CommandQueue(self._context)
            self._staging = staging_of(self._context)
        self.max_buffer_bytes = device.max_mem_alloc_size
        # `seek` may take three turns for a row.
        iterations = LLVMPIPE_ITERATIONS // 6 if self._cuts_loops else ITEM_ITERATIONS
        self.max_task_work = iterations * self._program.shape.lanes * self._program.shape.team

    def empty(self, size: int, dtype: type[np.generic]) -> DeviceArray:
        if self._on_host:
            return self.upload(np.empty(size, dtype))
        memory = self._allocate(cl.mem_flags.READ_WRITE, size * np.dtype(dtype).itemsize)
        return DeviceArray(memory, size, np.dtype(dtype), None)

    def zeros(self, size: int, dtype: type[np.generic]) -> DeviceArray:
        if self._on_host:
            return self.upload(host_zeros(size, dtype))
        buffer = self.empty(size, dtype)
        with self._reporting("clear memory"):
            zero = np.zeros(1, dtype)
            cl.enqueue_fill_buffer(self._queue, buffer.memory, zero, 0, size * zero.nbytes)
        return buffer

    def upload(self, array: NDArray[Any]) -> DeviceArray:
        flat = array.ravel()
        with self._monitor.stage("transfer"):
            if self._on_host:
                flags = cl.mem_flags.READ_WRITE if flat.flags.writeable else cl.mem_flags.READ_ONLY
                memory = self._allocate(flags | cl.mem_flags.USE_HOST_PTR, flat.nbytes, flat)
                return DeviceArray(memory, flat.size, flat.dtype, flat)
            # With NVIDIA's driver, COPY_HOST_PTR takes about 30 times as long as staging.
            buffer = self.empty(flat.size, flat.dtype.type)
            with self._reporting("take an array"):
                self._staging.write(self._queue, buffer.memory, flat, self._threads)
            return buffer

    def download(self, buffer: Buffer) -> NDArray[Any]:
        buffer = cast(DeviceArray, buffer)
        with self._monitor.stage("transfer"), self._reporting("return a result"):
            if buffer.host is not None:  # reading it into itself only brings it up to date
                cl.enqueue_copy(self._queue, buffer.host, buffer.memory)
                return buffer.host
            array = np.empty(buffer.size, buffer.dtype)
            self._staging.read(self._queue, buffer.memory, array, self._threads)
            return array

    def run(
        self, loop: str, tasks: int, *arguments: Buffer | bytes, work: int, steps: int = 1
    ) -> None:
        built = self._program_for(loop, work)
        entry, team = built.loops[loop], built.shape.team
        items_per_task = built.shape.strips_per_tile if loop in STRIP_LOOPS else team
        values = [a if isinstance(a, bytes) else cast(DeviceArray, a).memory for a in arguments]
        with self._reporting(f"run {loop}"):
            try:
                for first, end in launches(tasks, work * steps, self._launch_work, self._units):
                    items = -(-(end - first) * items_per_task // team) * team
                    with _driver:
                        for index, value in enumerate((np.int64(first), np.int64(end), *values)):
                            entry.set_arg(index, value)
                        launch = cl.enqueue_nd_range_kernel(self._queue, entry, (items,), (team,))
                    launch.wait()
            except KeyboardInterrupt:
                self._queue.finish()  # before the host memory that the launch uses is freed
                raise

    def _program_for(self, loop: str, work: int) -> Program:
        built = self._program
        if loop == "seek" and work >= WIDE_WINDOW and built.shape.team == GPU_TEAM:
            team = min(WIDE_GPU_TEAM, self._device.max_work_group_size)
            built = self._build(gpu_shape(team, seek_only=True))
        iterations = work // (built.shape.lanes * built.shape.team)
        if self._cuts_loops and iterations > LLVMPIPE_ITERATIONS:
            raise DeviceError(f"llvmpipe cannot run {loop} over {work} samples; use device='cpu'")
        return built

    def _build(self, shape: Shape) -> Program:
        with self._reporting("build the loops"), _driver:
            return build(self._device, self._bands, shape)

    def _allocate(self, flags: int, size: int, host: NDArray[Any] | None = None) -> cl.Buffer:
        with self._reporting(f"allocate {size} bytes"):
            return cl.Buffer(self._context, flags, size, host)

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
