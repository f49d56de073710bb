"""The public `segment`."""

import numpy as np
from numpy.typing import ArrayLike

from pymsocl.backend import Ints
from pymsocl.device import Device, open_backend
from pymsocl.images import as_volume, check_image, snapshot
from pymsocl.pipeline import label_volume
from pymsocl.result import Segmentation
from pymsocl.selection import Forecast, run_on
from pymsocl.settings import resolve_settings
from pymsocl.threads import resolve_threads
from pymsocl.timing import Stopwatch


def segment(
    image: ArrayLike,
    *,
    preset: str = "quality",
    spatial_bandwidth: float | str | None = None,
    range_bandwidth: float | str | None = None,
    min_size: int | None = None,
    abridging: float | None = None,
    kernels_per_round: int | None = None,
    max_iter: int | None = None,
    device: str | Device = "auto",
    threads: int | None = None,
    seed: int = 0,
) -> Segmentation:
    """Segment an image by mean shift. The labels are the same on every device.

    Args:
        image: uint8, as (height, width) grey or (height, width, 3) RGB. It is not changed.
        preset: "quality", "speed", or "paper-quality" and "paper-speed" for Varga and Karacs's
            procedure with nothing added. The other options override it.
        spatial_bandwidth: Pixels, or a share of the longest side such as "2%". Larger gives
            larger regions, and is faster.
        range_bandwidth: Levels of (Y/2, Cb, Cr), or a share of 255 such as "3%". Larger joins
            colours that differ more.
        min_size: Smaller regions join the neighbour nearest in colour. By default a quarter of
            the squared spatial bandwidth, and none under the paper's presets.
        abridging: A round ends once this share of its kernels has converged. Smaller is faster
            and splits more.
        kernels_per_round: The most kernels that start together. By default, one wherever needed.
        max_iter: The most steps that a kernel takes; 40 by default.
        device: "auto", "cpu", "gpu", "opencl", or one of `devices()`.
        threads: CPU threads; by default, the cores that this process may use.
        seed: Decides which pixels are sampled.

    Raises:
        ValueError, TypeError: The image or an option is not valid.
        DeviceError: The device that was named is missing or failed.
    """
    stopwatch = Stopwatch()
    array = check_image(image)
    settings = resolve_settings(
        array.shape[:2],
        preset=preset,
        spatial_bandwidth=spatial_bandwidth,
        range_bandwidth=range_bandwidth,
        min_size=min_size,
        abridging=abridging,
        kernels_per_round=kernels_per_round,
        max_iter=max_iter,
        seed=seed,
    )
    pixels = array.shape[0] * array.shape[1]
    cores = resolve_threads(threads, pixels)
    volume = as_volume(array)

    def job(chosen: Device) -> tuple[Ints, int]:
        backend = open_backend(chosen, volume.shape[-1], cores, stopwatch)
        return label_volume(backend, volume, settings, cores, stopwatch)

    (labels, n_regions), used = run_on(device, job, Forecast.of(pixels, settings), cores)
    own_image = snapshot(array, cores)
    return Segmentation(
        np.asarray(labels[0], np.int32),
        n_regions,
        used,
        settings,
        stopwatch.read(),
        own_image,
        cores,
    )
