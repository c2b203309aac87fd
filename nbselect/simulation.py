"""`bias_variance`: what model selection does when the truth is known."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nbselect.arrays import Floats
from nbselect.errors import NbselectError, blaming, positive_number, quiet, whole_number
from nbselect.formula.syntax import Name
from nbselect.formula.table import Table
from nbselect.limits import MAX_SIMULATED_CELLS, check_limit
from nbselect.models.candidate import Candidate, FormulaCandidate
from nbselect.models.replicates import Replicates, replicate
from nbselect.phrases import counted
from nbselect.randomness import stream
from nbselect.selection.dealing import Dealer
from nbselect.selection.draws import (
    cross_validate,
    figures_by_draw,
    known_draws,
    select,
    summarised,
    validated_draws,
)
from nbselect.selection.pool import ListedPool
from nbselect.selection.sample import common_sample, named_candidates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Truth = Callable[[Any], Any]
_GRID = 61
_CURVES_KEPT = 20


@dataclass(frozen=True, eq=False)
class Along:
    """Fits along the first numeric predictor; `curves` holds a few single fits."""

    name: str
    response: str
    x: Floats
    truth: Floats
    mean: dict[str, Floats]
    variance: dict[str, Floats]
    curves: dict[str, Floats]
    sample: tuple[Floats, Floats]


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    n: int
    sigma: float
    draws: int
    _table: pd.DataFrame
    _selection: pd.DataFrame
    _notes: list[str]
    along: Along

    @property
    def table(self) -> pd.DataFrame:
        """By candidate, averaged over the design and the draws.

        bias2, variance, mse: of the fitted curve; mse is their sum.
        noise, prediction_error: sigma squared, and that plus mse.
        training_error, r2, new_r2: on the fitted data, and R-squared on new data.
        cv_2, cv_5, cv_10, cv_loo: cross-validation, each with its own `_bias` and `_sd`.
        kl: -2 times the expected log-likelihood of new data, which AIC and AICc estimate.
        deviance, AIC, AICc, BIC: -2 logLik, and the criteria.
        picked_AIC, picked_AICc, picked_BIC, picked_CV: how often each picks the candidate.
        coverage: how often its 95% interval for the mean covers the truth.
        """
        return self._table.copy()

    @property
    def selection(self) -> pd.DataFrame:
        """By method of selection: the `mse` and interval `coverage` of the model that it picks."""
        return self._selection.copy()

    @property
    def notes(self) -> list[str]:
        return list(self._notes)

    def plot(self, kind: str = "decomposition", **options: Any) -> "Figure":
        """A matplotlib figure: "decomposition", "curves" (`models=`), "estimates" or "criteria"."""
        from nbselect.display.lab_figures import draw

        return draw(self, kind, **options)

    def __repr__(self) -> str:
        from nbselect.display.lab_summary import sheet

        return sheet(self).text()

    def _repr_html_(self) -> str:
        from nbselect.display.lab_summary import sheet

        return sheet(self).html()


@quiet
def bias_variance(
    truth: Truth,
    candidates: object,
    design: object,
    *,
    sigma: float,
    draws: int = 1000,
    seed: int = 0,
) -> Simulation:
    """Fit `lm` and `nls` candidates to many data sets `y = truth(design) + noise`.

    `design` is a table of predictors, or one array, which formulas call `x`. `truth` gets it
    in the same form. The noise is normal with standard deviation `sigma`.
    """
    sigma = positive_number("sigma", sigma)
    draws, seed = whole_number("draws", draws, least=2), whole_number("seed", seed)
    named, frame = named_candidates(candidates), design_frame(design)
    check_limit(
        draws * len(frame) * len(named),
        MAX_SIMULATED_CELLS,
        "simulated values (draws × rows × candidates)",
        "Lower draws.",
    )
    means, response = _truth_at(truth, frame, design), _response_name(named)
    responses = means + sigma * stream("noise", seed).standard_normal((draws, len(means)))
    table = Table(frame.assign(**{response: responses[0]}))
    sample = common_sample(named, table)
    if len(sample.rows) < len(frame):
        raise NbselectError(f"The design must be complete. {sample.notes[0]}")
    models = ListedPool(named, table, sample).representatives
    fits = {}
    for name, model in models.items():
        with blaming(name):
            fits[name] = replicate(model, responses)
    cells = {name: codes for model in models.values() for name, codes in model.cells.items()}
    validated = cross_validate(fits, Dealer(len(means), cells.values(), None, None), draws, seed)
    by_draw = {
        name: figures_by_draw(fit, models[name].k, responses, means, sigma) | validated[name]
        for name, fit in fits.items()
    }
    rows = {
        name: {"k": int(models[name].k)} | summarised(fit, by_draw[name], means, sigma)
        for name, fit in fits.items()
    }
    picked, selection = select(by_draw)
    summary = pd.DataFrame.from_dict(rows, orient="index").join(picked).rename_axis("model")
    along = _along(truth, design, frame, fits, means, responses[0], response)
    return Simulation(len(means), sigma, draws, summary, selection, _notes(fits, draws), along)


def design_frame(design: Any) -> pd.DataFrame:
    return Table({"x": design} if is_array(design) else design, "design").frame


def is_array(design: object) -> bool:
    return isinstance(design, list | tuple | range | np.ndarray | pd.Series)


def _truth_at(truth: Truth, frame: pd.DataFrame, like: object) -> Floats:
    try:
        values = np.asarray(
            truth(frame["x"].to_numpy(copy=True) if is_array(like) else frame.copy()), dtype=float
        )
        values = np.broadcast_to(values.squeeze(), len(frame))
    except Exception as error:
        raise NbselectError(
            f"truth must be a function that gives one mean for each row of the design: {error!r}"
        ) from error
    if not np.isfinite(values).all():
        raise NbselectError("truth is infinite or undefined somewhere on the design.")
    return values


def _response_name(candidates: dict[str, Candidate]) -> str:
    sides = {c.left if isinstance(c, FormulaCandidate) else None for c in candidates.values()}
    left = sides.pop()
    if sides or not isinstance(left, Name):
        raise NbselectError(
            "Every candidate must be a formula for the same plain response, as in y ~ x."
        )
    return left.name


def _along(
    truth: Truth,
    design: object,
    frame: pd.DataFrame,
    fits: dict[str, Replicates],
    means: Floats,
    sample: Floats,
    response: str,
) -> Along:
    """On a fine grid if there is one predictor, and otherwise at the design's own rows."""
    name = next(iter(frame.select_dtypes("number")), None)
    x = np.arange(len(frame), dtype=float) if name is None else frame[name].to_numpy(dtype=float)
    order = np.argsort(x, kind="stable")[:: len(x) // 200 + 1]
    grid, at_grid, curves = (
        x[order],
        means[order],
        {model: fit.fitted[:, order] for model, fit in fits.items()},
    )
    if list(frame) == [name]:
        # A candidate that takes the predictor as a factor has no values in between.
        with suppress(NbselectError):
            fine = pd.DataFrame({name: np.linspace(x.min(), x.max(), _GRID)})
            curves, at_grid = (
                {model: fit.predict(Table(fine)) for model, fit in fits.items()},
                _truth_at(truth, fine, design),
            )
            grid = fine[name].to_numpy()
    curves = {model: known_draws(own) for model, own in curves.items()}
    return Along(
        "row" if name is None else str(name),
        response,
        grid,
        at_grid,
        {model: own.mean(axis=0) for model, own in curves.items()},
        {model: own.var(axis=0) for model, own in curves.items()},
        {model: own[:_CURVES_KEPT].copy() for model, own in curves.items()},
        (x, sample.copy()),
    )


def _notes(fits: dict[str, Replicates], draws: int) -> list[str]:
    failures = {name: int(np.isnan(fit.fitted).any(axis=1).sum()) for name, fit in fits.items()}
    notes = [
        f"{name} did not converge in {counted(count, 'draw')}, which its figures leave out."
        for name, count in failures.items()
        if count
    ]
    if (used := validated_draws(fits, draws)) < draws:
        notes.append(
            f"Cross-validation refits nonlinear models, so it uses the first {used} draws."
        )
    return notes
