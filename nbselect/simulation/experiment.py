"""`bias_variance`: fit every candidate to many data sets drawn from a known truth."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError, blaming, positive_number, quiet, whole_number
from nbselect._utils.limits import MAX_SIMULATED_CELLS, check_limit
from nbselect._utils.phrases import counted, listing
from nbselect._utils.progress import Task, finish, share_of
from nbselect._utils.randomness import stream
from nbselect.data.table import Table
from nbselect.formula.syntax import Name
from nbselect.inference.candidates.listed_set import ListedSet
from nbselect.inference.candidates.sample import common_sample
from nbselect.models.candidates.candidate import Candidate, FormulaCandidate
from nbselect.models.candidates.naming import named_candidates
from nbselect.resampling.assignment import FoldAssigner
from nbselect.simulation.along import along
from nbselect.simulation.draws import (
    RUNAWAY_RANGES,
    SCHEME_LABELS,
    Validated,
    cross_validate,
    figures_by_draw,
    select,
    summarised,
)
from nbselect.simulation.replicates import Replicates, check_replicable, replicate
from nbselect.simulation.result import Simulation
from nbselect.simulation.truth import Truth, continuous_columns, read_design

_REFITTED_DRAWS = 200


@quiet
def bias_variance(
    truth: Callable[[Any], Any],
    candidates: object,
    design: object,
    *,
    sigma: float,
    draws: int = 1000,
    seed: int = 0,
) -> Simulation:
    """Fit candidates to many data sets `y = truth(design) + noise`.

    Parameters
    ----------
    truth : callable
        Gives the mean of each row, from the design in the form in which it was given.
    candidates : dict or list
        Formulas, or unweighted `lm` and `nls` candidates, all for one plain response.
    design : table or array
        The predictors. Formulas call a lone array `x`.
    sigma : float
        The standard deviation of the noise, which is normal.
    draws : int, default 1000
        The number of data sets.
    seed : int, default 0
        For the noise and the folds.

    Returns
    -------
    Simulation

    See Also
    --------
    BiasVariance : The same, with sliders.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). The Elements of Statistical Learning,
    2nd edition, section 7.3. Springer.

    Examples
    --------
    >>> import numpy as np
    >>> from nbselect import bias_variance
    >>> candidates = {"line": "y ~ x", "cubic": "y ~ poly(x, 3)"}
    >>> simulation = bias_variance(np.sin, candidates, np.linspace(0, 6, 40), sigma=0.3)
    >>> simulation.table[["bias2", "variance"]].round(2)
           bias2  variance
    model
    line    0.19      0.00
    cubic   0.00      0.01
    """
    named = named_candidates(candidates)
    sigma = positive_number("sigma", sigma)
    seed = whole_number("seed", seed)
    experiment = Experiment(*read_design(truth, design), named, draws)
    return finish(experiment.run(sigma, seed), "Simulating")


class Experiment:
    """Candidates on one design. Making one checks them, and `run` does the work."""

    def __init__(
        self,
        truth: Truth,
        design: pd.DataFrame,
        candidates: dict[str, Candidate],
        draws: int,
    ) -> None:
        self._truth = truth
        self._design = design
        self._draws = whole_number("draws", draws, least=2)
        check_limit(
            self._draws * len(design) * len(candidates),
            MAX_SIMULATED_CELLS,
            "simulated values (draws × rows × candidates)",
            "Lower draws.",
        )
        self._means = truth(design)
        self._response = _response_name(candidates)
        # Fits to nearly the truth are the best starts for all the draws, and depend on none.
        scale = np.ptp(self._means) or np.abs(self._means).max() or 1
        jitter = 1e-4 * scale * stream("starts").standard_normal(len(design))
        table = Table(design.assign(**{self._response: self._means + jitter}))
        sample = common_sample(candidates, table)
        if len(sample.rows) < len(design):
            raise NbselectError(f"The design must be complete. {sample.notes[0]}")
        self.models = ListedSet(candidates, table, sample).representatives
        for name, model in self.models.items():
            with blaming(name):
                check_replicable(model)
        self._continuous = continuous_columns(design, candidates.values())

    def run(self, sigma: float, seed: int) -> Task[Simulation]:
        means = self._means
        noise = sigma * stream("noise", seed).standard_normal((self._draws, len(means)))
        responses = means + noise
        fits = {}
        for name, model in self.models.items():
            fits[name] = replicate(model, responses)
            yield 0.0
        closed_form = all(fit.closed_form for fit in fits.values())
        used = self._draws if closed_form else min(self._draws, _REFITTED_DRAWS)
        validated = yield from self._cross_validate(fits, responses[:used], seed)

        rows = {}
        by_draw = {}
        notes = []
        for name, fit in fits.items():
            k = self.models[name].k
            figures = figures_by_draw(fit, k, responses, means, sigma)
            rows[name] = {"k": int(k)} | summarised(fit, figures, validated[name], means, sigma)
            by_draw[name] = figures | {
                column: np.pad(scores, (0, self._draws - used), constant_values=np.nan)
                for column, scores in validated[name].scores.items()
            }
            notes += _notes(name, fit, validated[name])
        if used < self._draws:
            notes.append(
                f"Cross-validation refits nonlinear models, so it uses the first {used} draws."
            )
        picked, selection = select(by_draw)
        table = pd.DataFrame.from_dict(rows, orient="index").join(picked).rename_axis("model")
        curves = along(self._truth, self._design, self._continuous, fits, self._response, noise[0])
        return Simulation(len(means), sigma, self._draws, table, selection, notes, curves)

    def _cross_validate(
        self, fits: dict[str, Replicates], responses: Floats, seed: int
    ) -> Task[dict[str, Validated]]:
        cells = {
            name: codes for model in self.models.values() for name, codes in model.cells.items()
        }
        assigner = FoldAssigner(len(self._means), cells.values(), None, None)
        # Beside a model that is refitted, one with a closed form takes no time.
        slow = [name for name, fit in fits.items() if not fit.closed_form] or list(fits)
        validated = {}
        done = 0.0
        for name, fit in fits.items():
            share = (name in slow) / len(slow)
            task = cross_validate(fit, assigner, responses, seed)
            validated[name] = yield from share_of(task, done, share)
            done += share
        return validated


def _response_name(candidates: dict[str, Candidate]) -> str:
    sides = {c.left if isinstance(c, FormulaCandidate) else None for c in candidates.values()}
    left = sides.pop()
    if sides or not isinstance(left, Name):
        raise NbselectError(
            "Every candidate must be a formula for the same plain response, as in y ~ x."
        )
    return left.name


def _notes(name: str, fit: Replicates, validated: Validated) -> list[str]:
    notes = []
    failed = np.asarray(np.isnan(fit.fitted).any(axis=1))
    if count := int(failed.sum()):
        notes.append(
            f"{name} did not converge in {counted(count, 'draw')}, which its figures leave out."
        )
    if count := int(fit.runaway.sum()):
        notes.append(
            f"In {counted(count, 'draw')} a parameter of {name} runs away, with no finite "
            "or unique estimate. The figures include those fits, at the limit of the curve."
        )
    far = {column: rows.sum() for column, rows in validated.runaway.items()}
    unscored = {
        column: (np.isnan(scores) & ~validated.runaway[column] & ~failed[: len(scores)]).sum()
        for column, scores in validated.scores.items()
    }
    if any(far.values()):
        notes.append(
            f"In some draws a held-out prediction of {name} runs away, missing by over "
            f"{RUNAWAY_RANGES} times the range of the data. They would swamp the mean and SD of "
            f"cross-validation, which leave them out and so are too low: {_by_scheme(far)}."
        )
    if any(unscored.values()):
        notes.append(
            f"The cross-validation of {name} leaves out draws in which a training set could not "
            f"be fitted, or could not predict a row: {_by_scheme(unscored)}."
        )
    return notes


def _by_scheme(counts: dict[str, int]) -> str:
    return listing(
        f"{count:,} for {SCHEME_LABELS[c].removesuffix(' CV').lower()}"
        for c, count in counts.items()
        if count
    )
