"""Defines `Comparison`, which shows the devices' times as a table, as JSON and as a plot."""

import json
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeAlias

from pymsocl.monitor import STAGES
from pymsocl.options.settings import Settings
from pymsocl.results.figures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row: TypeAlias = dict[str, Any]

HEADINGS = (
    *("device", "threads", "total", "(min-max)", "vs 1", "vs all"),
    *(*STAGES, "compile", "warm-up", "labels"),
)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Each device's times, which print as a table. docs/reference.md lists the keys of `rows`."""

    rows: list[Row]
    shape: tuple[int, ...]
    settings: Settings
    repeats: int

    @property
    def all_identical(self) -> bool:
        """Whether every device ran, and always gave the labels of one Cython thread."""
        return all(row["identical"] for row in self.rows)

    def __repr__(self) -> str:
        table = [HEADINGS, *(_cells(row) for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.rjust, cells, widths)) for cells in table]
        notes = dict.fromkeys(
            f"{row['device']} ({row['kind']}): {row['error'] or row['name']}" for row in self.rows
        )
        return "\n".join(
            [f"{self._title()}; milliseconds, medians of {self.repeats}", *lines, *notes]
        )

    def to_json(self) -> str:
        """Return the image's shape, the settings and the rows as JSON."""
        names = (field.name for field in fields(self.settings) if field.repr)
        settings = {name: getattr(self.settings, name) for name in names}
        report = {"shape": self.shape, "settings": settings, "repeats": self.repeats}
        return json.dumps({**report, "rows": self.rows}, indent=2) + "\n"

    def plot(self) -> "Figure":
        """Plot a bar for each device, split by stage, with the spread of its total."""
        rows = [row for row in self.rows if not row["error"]]
        figure = new_figure(9, 1.7 + 0.6 * len(rows))
        axes = figure.subplots()
        places, starts = range(len(rows)), [0.0] * len(rows)
        for stage in STAGES:
            lengths = [1e3 * row[stage] for row in rows]
            axes.barh(places, lengths, left=starts, label=stage)
            starts = [start + length for start, length in zip(starts, lengths, strict=True)]
        for place, row in enumerate(rows):
            fastest, total, slowest = (1e3 * row[key] for key in ("fastest", "total", "slowest"))
            axes.plot([fastest, total, slowest], [place] * 3, "k|-", linewidth=1)
            note = f"  {total:.0f} ms, {row['speed_up_all_threads']:.2f}x"
            note += "" if row["identical"] else ", OTHER LABELS"
            axes.text(max(slowest, starts[place]), place, note, va="center")
        names = [f"{row['name']}\n{row['device']}, threads: {row['threads']}" for row in rows]
        axes.set_yticks(places, names, parse_math=False)
        axes.set(xlabel="milliseconds, host to host", title=self._title())
        axes.set_xlim(0, 1.3 * axes.get_xlim()[1])
        axes.invert_yaxis()
        figure.legend(loc="outside lower center", ncols=len(STAGES), frameon=False)
        return figure

    def _title(self) -> str:
        return (
            f"{self.shape[1]} x {self.shape[0]} pixels, {self.settings.preset},"
            f" spatial bandwidth {self.settings.spatial_bandwidth:.4g} px"
        )


def _cells(row: Row) -> tuple[str, ...]:
    if row["error"]:
        return row["device"], str(row["threads"]), *"-" * (len(HEADINGS) - 3), "FAILED"

    def milliseconds(key: str) -> str:
        return f"{1e3 * row[key]:.1f}"

    return (
        *(row["device"], str(row["threads"]), milliseconds("total")),
        f"({milliseconds('fastest')}-{milliseconds('slowest')})",
        *(f"{row[key]:.2f}x" for key in ("speed_up_one_thread", "speed_up_all_threads")),
        *map(milliseconds, (*STAGES, "compile", "warm_up")),
        "identical" if row["identical"] else "DIFFERENT",
    )
