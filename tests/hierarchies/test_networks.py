import numpy as np
import pytest
from scenes import patchwork
from steps import outcome_on

from pymsocl.backends.cpu import CpuBackend
from pymsocl.hierarchies import networks
from pymsocl.hierarchies.cues import measure_cues
from pymsocl.hierarchies.leaves import find_leaves
from pymsocl.hierarchies.pyramid import mean_pyramid
from pymsocl.hierarchies.ranking import make_graph

LENGTH, CHANCE = range(2)


def leaves_of(volume):
    return outcome_on(CpuBackend(1), volume, steps=find_leaves, spatial_bandwidth=8)[1]


@pytest.fixture(scope="module", params=[((90, 131), 3), ((70, 60), 7), ((35, 20, 40), 1)])
def leaves(request):
    return leaves_of(patchwork(*request.param, noise=6))


def log_odds(name, terms):
    """As the docstring of networks.py has it. The compiled logarithm is only within 0.001."""
    lines = networks.path_of(name).read_text().splitlines()[1:]
    floors, ceilings, *lines = (np.array(line.split(), float) for line in lines)
    values = np.log2(np.minimum(terms, ceilings) + floors)
    for inputs, _ in networks.layers_of(name):
        sums = lines[0] + values @ np.array(lines[1 : 1 + inputs])
        values, lines = np.maximum(sums, 0), lines[1 + inputs :]
    return sums[:, 0]


def described(leaves):
    """Each fragment's leaves, and its terms by name."""
    _, edges, rows = measure_cues(leaves, None, 1)
    first = len(leaves.contacts)
    return edges[first:], dict(zip(networks.TERMS["fragments"], rows[first:, 3:].T, strict=True))


def test_fragments_make_up_the_borders(leaves):
    edges, terms = described(leaves)
    found, expected = np.zeros((2, len(leaves.sizes), len(leaves.sizes)))
    np.add.at(found, tuple(edges.T), terms["length"])
    for axis in range(3):
        lines = leaves.labels.swapaxes(0, axis) - 1
        np.add.at(expected, (lines[1:], lines[:-1]), 1)
    assert np.array_equal(found, np.triu(expected + expected.T, 1))


def test_a_fragment_has_the_chance_that_its_network_gives(leaves):
    terms = np.column_stack(list(described(leaves)[1].values()))
    rows = measure_cues(leaves, networks.load("fragments"), 3).borders[len(leaves.contacts) :]
    odds = (1 + log_odds("fragments", terms) / 8).clip(0, 2) ** 8
    assert terms.min() >= 0
    assert np.allclose(rows[:, CHANCE] / rows[:, LENGTH], odds / (1 + odds), atol=0.02)
    assert np.ptp(rows[:, CHANCE] / rows[:, LENGTH]) > 0.5


def test_a_border_has_the_cost_that_its_network_gives(leaves):
    cues = measure_cues(leaves, networks.load("fragments"), 1)
    graph = make_graph(leaves, cues, networks.load("borders"))
    ends, terms = graph.describe()
    expected = dict(zip(map(frozenset, ends.tolist()), log_odds("borders", terms), strict=True))
    pairs, costs = graph.join_across(graph.choose_borders()[:1])
    assert costs[0] == pytest.approx(expected[frozenset(pairs[0].tolist())], abs=0.05)
    assert costs[0] == pytest.approx(min(expected.values()), abs=0.05)


@pytest.mark.parametrize("axis", [1, 2])
def test_terms_at_a_straight_edge(axis):
    image = np.full((1, 128, 128, 1), 60, np.uint8)
    image.swapaxes(0, axis)[64:] = 160
    terms = described(leaves_of(image))[1]
    on_it = terms["step"] > 50
    assert terms["length"][on_it].sum() == 128
    expected = {"step": 100, "gradient": 31.25, "leaf_brightness": 100, "chroma_step": 0}
    for name, value in (expected | {"brightness_4": 100, "alignment_4": 2, "line_4": 0}).items():
        assert np.allclose(terms[name][on_it], value, rtol=0.02, atol=0.01), name


def test_a_file_for_other_terms_is_refused(monkeypatch):
    monkeypatch.setitem(networks.TERMS, "borders", networks.TERMS["borders"][::-1])
    with pytest.raises(RuntimeError, match="not for this build"):
        networks.load.__wrapped__("borders")


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 37, 150), (5, 6, 70)])
def test_a_pyramid_of_one_value_has_it_even_where_nothing_counts(shape):
    counts = np.zeros((*shape, 1), np.float32)
    counts[0, :3, :4] = 2
    pyramid = mean_pyramid(counts * np.float32([7, -3]), counts, 3)
    assert [means.shape[:3] for means in pyramid[:3]] == [
        tuple(-(-side // step) for side in shape) for step in (1, 2, 4)
    ]
    assert all(np.allclose(means, [7, -3]) for means in pyramid)
