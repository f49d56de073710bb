"""Runs a scene from file to file. Tiles find their own pieces; only their graph is global."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pymsocl
from pymsocl.arrays.images import check_size
from pymsocl.backends.device import named_device
from pymsocl.io.errors import FileError
from pymsocl.io.gdal import Source, describe_source, files_of, gdal_name, opened
from pymsocl.io.geopackage import SharedGeoPackage, check_geopackage
from pymsocl.io.geotags import labels_header, mean_header
from pymsocl.io.targets import check_targets
from pymsocl.io.writing import TIFF
from pymsocl.method.run import make_plan
from pymsocl.monitor import Monitor
from pymsocl.options.settings import settings_before_reading
from pymsocl.raster import geotiff, pieces, polygons, statistics, stitching
from pymsocl.raster.options import Name, RasterOptions
from pymsocl.raster.result import RasterSegmentation
from pymsocl.raster.scene import Scene
from pymsocl.raster.scheduling import Scheduler, scheduling
from pymsocl.raster.survey import survey_scene
from pymsocl.raster.tiling import Tile, divide_into_tiles
from pymsocl.raster.workspace import publish, work_folder, working_in, writing

SUFFIXES = {"labels": TIFF, "mean_image": TIFF, "regions": (".csv",), "polygons": (".gpkg",)}
STAGES = {
    "labels": {"survey": 4, "clusters": 80, "pieces": 2, "merging": 8, "regions": 1, "labels": 5},
    "mean_image": {"statistics": 6, "mean_image": 8},
    "regions": {"statistics": 6, "table": 9},
    "polygons": {"statistics": 6, "outlines": 10, "polygons": 10},
}
"""The stages that each output needs, with their usual times in hundredths of the labels'."""


class TiledRun(NamedTuple):
    """A scene, its tiles, and what runs them."""

    scene: Scene
    tiles: list[Tile]
    scheduler: Scheduler

    def lacking(self, *steps: str) -> list[Tile]:
        """List the tiles for which one of the steps is not yet saved."""
        return [tile for tile in self.tiles if not self.scene.workspace.has(tile, *steps)]

    def on_tiles(self, stage: str, task: Callable[..., None], tiles: list[Tile]) -> None:
        """Run a function of (scene, tile, threads) on some of the tiles."""
        self.scheduler.map(stage, partial(task, self.scene), tiles, len(self.tiles) - len(tiles))


def segment_scene(
    name: Name, outputs: dict[str, Path], options: RasterOptions
) -> RasterSegmentation:
    """Check all that can be checked, and then do the steps that no earlier run has done."""
    if options.scheduler is None and options.device != "auto":
        named_device(options.device)
    with opened(name := gdal_name(name)) as dataset:
        source = describe_source(name, dataset, options.bands, options.nodata)
        _check_outputs(files := files_of(dataset), outputs)
        stamps = _stamps(files)
        place = polygons.Georeference.of(dataset) if "polygons" in outputs else None
    tiles = _plan_tiles(source, options)
    stages = {
        stage: time for kind in STAGES if kind in outputs for stage, time in STAGES[kind].items()
    }

    with (
        Monitor(options.progress, stages) as monitor,
        scheduling(options.scheduler, options.threads, monitor) as scheduler,
        work_folder(outputs["labels"]) as folder,
    ):
        source = source.inspected(partial(scheduler.map, "survey"))
        with opened(name) as dataset:
            forms = {"labels": labels_header(dataset), "polygons": place}
            forms["mean_image"] = mean_header(dataset, source) if "mean_image" in outputs else None
        source, settings, pixels = survey_scene(source, options, scheduler)
        # Not the source's name, nor the device: neither changes a label.
        decisive = pymsocl.__version__, replace(source, name=""), pixels, asdict(settings), tiles
        with working_in(folder, hashlib.sha256(repr(decisive).encode()).hexdigest()) as workspace:
            plan = make_plan(source.shape, source.bands, settings)
            run = TiledRun(
                Scene(source, plan, options.device, workspace, monitor), tiles, scheduler
            )
            resumed = _find_regions(run)
            count = max(int(workspace.load("numbers", tile, 1)[0].max()) for tile in tiles)
            with SharedGeoPackage(outputs.get("polygons")) as shared:
                finished = _write_outputs(run, count, outputs, forms, shared)
                if _stamps(files) != stamps:
                    workspace.forget()
                    raise FileError(
                        f"{name} changed during the run; start again once it is complete"
                    )
                publish(finished, shared)
    shape, timings = source.shape[1:], monitor.timings()
    return RasterSegmentation(shape, count, len(tiles), resumed, settings, timings)


def _find_regions(run: TiledRun) -> int:
    """Number every tile's pieces. Returns how many tiles had theirs from an earlier run."""
    scene, tiles, _ = run
    run.on_tiles("clusters", pieces.split_tile, unsplit := run.lacking(*pieces.STEPS))
    if run.lacking("numbers"):
        stitching.number_across_tiles(scene, tiles)
    scene.monitor.skip("pieces")
    scene.monitor.skip("merging")
    scene.monitor.report("regions", 1, 1)
    return len(tiles) - len(unsplit)


def _write_outputs(
    run: TiledRun,
    count: int,
    outputs: dict[str, Path],
    forms: dict[str, Any],
    shared: SharedGeoPackage,
) -> dict[Path, Path]:
    """Return each target, with its file in the work folder. The labels come last."""
    (scene, tiles, _), stage = run, run.scene.monitor.stage
    paths = {kind: scene.workspace.path(kind + SUFFIXES[kind][0]) for kind in outputs}
    run.on_tiles("labels", geotiff.compress_labels, run.lacking("labels"))
    with stage("labels"), writing(outputs["labels"]):
        geotiff.write_tiles(paths["labels"], scene, tiles, forms["labels"], "labels")
    if len(outputs) > 1:
        run.on_tiles("statistics", statistics.measure_tile, run.lacking("statistics"))
        with stage("statistics"):
            table = statistics.pool_statistics(scene, tiles, count)
    if "mean_image" in outputs:
        geotiff.save_palettes(scene, tiles, table)
        run.on_tiles("mean_image", geotiff.compress_means, run.lacking("mask", "means"))
        with stage("mean_image"), writing(outputs["mean_image"]):
            geotiff.write_tiles(paths["mean_image"], scene, tiles, forms["mean_image"], "means")
    if "regions" in outputs:
        with stage("table"), writing(outputs["regions"]):
            statistics.write_table(paths["regions"], scene, table)
    if "polygons" in outputs:  # always anew, as the pixels may have been given another place
        place = forms["polygons"]
        run.on_tiles("outlines", partial(polygons.outline_tile, place), tiles)
        with stage("polygons"), writing(outputs["polygons"]):
            shared.copy_to(paths["polygons"])
            polygons.write_polygons(paths["polygons"], scene, place, tiles, table)
    finished = {}
    for kind, target in outputs.items():
        if SUFFIXES[kind] == TIFF and forms[kind].sidecar:
            finished[Path(f"{target}.aux.xml")] = path = paths[kind].with_suffix(".xml")
            with writing(target):
                path.write_text(forms[kind].sidecar, "utf-8")
        finished[target] = paths[kind]
    return finished


def _stamps(files: list[str]) -> list[tuple[int, int]]:
    """Return the files' sizes and times, but for statistics and overviews that a viewer may add."""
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
    if "polygons" in outputs:
        check_geopackage(outputs["polygons"])


def _plan_tiles(source: Source, options: RasterOptions) -> list[Tile]:
    """Divide the scene before any pixel is read, so that a bad option is refused at once."""
    settings = settings_before_reading(options, source.shape[1:])
    if settings.procedure.global_rules:
        raise ValueError(
            f"preset={settings.preset!r} decides over the whole image, so it cannot work in tiles;"
            " use 'quality' or 'speed'"
        )
    plan = make_plan(source.shape, 1, replace(settings, value_range=(0, 1)))  # for its geometry
    part_around = partial(pieces.part_around, plan=plan)
    tiles = divide_into_tiles(source.shape, options.tile_size, part_around)
    for tile in tiles:
        try:
            check_size(tuple(side.stop - side.start for side in part_around(tile.box)[1:]))
        except ValueError as error:
            raise ValueError(
                f"a tile with its halo is too large, as {error}; use a smaller tile_size or"
                " spatial_bandwidth"
            ) from None
    return tiles
