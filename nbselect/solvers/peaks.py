"""Look for a higher peak of a likelihood that is not concave, from scattered starts."""

from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.randomness import stream
from nbselect.linalg.grams import weighted_grams
from nbselect.solvers.likelihood import Likelihood, restricted
from nbselect.solvers.newton import ascent

_BATCH_CELLS = 1 << 16
_FEWEST, _MOST, _ROUNDS = 4, 96, 3
_KEPT, _LENDERS = 6, 128
# In log-likelihood: a start this far below a fit may still lead above it.
_REACH = 1.0
_RIVAL = 20.0
# Log-likelihoods closer than this belong to one peak.
_DISTINCT = 1e-4
# The most that one row of a regular fit holds of the information, or of the misfit.
_LEVERAGE, _MISFIT = 0.1, 0.1
# How far a regular fit's observed information may be from the expected, in any direction.
_BENT = 0.35


def is_irregular(likelihood: Likelihood, fits: Floats, weights: Floats) -> Bools:
    """Peaks multiply where a few rows steer the fit, or where the model is far from the data."""
    family, y, rank = likelihood.family, likelihood.y, likelihood.rank
    if family.has_one_peak or not rank:
        return np.zeros(len(fits), dtype=bool)
    eta, shapes = likelihood.predictor(fits), fits[:, rank:]
    pearson = family.pearson(y, eta, shapes)
    assert pearson is not None
    free = likelihood.projections(len(fits))[:, :rank, :rank]
    fisher = np.nan_to_num(pearson[1] * weights)
    expected = restricted(weighted_grams(likelihood.matrix, fisher), free)
    sizes, vectors = np.linalg.eigh(np.nan_to_num(expected))
    root = free @ vectors / np.sqrt(np.abs(sizes))[:, None, :]
    leverage = (((likelihood.matrix @ root) ** 2).sum(axis=2) * fisher).max(axis=1)
    if family.is_concave:
        # Only the shape can make a second peak, by giving up a row that the first one follows.
        return np.asarray(~(leverage < 0.5))
    observed = likelihood.evaluate(fits, weights)[2][:, :rank, :rank]
    bent = np.linalg.eigvalsh(np.nan_to_num(root.mT @ (observed - expected) @ root))
    squares = pearson[0] ** 2 * weights
    regular = (leverage < _LEVERAGE) & (np.abs(bent).max(axis=1) < _BENT)
    return np.asarray(~(regular & (squares.max(axis=1) < _MISFIT * squares.sum(axis=1))))


def is_rivalled(likelihood: Likelihood, fits: Floats, weights: Floats, peaks: Floats) -> Bools:
    """Whether some peak of the full data comes near enough to each fit to hide a higher one."""
    rivals = [_heights(likelihood, np.tile(peak, (len(fits), 1)), weights) for peak in peaks]
    return np.asarray(np.max(rivals, axis=0) > _heights(likelihood, fits, weights) - _RIVAL)


def highest(
    likelihood: Likelihood,
    weights: Floats,
    fits: Floats,
    converged: Bools,
    known: Floats | None = None,
) -> tuple[Floats, Bools, Floats]:
    """The best fits, which of them converged, and the other peaks of the first member.

    `known` holds peaks of a related likelihood. A member gets more starts for as long as
    they lead to new heights.
    """
    fits, converged = fits.copy(), converged.copy()
    best = _heights(likelihood, fits, weights)
    members, others = np.arange(len(fits)), {float(best[0]): fits[0].copy()}

    def improve(members: Ints, starts: Floats) -> tuple[Bools, Bools]:
        """Which members rose, and which met any other peak."""
        found, heights = _climb(likelihood, weights, members, starts)
        if members[0] == 0:
            others.update(zip(heights[0], found[0], strict=True))
        top, before = heights.max(axis=1), best[members]
        better = (top > before + _DISTINCT) | (~converged[members] & (top > before - _DISTINCT))
        fits[members[better]] = found[better, heights[better].argmax(axis=1)]
        best[members[better]], converged[members[better]] = top[better], True
        elsewhere = np.isfinite(heights) & (np.abs(heights - before[:, None]) > _DISTINCT)
        return better, elsewhere.any(axis=1)

    for turn in range(_ROUNDS):
        count = int(np.clip(_BATCH_CELLS // weights[members].size, _FEWEST * (1 + turn), _MOST))
        if likelihood.family.is_concave:
            count = 2
        starts = _starts(likelihood.of(members), weights[members], fits[members], count, turn)
        if known is not None and not turn:
            starts = np.hstack([starts, np.broadcast_to(known, (len(members), *known.shape))])
        better, several = improve(members, starts)
        members = members[better | (several & (turn == 0))]
        if not len(members) or likelihood.family.is_concave:
            break
    if len(fits) > 1 and turn:
        borrowed, heights = _borrowed(likelihood, weights, fits)
        if len(members := np.flatnonzero(heights > best - _REACH)):
            improve(members, borrowed[members, None])
    levels = np.sort([height for height in others if height > -np.inf])[::-1]
    lower = levels[1:][-np.diff(levels) > _DISTINCT][:_KEPT]
    return fits, converged, np.reshape([others[level] for level in lower], (-1, fits.shape[1]))


def _borrowed(likelihood: Likelihood, weights: Floats, fits: Floats) -> tuple[Floats, Floats]:
    """For each member the best of the others' fits, so that none stays below one nested in it."""
    free, starts = likelihood.projections(len(fits)), fits.copy()
    best = np.full(len(fits), -np.inf)
    for lender, fit in enumerate(fits[:_LENDERS]):
        heights = _heights(likelihood, offered := free @ fit, weights)
        heights[lender] = -np.inf
        starts[heights > best] = offered[heights > best]
        best = np.maximum(best, heights)
    return starts, best


def _climb(
    likelihood: Likelihood, weights: Floats, members: Ints, starts: Floats
) -> tuple[Floats, Floats]:
    """From starts shaped (members, count, parameters). A search that fails has no height."""
    owners, found = np.repeat(members, starts.shape[1]), starts.reshape(-1, starts.shape[2]).copy()
    heights, size = np.empty(len(owners)), max(4 * _BATCH_CELLS // weights.shape[1], 1)
    options = replace(likelihood.options, evaluations=80)
    for first in range(0, len(owners), size):
        part = slice(first, first + size)
        own, rows = likelihood.of(owners[part]), weights[owners[part]]
        found[part], settled = own.climb(found[part], rows, options)
        if likelihood.family.link == "sqrt":
            settled &= ((own.predictor(found[part]) >= 0) | (rows == 0)).all(axis=1)
        heights[part] = np.where(settled, _heights(own, found[part], rows), -np.inf)
    return found.reshape(starts.shape), heights.reshape(starts.shape[:2])


def _heights(likelihood: Likelihood, fits: Floats, weights: Floats) -> Floats:
    """The log-likelihood, or with a dispersion its normal approximation, up to a constant."""
    value = likelihood.value(fits, weights)
    if likelihood.family.has_dispersion:
        value = -0.5 * weights.sum(axis=1) * np.log(-value)
    return np.nan_to_num(value, nan=-np.inf, neginf=-np.inf)


def _starts(likelihood: Likelihood, weights: Floats, fits: Floats, count: int, turn: int) -> Floats:
    """Shaped (members, count, parameters). Every mean that they give is possible."""
    family, rank, random = likelihood.family, likelihood.rank, stream("peaks", index=turn)
    owners, index = np.divmod(np.arange(len(fits) * count), count)
    own, weights, fits = likelihood.of(owners), weights[owners], fits[owners]
    starts, spikes = fits.copy(), (index > 1) & (index % 3 != 1)
    # The very first is the start of iteratively reweighted least squares, and so R's.
    plain = (index < 2) & (turn == 0)
    power = np.where(plain, 1 - index, random.choice([0, 0.5, 1], len(index)))
    spread = np.where(plain, 0, random.choice([2, 4, 6], len(index)))
    starts[:, :rank] = _lines(own, weights, power, spread, random)
    if family.link == "cauchit":
        # Its other peaks are steep, and give up some rows.
        starts *= 30 ** (random.random(len(index)) * ~plain)[:, None]
    elif spikes.any():
        starts[spikes, :rank] = _spikes(own.of(spikes), weights[spikes], fits[spikes], random)
    starts[index % 2 == 1, rank:] = np.log1p(likelihood.y.values.max())  # A theta of 1.
    lost = np.arange(len(starts))
    for _ in range(12):
        lost = lost[~np.isfinite(own.value(starts[lost], weights[lost]))]
        if not len(lost):
            break
        starts[lost] += 0.4 * (fits - starts)[lost]
    return starts.reshape(-1, count, fits.shape[1])


def _lines(
    likelihood: Likelihood,
    weights: Floats,
    power: Floats,
    spread: Floats,
    random: np.random.Generator,
) -> Floats:
    """Least squares on the linked observations, favouring a few rows at random."""
    family, y, rank = likelihood.family, likelihood.y, likelihood.rank
    near = family.rough_predictor(y)
    pearson = family.pearson(y, near[None], np.zeros((1, len(family.shapes))))
    assert pearson is not None
    luck = np.exp(spread[:, None] * random.normal(size=weights.shape))
    favour = weights * pearson[1] ** power[:, None] * luck
    free = likelihood.projections(len(weights))[:, :rank, :rank]
    gram = restricted(weighted_grams(likelihood.matrix, favour), free)
    moments = free @ ((favour * (near - likelihood.offset)) @ likelihood.matrix)[..., None]
    return np.asarray(free @ ascent(np.nan_to_num(gram), moments[..., 0])[..., None])[..., 0]


def _spikes(
    likelihood: Likelihood, weights: Floats, fits: Floats, random: np.random.Generator
) -> Floats:
    """Steep predictors that pass through one ill-fitted row and fall away from it."""
    family, matrix, rank = likelihood.family, likelihood.matrix, likelihood.rank
    eta, near = likelihood.predictor(fits), family.rough_predictor(likelihood.y)
    pearson = family.pearson(likelihood.y, eta, fits[:, rank:])
    assert pearson is not None
    # An exponential race draws a row in proportion to its squared residual.
    race = np.nan_to_num(pearson[0] ** 2 * weights) / random.exponential(size=weights.shape)
    rows, members = race.argmax(axis=1), np.arange(len(fits))
    free = likelihood.projections(len(fits))[:, :rank, :rank]
    towards = matrix[rows] - matrix.mean(axis=0)
    noise = random.normal(size=towards.shape) * random.random((len(fits), 1))
    towards += noise * np.linalg.norm(towards, axis=1, keepdims=True) / np.sqrt(rank)
    tilt = (free @ towards[..., None])[..., 0] @ matrix.T
    tilt = (tilt - tilt[members, rows, None]) / (tilt.std(axis=1, keepdims=True) + 1e-12)
    steepness = (
        np.sign(near[rows] - eta[members, rows]) * near.std() * 30 ** random.random(len(fits))
    )
    wanted = (near - likelihood.offset)[rows, None] + steepness[:, None] * tilt
    return np.asarray(free @ (wanted @ matrix)[..., None])[..., 0]
