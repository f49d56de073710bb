"""Gives each pixel a weighted mean of the modes near it, by the weights of cl/blending.h.

Lengths are in spatial bandwidths, colour distances in range bandwidths, and costs in their squares.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays.colour import MAX_FEATURE
from pymsocl.arrays.images import MAX_SIDE
from pymsocl.backends.grid import TILE
from pymsocl.backends.protocol import Floats, Ints
from pymsocl.backends.structs import pack
from pymsocl.method.closest import ModeTable
from pymsocl.method.guide import FULL_TRUST, GUIDE_BOX, TRUST_PLANE, make_guide
from pymsocl.method.modes import Modes
from pymsocl.method.run import Run
from pymsocl.method.slabs import TILE_WORK, Samples, download_features

REACH = 4.0
DISTANCE_COST = 0.25
TEXTURE_NEARNESS = 4
"""A slope has few modes, which must reach far to blend evenly. Those of a texture are many, so
they reach half as far."""
TEXTURE_SEEDS = 5, 9
"""A cell that the guide does not trust turns from an edge to a texture between so many seeds."""
MARGIN = 4.6
"""A mode has weight unless it costs this much more than the closest. It is the square of the
distance at which a kernel's weight ends, so colours that no kernel mixes stay apart."""
MOST_NOISE = 6.0
"""Roughness with a larger radius has modes of its own. The larger, the less of it is noise."""
DETAIL_LIMITS = 2.0, 8.0
"""The least and the most distance from every mode at which a pixel starts to count as a detail."""
MAX_RADIUS = 2 * MAX_SIDE
"""In pixels. The guide's outer nodes lie beyond the image, so its side would not do."""
BLEND_WORK = 3 * TILE_WORK


class Blended(NamedTuple):
    """Colours that are finer than features: a feature is `bases + offsets / gain`."""

    offsets: NDArray[np.int16]
    """(row, band, x). The first band is negative where the pixel is left out, or is a detail."""
    bases: Ints
    gain: int

    def features(self, offsets: NDArray[np.int16]) -> NDArray[np.float64]:
        """Convert some offsets, with their bands first."""
        features = offsets.astype(np.float64, order="C") / self.gain
        features += self.bases.reshape(-1, *[1] * (offsets.ndim - 1))
        return features


def blend_modes(run: Run, pixels: Samples, modes: Modes, noise: float) -> Blended:
    """Overwrite an image's features with their blends. `noise` is the radius of its noise."""
    backend, grid, range2 = run.backend, pixels.grid, pixels.grid.range2
    guide_noise = max(min(noise, 2 * MOST_NOISE - noise), 1)
    own_cost = (float(np.clip(noise, *DETAIL_LIMITS)) ** 2 + MARGIN) * range2
    most_cost = own_cost + MARGIN * range2
    guide = make_guide(run, pixels, guide_noise)
    with run.monitor.stage("assignment"):
        table = ModeTable.of(modes, pixels, nearness(modes, guide).view(np.int32))
        bases, gain = _finest_scale(modes.colours, math.sqrt(most_cost))
        shared = [
            backend.upload(each) for each in (grid.cell_starts(table.cells), table.columns, bases)
        ]
        rule = partial(
            pack,
            "Blend",
            radius=[math.ceil(min(REACH * length, MAX_RADIUS)) for length in grid.bandwidth],
            table_pitch=table.columns.shape[1],
            guide_pitch=guide.shape[2],
            distance_cost=DISTANCE_COST * range2,
            wall=most_cost / REACH**8,
            own_cost=own_cost,
            margin=MARGIN * range2,
            inverse_noise2=1 / (guide_noise**2 * range2),
            gain=gain,
        )
        for slab in pixels.slabs:
            first, last = (row // GUIDE_BOX for row in (slab.rows.start, slab.rows.stop - 1))
            part, cells = guide[first : last + 3], np.array(slab.cells, np.int32)
            packed = rule(cell_count=len(cells), first_guide_row=first, guide_rows=len(part))
            structs, nodes = (slab.grid.packed, packed), backend.upload(part)
            tiles = -(-len(part) // TILE) * (part.shape[2] // TILE)
            backend.run("blend_guide", tiles, *structs, *shared, nodes, work=BLEND_WORK)
            buffers = backend.upload(cells), *shared, nodes, slab.features
            tiles = len(cells) * grid.tiles_per_cell
            backend.run("blend", tiles, *structs, *buffers, work=BLEND_WORK)
            run.monitor.report("assignment", slab.rows.stop, grid.rows)
        return Blended(download_features(backend, pixels), bases, gain)


def nearness(modes: Modes, guide: Floats) -> Floats:
    """Return what each mode's squared distances are multiplied by: over 1 only in a texture."""
    _, y, x = (np.maximum(modes.positions, 0) // GUIDE_BOX + 1).T
    seeded = np.concatenate([each.cells for each in modes.rounds])
    few, many = TEXTURE_SEEDS
    crowding = ((np.bincount(seeded)[seeded] - few) / (many - few)).clip(0, 1)
    texture = crowding * (1 - guide[y, TRUST_PLANE, x] / FULL_TRUST)
    return np.asarray(1 + texture * (TEXTURE_NEARNESS - 1), np.float32)


def _finest_scale(colours: Ints, farthest: float) -> tuple[Ints, int]:
    """Choose the bases and the gain that hold all colours up to `farthest` from the modes'."""
    spare = math.ceil(farthest) + 1
    bases = (colours.min(axis=0, initial=MAX_FEATURE) - spare).clip(0)
    widest = (colours.max(axis=0, initial=0) + spare - bases).max(initial=1)
    return bases, max(MAX_FEATURE // int(widest), 1)
