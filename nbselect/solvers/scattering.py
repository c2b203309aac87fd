"""Scattered starts for a likelihood that may have several peaks."""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.randomness import stream
from nbselect.solvers.likelihood import Likelihood, projected, restricted
from nbselect.solvers.newton import ascent


def scattered_starts(
    likelihood: Likelihood, weights: Floats, fits: Floats, count: int, turn: int
) -> Floats:
    """Shaped (members, count, parameters). Every mean that they give is possible."""
    family = likelihood.family
    rank = likelihood.rank
    random = stream("peaks", index=turn)
    owners, index = np.divmod(np.arange(len(fits) * count), count)
    own = likelihood.of(owners)
    weights = weights[owners]
    fits = fits[owners]
    starts = fits.copy()
    # The very first is the start of iteratively reweighted least squares, and so R's.
    plain = (index < 2) & (turn == 0)
    power = np.where(plain, 1 - index, random.choice([0, 0.5, 1], len(index)))
    spread = np.where(plain, 0, random.choice([2, 4, 6], len(index)))
    starts[:, :rank] = random_lines(own, weights, power, spread, random)
    if family.link_function.heavy_tailed:
        # Its other peaks are steep, and give up some rows.
        starts *= 30 ** (random.random(len(index)) * ~plain)[:, None]
    elif (spikes := (index > 1) & (index % 3 != 1)).any():
        starts[spikes, :rank] = _spikes(own.of(spikes), weights[spikes], fits[spikes], random)
    if family.shapes:
        shapes = np.broadcast_to(family.dispersed_shapes(likelihood.y), (1, len(family.shapes)))
        starts[index % 2 == 1, rank:] = likelihood.with_shapes(fits[:1, :rank], shapes)[:, rank:]
    impossible = np.arange(len(starts))
    for _ in range(12):
        impossible = impossible[~np.isfinite(own.value(starts[impossible], weights[impossible]))]
        if not len(impossible):
            break
        starts[impossible] += 0.4 * (fits - starts)[impossible]
    return starts.reshape(-1, count, fits.shape[1])


def random_lines(
    likelihood: Likelihood,
    weights: Floats,
    power: Floats,
    spread: Floats,
    random: np.random.Generator,
) -> Floats:
    """Least squares on the linked observations, favouring a few rows at random."""
    family = likelihood.family
    location = likelihood.location
    linked = family.rough_predictor(likelihood.y)
    pearson = family.pearson(likelihood.y, linked[None], np.zeros((1, len(family.shapes))))
    assert pearson is not None
    luck = np.exp(spread[:, None] * random.normal(size=weights.shape))
    favour = weights * pearson[1] ** power[:, None] * luck
    free = likelihood.location_projections(len(weights))
    gram = restricted(location.gram(favour), free)
    moments = projected(free, location.rmatvec(favour * location.without_offset(linked)))
    return projected(free, ascent(np.nan_to_num(gram), moments))


def _spikes(
    likelihood: Likelihood, weights: Floats, fits: Floats, random: np.random.Generator
) -> Floats:
    """Steep predictors that pass through one ill-fitted row and fall away from it."""
    location = likelihood.location
    members = np.arange(len(fits))
    eta = likelihood.eta(fits)
    linked = likelihood.family.rough_predictor(likelihood.y)
    pearson = likelihood.family.pearson(likelihood.y, eta, likelihood.shapes(fits))
    assert pearson is not None
    # An exponential race draws a row in proportion to its squared residual.
    race = np.nan_to_num(pearson[0] ** 2 * weights) / random.exponential(size=weights.shape)
    rows = race.argmax(axis=1)
    # From the design's mean row towards the one that was drawn, give or take.
    towards = location.rmatvec((np.arange(likelihood.n) == rows[:, None]) - 1 / likelihood.n)
    noise = random.normal(size=towards.shape) * random.random((len(fits), 1))
    towards += noise * np.linalg.norm(towards, axis=1, keepdims=True) / np.sqrt(likelihood.rank)
    free = likelihood.location_projections(len(fits))
    tilt = location.matvec(projected(free, towards))
    tilt = (tilt - tilt[members, rows, None]) / (tilt.std(axis=1, keepdims=True) + 1e-12)
    side = np.sign(linked[rows] - eta[members, rows])
    steepness = side * linked.std() * 30 ** random.random(len(fits))
    wanted = location.without_offset(linked)[rows, None] + steepness[:, None] * tilt
    return projected(free, location.least_squares(wanted))
