"""Trains a network of pymsocl/hierarchies/networks.py, by Adam with weight decay."""

import numpy as np

BATCH = 1024
LEARNING_RATE = 0.006
WARM_UP_STEPS = 100
CEILING_QUANTILE = 0.999
"""Terms are held to the range that was fitted, so that strange images get no strange costs."""


def train(
    examples: np.ndarray, layers: list[tuple[int, int]], steps: int, decay: float
) -> list[np.ndarray]:
    """An example is a row of: the chance that it is real, how much it counts, and its terms.

    Returns the lines of the network's file.
    """
    rng = np.random.default_rng(0)
    real, terms = examples[:, :1], examples[:, 2:]
    some = terms[rng.integers(len(terms), size=50_000)]
    # Under its floor a term hardly matters, as values so small are mostly noise.
    floors = 0.15 * np.median(some, axis=0) + 0.01 * some.mean(axis=0)
    ceilings = np.quantile(some, CEILING_QUANTILE, axis=0).astype(np.float32)

    def inputs(rows: np.ndarray) -> np.ndarray:
        return np.log2(np.minimum(rows, ceilings) + floors)

    means, deviations = inputs(some).mean(axis=0), inputs(some).std(axis=0)
    # The first row of a layer has its biases.
    network = [
        np.float32(np.vstack([np.zeros(units), rng.normal(0, count**-0.5, (count, units))]))
        for count, units in layers
    ]
    momenta, squares = ([np.zeros_like(layer) for layer in network] for _ in range(2))
    for step, batch in enumerate(_batches(examples[:, 1], steps, rng)):
        rate = LEARNING_RATE * min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
        slopes = _slopes(network, (inputs(terms[batch]) - means) / deviations, real[batch])
        for layer, slope, momentum, square in zip(network, slopes, momenta, squares, strict=True):
            momentum += 0.1 * (slope - momentum)
            square += 0.01 * (slope * slope - square)
            layer[1:] *= 1 - rate * decay
            layer -= rate * momentum / (np.sqrt(square) + 1e-8)

    first = network[0]
    first[1:] /= deviations[:, None]
    first[0] -= means @ first[1:]
    for layer in network:  # the weights of unused units decay to denormals, which are slow
        layer[abs(layer) < 1e-6] = 0
    return [floors, ceilings, *(line for layer in network for line in layer)]


def _batches(importance: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """Each example comes as often as it counts."""
    ends = np.cumsum(importance, dtype=np.float64)
    drawn = np.searchsorted(ends, np.linspace(0, ends[-1], steps * BATCH, endpoint=False))
    return rng.permutation(drawn).reshape(steps, BATCH)


def _slopes(network: list[np.ndarray], inputs: np.ndarray, real: np.ndarray) -> list[np.ndarray]:
    """Of the cross-entropy, by back-propagation."""
    values = [inputs]
    for layer in network:
        sums = layer[0] + values[-1] @ layer[1:]
        values.append(np.maximum(sums, 0))
    error, slopes = (0.5 + 0.5 * np.tanh(sums / 2) - real) / len(real), []
    for layer, below in zip(network[::-1], values[-2::-1], strict=True):
        slopes.append(np.vstack([error.sum(axis=0), below.T @ error]))
        error = error @ layer[1:].T * (below > 0)
    return slopes[::-1]
