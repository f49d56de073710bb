"""The whole run on a scene. Tiles find clusters and pieces; only their graphs are global."""

import hashlib
import numbers
import os
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pymsocl
from pymsocl.checks import one_of, whole_number
from pymsocl.device import named_device
from pymsocl.images import check_size
from pymsocl.pipeline import plan
from pymsocl.raster import clusters, geotiff, pieces, polygons, statistics
from pymsocl.raster.reporting import reporting_stages
from pymsocl.raster.result import RasterSegmentation
from pymsocl.raster.scene import Scene
from pymsocl.raster.scheduling import Scheduler, scheduling
from pymsocl.raster.source import Source, describe_source, files_of, gdal_name, opened
from pymsocl.raster.survey import survey_scene
from pymsocl.raster.tiling import Tile, cut_into_tiles
from pymsocl.raster.workspace import publish, work_folder, working_in, writing
from pymsocl.reading import FileError
from pymsocl.settings import COLOR_SPACES, resolve_settings
from pymsocl.targets import check_targets
from pymsocl.writing import TIFF

SUFFIXES = {"labels": TIFF, "mean_image": TIFF, "regions": (".csv",), "polygons": (".gpkg",)}
SIDECARS = (".aux.xml", ".ovr", ".msk")
STAGES = {
    "labels": ("survey", "clusters", "merging", "pieces", "regions", "labels"),
    "mean_image": ("statistics", "mean_image"),
    "regions": ("statistics", "table"),
    "polygons": ("statistics", "outlines", "polygons"),
}


class Run(NamedTuple):
    scene: Scene
    tiles: list[Tile]
    scheduler: Scheduler

    def lacking(self, *steps: str) -> list[Tile]:
        return [tile for tile in self.tiles if not self.scene.workspace.has(tile, *steps)]

    def on_tiles(self, stage: str, task: Callable[..., None], tiles: list[Tile]) -> None:
        self.scheduler.map(stage, partial(task, self.scene), tiles, len(self.tiles) - len(tiles))


def segment_scene(
    name: str | os.PathLike[str],
    outputs: dict[str, Path],
    tile_size: int,
    bands: Sequence[int] | None,
    request: Any,
    options: dict[str, Any],
) -> RasterSegmentation:
    device, threads = options.pop("device", "auto"), options.pop("threads", None)
    progress = options.pop("progress", False)
    one_of("color_space", options.setdefault("color_space", "auto"), COLOR_SPACES)
    if request is None and device != "auto":
        named_device(device)
    with opened(name := gdal_name(name)) as dataset:
        source = describe_source(name, dataset, bands)
        _check_outputs(files := files_of(dataset), outputs)
        stamps = _stamps(files)
        forms = _forms(dataset, source, outputs)
    tiles = _plan_tiles(source, whole_number("tile_size", tile_size, 1), options)

    with (
        reporting_stages(
            progress, (stage for kind in outputs for stage in STAGES[kind])
        ) as reporter,
        scheduling(request, threads, reporter) as scheduler,
        work_folder(outputs["labels"]) as folder,
    ):
        source, settings, pixels = survey_scene(source, options, scheduler)
        # Not the source's name, nor the device: neither changes a label.
        decisive = pymsocl.__version__, replace(source, name=""), pixels, asdict(settings), tiles
        with working_in(folder, hashlib.sha256(repr(decisive).encode()).hexdigest()) as workspace:
            colours, layout = plan(source.shape, source.bands, settings)
            run = Run(Scene(source, settings, colours, layout, device, workspace), tiles, scheduler)
            resumed = _find_regions(run)
            count = max(int(workspace.load("numbers", tile, 1)[0].max()) for tile in tiles)
            finished = _write_outputs(run, count, outputs, forms)
            if _stamps(files) != stamps:
                workspace.forget()
                raise FileError(f"{name} changed during the run; start again once it is complete")
            publish(finished)
        timings = reporter.read()
    _warn_of_sidecars(finished)
    return RasterSegmentation(source.shape[1:], count, len(tiles), resumed, settings, timings)


def _find_regions(run: Run) -> int:
    """Does the steps that no earlier run has done. Returns how many tiles had their clusters."""
    scene, tiles, scheduler = run
    reporter, unclustered = scheduler.reporter, []
    if unsplit := run.lacking("pieces", "graph", "faces"):
        merge = scene.settings.sampling != "dense" and bool(run.lacking("merged"))
        unclustered = run.lacking("clusters", *["contacts"] * merge)
        run.on_tiles("clusters", clusters.cluster_tile, unclustered)
        if merge:
            clusters.merge_across_tiles(scene, tiles, reporter)
        scene.workspace.forget("contacts")
    reporter.skip("clusters")
    reporter.skip("merging")
    run.on_tiles("pieces", pieces.split_tile, unsplit)
    scene.workspace.forget("clusters")
    scene.workspace.forget("merged")
    if run.lacking("numbers"):
        pieces.number_across_tiles(scene, tiles)
    reporter.report("regions", 1, 1)
    return len(tiles) - len(unclustered)


def _write_outputs(
    run: Run, count: int, outputs: dict[str, Path], forms: dict[str, Any]
) -> dict[Path, Path]:
    """Returns each target, with its file in the work folder. The labels come last."""
    scene, tiles, (_, _, reporter) = run
    paths = {kind: scene.workspace.path(kind + SUFFIXES[kind][0]) for kind in outputs}
    run.on_tiles("labels", geotiff.compress_labels, run.lacking("labels"))
    with writing(outputs["labels"]):
        geotiff.write_labels(paths["labels"], scene, tiles, forms["labels"])
    if len(outputs) > 1:
        run.on_tiles("statistics", statistics.measure_tile, run.lacking("statistics"))
        table = statistics.pool_statistics(scene, tiles, count)
    if "mean_image" in outputs:
        geotiff.save_palettes(scene, tiles, table)
        run.on_tiles("mean_image", geotiff.compress_means, run.lacking("mask", "means"))
        with writing(outputs["mean_image"]):
            geotiff.write_means(paths["mean_image"], scene, tiles, forms["mean_image"])
    if "regions" in outputs:
        with writing(outputs["regions"]):
            statistics.write_table(paths["regions"], table, scene.source.channels, reporter)
    if "polygons" in outputs:  # always anew, as the pixels may have been given another place
        place = forms["polygons"]
        run.on_tiles("outlines", partial(polygons.outline_tile, place), tiles)
        with writing(outputs["polygons"]):
            polygons.write_polygons(paths["polygons"], scene, place, tiles, table, reporter)
    finished = {}
    for kind, target in outputs.items():
        if SUFFIXES[kind] == TIFF and forms[kind].sidecar:
            finished[Path(f"{target}.aux.xml")] = path = paths[kind].with_suffix(".xml")
            with writing(target):
                path.write_text(forms[kind].sidecar, "utf-8")
        finished[target] = paths[kind]
    return finished


def _forms(dataset: Any, source: Source, outputs: dict[str, Path]) -> dict[str, Any]:
    """What each output takes over from the dataset."""
    forms: dict[str, Any] = {"labels": geotiff.labels_header(dataset)}
    if "mean_image" in outputs:
        forms["mean_image"] = geotiff.mean_header(dataset, source)
    if "polygons" in outputs:
        forms["polygons"] = polygons.Place.of(dataset)
    return forms


def _stamps(files: list[str]) -> list[tuple[int, int]]:
    """Sizes and times, but not of the statistics and overviews that a viewer may add."""
    own = (name for name in files if not name.endswith((".aux.xml", ".ovr")))
    found = (os.stat(name) for name in own if os.path.exists(name))
    return [(status.st_size, status.st_mtime_ns) for status in found]


def _check_outputs(inputs: list[str], outputs: dict[str, Path]) -> None:
    check_targets(map(Path, inputs), ((path, SUFFIXES[kind]) for kind, path in outputs.items()))
    for path in outputs.values():
        if path.is_dir():
            raise FileError(f"cannot write {path}: it is a folder")
        if not os.access(Path(os.path.realpath(path)).parent, os.W_OK):
            raise FileError(f"cannot write {path}: its folder is read-only")


def _plan_tiles(source: Source, size: int, options: dict[str, Any]) -> list[Tile]:
    """Before any pixel is read, so that a bad option is refused at once."""
    known = {name: value for name, value in options.items() if value is not None}
    if isinstance(colour := known.get("range_bandwidth"), numbers.Real) and float(colour) > 0:
        del known["range_bandwidth"]  # whether it is too fine depends on the values
    settings = resolve_settings(source.shape[1:], **known)
    if settings.procedure.global_rules:
        raise ValueError(
            f"preset={settings.preset!r} decides over the whole image, so it cannot work in tiles;"
            " use 'quality' or 'speed'"
        )
    _, layout = plan(source.shape, 1, replace(settings, value_range=(0, 1)))  # for its geometry
    part_around = partial(clusters.part_around, layout=layout, settings=settings)
    tiles = cut_into_tiles(source.shape, size, part_around)
    for tile in tiles:
        try:
            check_size(tuple(side.stop - side.start for side in part_around(tile.box)[1:]))
        except ValueError as error:
            raise ValueError(
                f"a tile with its halo is too large, as {error}; use a smaller tile_size or"
                " spatial_bandwidth"
            ) from None
    return tiles


def _warn_of_sidecars(written: Collection[Path]) -> None:
    for path in written:
        for sidecar in (Path(f"{path}{suffix}") for suffix in SIDECARS):
            if sidecar.exists() and sidecar not in written:
                message = f"{sidecar} describes an earlier {path.name}, and GDAL will still use it"
                warnings.warn(message, stacklevel=4)
