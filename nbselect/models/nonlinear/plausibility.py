"""Signs that the best fit of a curve follows noise: a wide search finds one in any data."""

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect.models.nonlinear.fit import CurveFit

_GAPS = 400
_STOPS = 8
_ZOOMS = 4
# In ranges of the response: how far beyond it the curve may go between two rows.
_WILD = 1.5
_LEVEL = 0.01
# A curve that leaves less than this share of the variance is not doubted, however few its rows.
_EVIDENT, _EVIDENT_IN_WAVES = 0.5, 0.02
_TURNS = 2


def doubts(fit: CurveFit, rank: int) -> list[str]:
    if not len(fit.landscape.guesses.free):
        return []
    return [note for note in (_wildness(fit), _flatness(fit, rank)) if note]


def _flatness(fit: CurveFit, rank: int) -> str | None:
    """The F test against a constant, allowing for a choice among many valleys.

    Under a constant the nonlinear parameters mean nothing, so the search is like one test at each
    of their values that the rows can tell apart (Davies, 1987). Bonferroni's bound allows for that.
    """
    y, weights, n = fit.problem.y, fit.weights, fit.curve.n
    rugged = fit.landscape.rugged
    columns = fit.curve.numeric_columns.values()
    # A wave can pass near any few rows, by many more frequencies and phases than there are rows.
    waves = rugged and min((_turns(fit, x) for x in columns), default=0) > _TURNS
    total = np.mean(weights * (y - np.average(y, weights=weights)) ** 2)
    if n <= rank or fit.variance < total * (_EVIDENT_IN_WAVES if waves else _EVIDENT):
        return None
    p_value = special.betainc((n - rank) / 2, max(rank - 1, 1) / 2, min(fit.variance / total, 1))
    tests = max((len(np.unique(x)) for x in columns), default=1) ** (rugged + waves)
    if p_value * tests < _LEVEL:
        return None
    return "The curve fits no better than it might fit noise, so its shape may be chance."


def _turns(fit: CurveFit, x: Floats) -> int:
    """How often the fitted means change direction along a predictor, within each level."""
    order = np.lexsort([x, *fit.curve.cells.values()])
    steps = np.diff(x[order])
    rising = np.sign(np.diff(fit.means[order]))
    rising = np.where(steps < 0, np.nan, rising)[rising != 0]
    return int(np.count_nonzero(rising[1:] * rising[:-1] < 0))


def _wildness(fit: CurveFit) -> str | None:
    """A pole or a spike between two rows fits them at no cost."""
    if not (fit.landscape.rugged or fit.curve.may_have_gaps):
        return None
    for name, x in fit.curve.numeric_columns.items():
        try:
            place = _wild_place(fit, name, x)
        except NbselectError:  # The column labels groups, or a function takes only the fitted rows.
            continue
        if place is not None:
            return (
                f"Between the rows, near {name} = {place:.4g}, the curve is undefined or far "
                "outside the data. Bounds can rule that out."
            )
    return None


def _wild_place(fit: CurveFit, name: str, x: Floats) -> float | None:
    """Looks along each gap between neighbours, and then ever closer where the curve bends most."""
    y = fit.problem.y
    order = np.lexsort([x, *fit.curve.cells.values()])
    gaps = np.flatnonzero(np.diff(x[order]) > 0)
    jumps = np.abs(np.diff(fit.means[order]))[gaps]
    gaps = gaps[np.argsort(-jumps)[:_GAPS]]
    if not len(gaps) or len(np.unique(x)) < 3:
        return None
    rows, low, high = order[gaps], x[order[gaps]], x[order[gaps + 1]]
    ends = np.concatenate([y, fit.means])
    for _ in range(_ZOOMS):
        grid = np.linspace(low, high, _STOPS + 1, axis=1)
        curve = fit.curve.take(np.repeat(rows, _STOPS + 1), {name: grid.ravel()})
        means = curve.values(fit.theta[None]).reshape(grid.shape)
        wild = ~(np.abs(means - (ends.min() + ends.max()) / 2) <= (_WILD + 0.5) * np.ptp(ends))
        # With other predictors, the far end of a gap is a combination that the data need not hold.
        wild &= ~wild[:, -1:]
        if wild.any():
            return float(grid[wild][0])
        sharpest = np.abs(np.diff(means, 2, axis=1)).argmax(axis=1)
        low, high = (grid[np.arange(len(grid)), sharpest + side] for side in (0, 2))
    return None
