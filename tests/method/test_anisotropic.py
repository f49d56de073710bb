"""Anisotropic kernels: each stage against float64, and what the parameters do."""

import hashlib

import matplotlib.pyplot as plt
import numpy as np
import pytest
import reference
import reference_anisotropic as plain
from scenes import known_shapes, made_of_integers, noisy_line, patchwork
from steps import Steps

import pymsocl
from pymsocl import Anisotropic
from pymsocl.backends.cpu import CpuBackend
from pymsocl.backends.grid import SUBSTEPS
from pymsocl.cli import main
from pymsocl.method.dense import overwrite_with_modes
from pymsocl.method.density import RANGE_WIDTH, download_kernels, sample_density
from pymsocl.method.seeking import Seeds, seek_modes
from pymsocl.options.keywords import RegionOptions, VolumeOptions
from pymsocl.video.segmentation import VideoOptions

SAMPLINGS = pytest.mark.parametrize("sampling", ["adaptive", "dense"])
CASES = {
    "image": ((30, 41), {}),
    "parameters": ((30, 41), {"kernel": Anisotropic(scale=1.3, eccentricity=1.9)}),
    "fixed colour": ((30, 41), {"kernel": Anisotropic(scale=0.8, tie_color=False)}),
    "lattice": ((50, 70), {"spatial_bandwidth": 11.3}),
    "volume": ((9, 14, 19), {"spacing": (1.7, 1, 1.1)}),
    "video": ((9, 14, 19), {"temporal_bandwidth": 2.3}),
}


class Fitted:
    """An image with its fitted kernels, in the reference's units."""

    def __init__(self, make_backend, case, **more):
        shape, options = CASES[case]
        options = {"spatial_bandwidth": 4.3, "kernel": "anisotropic", **options, **more}
        kind = {"volume": VolumeOptions, "video": VideoOptions}.get(case, RegionOptions)
        self.steps = steps = Steps(make_backend, patchwork(shape, patches=25), kind=kind, **options)
        self.density = sample_density(steps.run, steps.pixels)
        kernels, self.axes = download_kernels(steps.backend, self.density), len(shape)
        self.lengths = np.array(self.density.grid.bandwidth[-self.axes :])
        self.reach = steps.hr * RANGE_WIDTH
        self.places = np.indices(self.density.grid.shape[-self.axes :]).reshape(self.axes, -1).T
        self.places = self.places / self.lengths
        self.colours = kernels.colours.reshape(-1, 3).astype(float) / self.reach
        self.reaches2 = kernels.range2.ravel() / self.reach**2
        self.inverses = kernels.inverses.reshape(-1, self.axes, self.axes)
        self.inverses = self.inverses * np.outer(self.lengths, self.lengths)

    def climb(self, sample, steps):
        kernels = self.places, self.colours, self.inverses, self.reaches2
        start = self.places[sample], self.colours[sample]
        place, colour = plain.climb(*kernels, *start, steps, 1 / RANGE_WIDTH)
        return np.r_[place, colour * RANGE_WIDTH]


@pytest.mark.parametrize("case", CASES)
def test_kernels_are_those_of_the_reference(make_backend, case):
    fitted = Fitted(make_backend, case)
    parameters, step = fitted.steps.settings.kernel, 1 / fitted.lengths
    shortest = 1 / 3 if case == "lattice" else step[-2:].min()
    alpha = 1 - parameters.static_bias * (case == "video")
    errors = []
    for sample in range(0, len(fitted.places), 7):
        matrix = plain.estimate(fitted.places, fitted.colours, sample, step, shortest)
        matrix, growth = plain.modulate(
            matrix, shortest, parameters.scale, parameters.eccentricity, alpha
        )
        ratios = np.linalg.eigvals(matrix @ fitted.inverses[sample])
        errors.append(
            abs(np.r_[ratios, fitted.reaches2[sample] / growth**parameters.tie_color] - 1).max()
        )
    assert np.percentile(errors, 98) < 1e-3  # rounding may put a sample across a kernel's edge
    assert np.ptp(np.log(np.linalg.cond(fitted.inverses))) > 1


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("count", "share", "tolerance"), [(1, 98, 0.015), (4, 80, 0.06)])
def test_a_kernel_climbs_as_in_the_reference(make_backend, case, count, share, tolerance):
    fitted = Fitted(make_backend, case, max_iter=count)
    steps, lattice = fitted.steps, fitted.steps.layout.lattice
    samples = np.arange(0, len(fitted.places), 17)
    starts = np.column_stack(np.unravel_index(samples, lattice.shape)) * SUBSTEPS
    colours = np.rint(fitted.colours[samples] * fitted.reach)
    on = steps.pixels._replace(grid=lattice)
    found = seek_modes(steps.run, on, Seeds(samples, starts, starts, colours), fitted.density)
    places = found.positions[:, -fitted.axes :] / SUBSTEPS / fitted.lengths
    errors = np.c_[places, found.colours / steps.hr] - [fitted.climb(n, count) for n in samples]
    assert np.percentile(np.linalg.norm(errors, axis=1), share) < tolerance
    assert np.abs(found.colours - colours).mean() > 0.05 * steps.hr


@pytest.mark.parametrize("case", ["image", "parameters", "video"])
@pytest.mark.parametrize(("count", "share", "tolerance"), [(1, 98, 0.015), (4, 80, 0.06)])
def test_each_pixel_climbs_as_in_the_reference(make_backend, case, count, share, tolerance):
    fitted = Fitted(make_backend, case, max_iter=count)
    steps = fitted.steps
    modes = overwrite_with_modes(steps.run, steps.pixels)
    found = modes.swapaxes(1, 2).reshape(-1, 3)[::17] / steps.hr
    expected = [fitted.climb(n, count)[-3:] for n in range(0, len(fitted.places), 17)]
    assert np.percentile(np.linalg.norm(found - expected, axis=1), share) < tolerance


@pytest.mark.parametrize(
    ("shape", "bands", "bandwidth"),
    [((1, 1), 3, 2), ((67, 1), 3, 9), ((61, 150), 3, 7), ((30, 33), 3, 1e9), ((9, 21, 35), 6, 4)],
)
def test_every_build_gives_the_same_kernels_and_clusters(make_backend, shape, bands, bandwidth):
    def outcomes(make):
        options = {"spatial_bandwidth": bandwidth, "kernel": "anisotropic", "max_iter": 6}
        steps = Steps(make, patchwork(shape, bands, noise=6), **options)
        density = sample_density(steps.run, steps.pixels)
        yield from download_kernels(steps.backend, density)
        yield from steps.clusters()[:3]
        yield overwrite_with_modes(steps.run, steps.pixels)

    pairs = zip(outcomes(make_backend), outcomes(lambda _: CpuBackend(1, "baseline")), strict=True)
    for found, expected in pairs:
        assert np.array_equal(found, expected)


@pytest.mark.parametrize(
    ("value_range", "expected"), [((0, 255), "a481d6ff45187456"), (None, "f5d9fbc50146525f")]
)
def test_anisotropic_labels_are_those_of_this_release_on_every_machine(value_range, expected):
    """A change here belongs in the changelog."""
    image, digest = made_of_integers(), hashlib.sha256()
    for sampling in ("adaptive", "dense"):
        labels = pymsocl.segment(
            image, kernel="anisotropic", sampling=sampling, value_range=value_range
        ).labels
        digest.update(labels.astype("<i4"))
    assert digest.hexdigest()[:16] == expected


def test_a_photo_has_the_same_labels_on_opencl(data, opencl):
    photo = pymsocl.read_image(data / "photos" / "courtyard.jpg")
    labels = (
        pymsocl.segment(photo, kernel="anisotropic", device=d).labels for d in ("cpu", opencl)
    )
    assert np.array_equal(*labels)


@SAMPLINGS
def test_known_shapes_are_recovered(sampling):
    image, truth = known_shapes(height=200, width=300)
    labels = pymsocl.segment(image, kernel="anisotropic", sampling=sampling, min_size=20).labels
    assert np.array_equal(labels, reference.in_raster_order(truth))


@SAMPLINGS
def test_a_noisy_line_is_in_few_pieces_before_merging(sampling):
    options = {"spatial_bandwidth": 8, "range_bandwidth": 8, "kernel": "anisotropic"}
    pieces = [
        reference.pieces_before_merging(
            pymsocl.smooth(image, sampling=sampling, **options), line, 8
        )
        for image, line in (noisy_line(seed, noise=8) for seed in range(8))
    ]
    assert np.mean(pieces) <= 3


@SAMPLINGS
def test_masked_values_change_nothing(sampling):
    image, mask = patchwork((70, 90))[0], patchwork((70, 90), 1, seed=4, noise=0)[0, ..., 0] > 100
    options = {"kernel": "anisotropic", "sampling": sampling, "spatial_bandwidth": 10, "mask": mask}
    labels = pymsocl.segment(image, **options).labels
    assert np.array_equal(labels > 0, mask)
    assert np.array_equal(labels, pymsocl.segment(image * mask[..., None], **options).labels)


def along_a_line(**parameters):
    """The semi-axes, long direction and range bandwidth of a kernel on a line 5 pixels wide."""
    y, x = np.indices((81, 81))
    image = np.uint8(60 + 120 * (abs(2 * (y - 40) - (x - 40)) < 6))
    found = pymsocl.fit_kernels(
        image, spatial_bandwidth=7, range_bandwidth=5, kernel=Anisotropic(**parameters)
    )
    volume, shape, turn = found.volume[40, 40], found.shape[40, 40], found.orientation[40, 40]
    assert np.allclose(volume * turn * shape @ turn.T, found.matrices[40, 40])
    assert shape.prod() == pytest.approx(1)
    return np.sqrt(volume * shape), turn[:, 0], found.range_bandwidths[40, 40]


def test_the_parameters_push_as_documented():
    axes, direction, colour = along_a_line()
    assert abs(direction @ [1, 2]) == pytest.approx(5**0.5, rel=0.01)
    assert axes[0] > 3 * axes[1]
    assert along_a_line(eccentricity=1)[0][0] < axes[0] < along_a_line(eccentricity=1.8)[0][0]
    assert along_a_line(scale=1.5)[0] == pytest.approx(1.5 * axes, rel=1e-3)
    assert along_a_line(scale=1.5)[2] == pytest.approx(1.5 * colour, rel=1e-3)
    assert along_a_line(tie_color=False)[2] == pytest.approx(5 * RANGE_WIDTH)
    assert colour > 1.2 * 5 * RANGE_WIDTH


def test_the_plot_draws_the_kernels_that_count():
    mask = np.indices((60, 90))[1] < 50
    found = pymsocl.fit_kernels(patchwork((60, 90))[0], spatial_bandwidth=5, mask=mask)
    assert np.array_equal(np.isfinite(found.volume), mask)
    drawn = found.plot(every=10).collections[-1]
    plt.close("all")
    x, y = np.int_(drawn.get_offsets()).T
    assert (len(x), x.max()) == (6 * 5, 45)
    turn = np.radians(drawn.get_angles())
    tips = np.c_[np.sin(turn), np.cos(turn)] * drawn.get_widths()[:, None] / 2
    assert np.allclose(
        np.einsum("ni,nij,nj->n", tips, np.linalg.inv(found.matrices[y, x]), tips), 1
    )


def test_the_commands_take_the_parameters(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.imsave("in.png", image := patchwork((60, 90), noise=9)[0])
    flags = ["--kernel-scale", "0.7", "--eccentricity", "2", "--fixed-color"]
    assert main(["segment", "in.png", "--labels", "out.tif", *flags]) == 0
    kernel = Anisotropic(scale=0.7, eccentricity=2, tie_color=False)
    expected = pymsocl.segment(image, kernel=kernel).labels
    assert np.array_equal(pymsocl.read_image("out.tif"), expected)
    assert not np.array_equal(pymsocl.segment(image, kernel="anisotropic").labels, expected)
    assert main(["segment", "in.png", "-o", "out.png", "--kernel", "gaussian", *flags]) == 2
    assert main(["kernels", "in.png", "-o", "kernels.png", *flags]) == 0
    assert pymsocl.read_image("kernels.png").shape[1] == 800


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda image: pymsocl.segment(image, kernel="flat"), "gaussian, anisotropic"),
        (lambda image: Anisotropic(scale=9), "scale=9.0 must be from 0.5 to 2"),
        (lambda image: Anisotropic(eccentricity=np.nan), "eccentricity=nan"),
        (lambda image: Anisotropic(tie_color="no"), "True or False"),
        (lambda image: pymsocl.fit_kernels(image, kernel="gaussian"), "same everywhere"),
        (
            lambda image: pymsocl.segment(
                image, kernel="anisotropic", preset="paper-quality", spatial_bandwidth=60
            ),
            "smaller spatial_bandwidth",
        ),
    ],
)
def test_bad_kernels_are_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(np.zeros((200, 200)))
