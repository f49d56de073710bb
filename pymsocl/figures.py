"""matplotlib, which is optional."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def new_figure(width: float, height: float, *, shown: bool = False) -> "Figure":
    """In inches. A figure that is `shown` belongs to pyplot, so that notebooks display it."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError('a plot needs matplotlib: install pymsocl\'s "plot" extra') from error
    if not shown:
        return Figure(figsize=(width, height), layout="constrained")
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def new_axes(shape: tuple[int, ...], *, shown: bool = True) -> "Axes":
    """For a picture of this height and width."""
    return new_figure(8, 8 * min(max(shape[0] / shape[1], 0.3), 1.5), shown=shown).subplots()
