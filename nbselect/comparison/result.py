"""`compare`, and the immutable result that it returns."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from os import PathLike
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nbselect._utils.errors import NbselectError, probability, quiet
from nbselect._utils.progress import finish
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.comparison.settings import Settings
from nbselect.data.table import Table
from nbselect.inference.averaging import coefficients as averaging
from nbselect.inference.averaging.predictions import averaged_predictions
from nbselect.resampling.bootstrap import Bootstrap
from nbselect.resampling.losses import Loss, loss_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Target = str | PathLike[str] | IO[Any] | None


@quiet
def compare(
    candidates: object,
    data: object = None,
    *,
    criterion: str = "AICc",
    K: int | str = 5,
    R: int = 25,
    loss: Loss = "auto",
    seed: int = 0,
    folds: object = None,
    groups: str | None = None,
    strata: str | None = None,
    frequency: str | None = None,
    c_hat: float | None = None,
    n_jobs: int | None = None,
    excluded: Sequence[str] = (),
) -> "Comparison":
    """Fit candidate models to the same rows, and compare them.

    Args:
        candidates: A dict by name or a list, of formulas, `lm`, `glm`, `nls`, `aft` and
            `estimator` candidates or fitted statsmodels results; or `all_subsets` or `stepwise`.
        data: A pandas, Polars or Arrow table, or a dict of arrays.
        criterion: "AICc", "AIC", "BIC", "QAICc" or "QAIC".
        K: The number of folds, from 2 to n, or "loo".
        R: The number of repeats. 0 turns cross-validation off.
        loss: "auto", "mse", "mae", "log", "brier", "auc" (reported as 1 - AUC), or a function
            of observed and predicted values that is lower for better predictions.
        seed: For the folds and the bootstrap.
        folds: Labels shaped (repeats, rows of `data`), a scikit-learn splitter, or its splits.
        groups: A column whose rows are held out together. Standard errors, intervals and tests
            are then cluster-robust.
        strata: A column whose values are spread evenly over the folds.
        frequency: A column of how many times each row occurs.
        c_hat: The overdispersion; by default estimated from the largest candidate.
        n_jobs: Workers for joblib.
        excluded: Names of candidates to leave out; they still decide the rows and folds.
    """
    return Comparison(Evaluation.of(**locals()))


class Comparison:
    """The result of `compare`. It never changes; `replace` gives one with other settings."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._pending = evaluation
        # A search may be wanted for its weights alone, so its cross-validation waits.
        if not evaluation.candidate_set.is_search:
            _ = self._evaluation

    @cached_property
    def _evaluation(self) -> Evaluation:
        finish(self._pending.work(), "Cross-validating")
        return self._pending

    @quiet
    def replace(self, **changes: Any) -> "Comparison":
        """Change `criterion`, `K`, `R`, `loss`, `seed` or `excluded`, redoing what that affects.

        `excluded` names candidates to leave out; the rows used and the folds stay the same.
        """
        return Comparison(self._pending.changed(**changes))

    @property
    def settings(self) -> Settings:
        return self._pending.settings

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self._pending.study.n

    @property
    @quiet
    def c_hat(self) -> float | None:
        """The overdispersion, if it was given or there is a count or grouped-binomial model."""
        return self._pending.study.c_hat

    @property
    def loss(self) -> str | None:
        """The loss that cross-validation used, which tells what "auto" came to."""
        validation = self._evaluation.validation
        return loss_name(validation.scores.loss) if validation else None

    @cached_property
    @quiet
    def _table(self) -> pd.DataFrame:
        return self._evaluation.table()

    @property
    def table(self) -> pd.DataFrame:
        """One row a model, best first.

        k: estimated parameters, scales and shapes included.
        loglik, AIC, AICc, BIC: the maximised log-likelihood and its criteria.
        delta, weight, cum_weight: the chosen criterion less the best model's, its Akaike
            weight, and the running sum of weights.
        cv: the mean held-out loss, averaged over repeats.
        cv_delta, cv_delta_se: the difference from the lowest cv, and its paired standard error.
        note: whatever is doubtful about the model.
        """
        return self._table.copy()

    @property
    @quiet
    def notes(self) -> list[str]:
        """Whatever was dropped, adjusted or doubtful: first for all models, then for each."""
        evaluation = self._evaluation
        scores, ranking = evaluation.scores(), evaluation.ranking
        names = {index: name for index, name in ranking.names.items() if ranking.active[index]}
        own = [
            f"{name}: {remark}"
            for i, name in names.items()
            for remark in evaluation.remarks(i, scores)
        ]
        return [*evaluation.notes(), *own]

    @property
    @quiet
    def cv_repeats(self) -> pd.DataFrame:
        """The mean held-out loss: a row a repeat, a column a candidate."""
        evaluation = self._evaluation
        ranking, validation = evaluation.ranking, evaluation.validation
        names = [name for index, name in ranking.names.items() if ranking.active[index]]
        frame = (
            pd.DataFrame(validation.scores.by_repeat.T, columns=validation.names, copy=True)
            if validation
            else pd.DataFrame()
        )
        return frame.reindex(columns=names).rename_axis("repeat")

    @property
    @quiet
    def tests(self) -> pd.DataFrame:
        """A likelihood-ratio test, and for least squares an F test, of each nested pair."""
        return self._pending.tests.copy()

    @property
    def path(self) -> pd.DataFrame:
        """The steps of a `stepwise` search, each with its F or likelihood-ratio statistic."""
        if (path := self._pending.study.candidate_set.path) is None:
            raise NbselectError("Only a comparison of stepwise() has a path.")
        return path.copy()

    @quiet
    def __getitem__(self, name: str) -> Fit:
        return self._pending.fit(name)

    def __len__(self) -> int:
        return int(self._pending.ranking.active.sum())

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.index)

    def predict(self, new: object, level: float = 0.95) -> pd.DataFrame:
        """Model-averaged `mean`, unconditional `se`, and an interval for the mean."""
        table, level = Table(new, "new"), probability("level", level)
        task = averaged_predictions(self._pending.ranking, table, level, self._pending.se_factor)
        average = finish(task, "Averaging")
        if average.obstacle:
            raise NbselectError(
                f"{average.obstacle} Leave out those rows, or the candidate with "
                ".replace(excluded=[...])."
            )
        return average.frame

    def averaged_coefficients(self, conditional: bool = False) -> pd.DataFrame:
        """`estimate` and unconditional `se`, over all models or only those with the coefficient.

        A coefficient that means different things in different models is NaN, with a `note`.
        """
        task = averaging.averaged_coefficients(self._pending.ranking, self._pending.se_factor)
        return finish(task, "Averaging")[bool(conditional)]

    @property
    @quiet
    def importance(self) -> "pd.Series[float]":
        """The summed weight of the models that hold each term."""
        return averaging.importance(self._pending.ranking)

    @quiet
    def confidence_set(self, level: float = 0.95) -> list[str]:
        """The fewest best models whose weights sum to at least `level`."""
        ranking = self._pending.ranking
        return list(
            ranking.candidate_set.names(
                ranking.confidence_set(probability("level", level, one=True))
            )
        )

    @quiet
    def evidence_ratio(self, a: str, b: str) -> float:
        """How many times as much weight `a` has as `b`."""
        ranking = self._pending.ranking
        ranking.require_weights("An evidence ratio")
        values = [ranking.values[ranking.candidate_set.index(name)] for name in (a, b)]
        for name, value in zip((a, b), values, strict=True):
            if np.isnan(value):
                raise NbselectError(
                    f"Candidate {name!r} has no {ranking.criterion.name}, so no weight."
                )
        return float(np.exp((values[1] - values[0]) / 2))

    @quiet
    def simplest_within_one_se(self) -> str:
        """The model of lowest k whose CV is within one standard error of the best."""
        if (name := self._evaluation.simplest_within_one_se()) is None:
            raise NbselectError("No candidate has a cross-validation score. Set R to 1 or more.")
        return name

    def bootstrap(self, B: int = 1000) -> Bootstrap:
        """Repeat the whole selection, any search included, on `B` resamples of the rows."""
        return finish(self._pending.bootstrap(B), "Bootstrapping")

    def selection_error(self) -> pd.DataFrame:
        """Cross-validate picking the `best` model, and taking the `average`, search included.

        `optimism` is how much better the chosen model's own `cv` looks than that.
        """
        return finish(self._pending.selection_error(), "Cross-validating the selection")

    def plot(self, kind: str = "weights", **options: Any) -> "Figure":
        """A matplotlib figure: "weights", "cv", "residuals" (`model=`) or "fit" (`x=`, `by=`)."""
        from nbselect.display.figures.comparison import draw

        return draw(self._evaluation, kind, **options)

    def to_html(self, buf: Target = None) -> str | None:
        """The rounded table with its notes. Given a path or open file, it is written there."""
        return self._export("html", buf)

    def to_markdown(self, buf: Target = None) -> str | None:
        """As `to_html`, in Markdown."""
        return self._export("markdown", buf)

    def to_latex(self, buf: Target = None) -> str | None:
        """As `to_html`, for the booktabs package."""
        return self._export("latex", buf)

    def to_csv(self, path_or_buf: Target = None) -> str | None:
        """The whole table, unrounded. Given a path or open file, it is written there."""
        return self._export("csv", path_or_buf)

    def __repr__(self) -> str:
        return self._text("text")

    def _repr_html_(self) -> str:
        return self._text("html")

    def _text(self, form: str) -> str:
        from nbselect.display.export.tables import render

        return render(self._evaluation, form)

    def _export(self, form: str, target: Target) -> str | None:
        from nbselect.display.export.tables import save

        if target is None:
            return self._text(form)
        save(self._text(form), target)
        return None
