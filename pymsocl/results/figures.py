"""Makes figures with matplotlib, which is optional and so imported only when needed."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


PLOT_SIDE = 1500
"""The most pixels that a plotted picture has on a side."""


def new_figure(width: float, height: float, *, shown: bool = False) -> "Figure":
    """Make a figure of a size in inches. One that is `shown` belongs to pyplot, for notebooks."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError('a plot needs matplotlib: install pymsocl\'s "plot" extra') from error
    if not shown:
        return Figure(figsize=(width, height), layout="constrained")
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def figure_size(shape: tuple[int, ...]) -> tuple[float, float]:
    """Choose a figure's size for a picture of this height and width."""
    return 8, 8 * min(max(shape[0] / shape[1], 0.3), 1.5)


def show_picture(ax: "Axes | None", picture: NDArray[np.uint8], step: int) -> "Axes":
    """Show a picture of every `step`th pixel in pixel coordinates, by default on a new figure."""
    if ax is None:
        ax = new_figure(*figure_size(picture.shape), shown=True).subplots()
    bottom, right = (side * step - 0.5 for side in picture.shape[:2])
    ax.imshow(picture, extent=(-0.5, right, bottom, -0.5))
    return ax
