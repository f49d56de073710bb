"""Gathers a video's frames into overlapping windows, each of which is a volume in (t, y, x)."""

import math
from collections.abc import Iterator
from enum import Enum
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from pymsocl.arrays.images import Form, Volume, check_size, describe_size, plural, take_image
from pymsocl.backends.grid import Grid
from pymsocl.method.clusters import Scope
from pymsocl.method.modes import Modes, Round
from pymsocl.options.keywords import Options
from pymsocl.video.scene_changes import has_new_scale, is_new_scene, thumbnail

WINDOW_LAYERS = 3
"""The layers of cells in a window. The last is also the first of the next window."""


class Ending(Enum):
    """What ends with a window's last frame."""

    NOTHING, SCALE, SCENE = range(3)


def take_frames(
    images: Iterator[ArrayLike], options: Options, length: int
) -> tuple[Iterator[Volume], Form] | None:
    """Return checked copies of the frames, and their layout; or None if there are no frames."""

    def take(image: ArrayLike) -> tuple[Volume, Form, str]:
        (samples, bands, mask), form = take_image(
            image, options.mask, options.channel_axis, 2, options.nodata
        )
        kind = plural(bands, "band") + " and alpha" * (samples.shape[-1] > bands)
        kind = f"{describe_size(samples.shape[1:3])} with {kind} of {form.dtype.name}"
        # A reader may fill the same array again.
        return Volume(samples.copy(), bands, None if mask is None else mask.copy()), form, kind

    def later(expected: str) -> Iterator[Volume]:
        for index, (frame, _, kind) in enumerate(map(take, images), 1):
            if kind != expected:
                raise ValueError(f"frame {index} is {kind}, but those before it are {expected}")
            yield frame

    if (image := next(images, None)) is None:
        return None
    first, form, kind = take(image)
    check_size((length, *first.shape[1:]))
    return chain(iter([first]), later(kind)), form


def stack(frames: list[Volume]) -> Volume:
    """Join frames into one volume."""
    mask = None
    if any(frame.mask is not None for frame in frames):
        everywhere = np.ones(frames[0].shape, bool)
        mask = np.concatenate([everywhere if f.mask is None else f.mask for f in frames])
    return Volume(np.concatenate([frame.samples for frame in frames]), frames[0].bands, mask)


def gather(
    frames: Iterator[Volume], length: int, shared: int, options: Options
) -> Iterator[tuple[list[Volume], Ending]]:
    """Yield up to `length` frames of one scene and one scale, and what ends there.

    If nothing does, the next window starts with the last `shared` of them.
    """
    window: list[Volume] = []
    for frame in frames:
        small, ending = thumbnail(frame, options.decibels), Ending.NOTHING
        if not window:
            first = last = small
        elif is_new_scene(last, small):
            ending = Ending.SCENE
        elif options.value_range is None and has_new_scale(first, small):
            ending = Ending.SCALE
        if ending is not Ending.NOTHING:
            yield window, ending
            window, first = [], small
        elif len(window) == length:
            yield window, ending
            window = window[-shared:]
        window.append(frame)
        last = small
    yield window, Ending.SCENE


def scope_of(grid: Grid, earlier: Modes | None, shared: int, to_label: int) -> Scope:
    """Say what mean shift is to do in a window.

    After an earlier window, the first `shared` frames have had their kernels. Those after the
    first `to_label` get kernels but no labels, as they need the next window's modes too.
    """
    layers, depth = np.arange(grid.cells[0]).repeat(math.prod(grid.cells[1:])), grid.cell[0]
    to_seed = None if earlier is None else layers >= shared // depth
    return Scope(False, (1, 1, 1), earlier, to_seed, layers * depth < to_label)


def carried_over(modes: Modes | None, frames: int, reach: int) -> Modes | None:
    """Move modes back by so many frames, and drop those that are then more than `reach` before."""
    if modes is None:
        return None
    positions = modes.positions - np.array([frames, 0, 0], np.int32)
    near = positions[:, 0] >= -reach
    cells = np.zeros(near.sum(), np.int32)
    return Modes((Round(cells, positions[near], modes.colours[near]),), len(cells))
