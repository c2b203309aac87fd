"""Zero-inflated count models: statsmodels' likelihood, searched to convergence."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.differences import jacobian
from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.families.counts import NegativeBinomial, Poisson
from nbselect.families.links import LINKS
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis, arbitrary
from nbselect.models.adapters.refitted import Outcome, RefittedLikelihood, recorded_warnings
from nbselect.models.residuals import quantile_residuals
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.estimates import Coefficients, Diagnostics
from nbselect.models.results.prediction import Prediction, scatter
from nbselect.models.structure import Span, Structure

# Below this, statsmodels' negative binomial likelihood loses its digits.
_SMALLEST_LOG_ALPHA = -15.0
# In log-likelihood: a peak this near the highest may be the highest for a training set.
_REACH = 10.0
_STEP = 1e-6


class ZeroInflatedModel(RefittedLikelihood):
    """Parameters are coordinates of the inflation, then of the counts, then any log alpha."""

    def __init__(self, result: Any, rows: Ints, design: Design, response: Response) -> None:
        super().__init__(design, response)
        original = result.model
        self._dispersed = hasattr(original.model_main, "parameterization")
        counts = "negative binomial" if self._dispersed else "Poisson"
        self.description = f"Zero-inflated {counts}"
        inflation = np.asarray(original.exog_infl, dtype=float)[rows]
        self._inflation_names = list(original.exog_names[: inflation.shape[1]])
        self._inflation = Basis.of(inflation)
        self._original = original
        self._size = np.sqrt(self.n)  # Unit-sized columns suit BFGS's first steps.
        self._use(design)
        self.k = self._split[1] + self._dispersed
        with recorded_warnings():
            fits = [
                self._search(start, np.ones(self.n)) for start in self._starts(result, inflation)
            ]
        if not any(fits):
            self.failure = "The fit did not converge."
            return
        peaks = {round(fit[1], 3): fit for fit in sorted(filter(None, fits), key=lambda f: f[1])}
        (self._parameters, self.loglik), *others = reversed(peaks.values())
        self._peaks = [
            self._parameters,
            *(at for at, loglik in others[:3] if loglik > self.loglik - _REACH),
        ]
        extra_zero, means = self._parts(self._parameters)
        self.eta = np.log(means)
        if uninflated := extra_zero.max() < 1e-5:
            self.notes.append("No zero inflation is left; k still counts its parameters.")
        # A direction of the inflation that no row holds back has run off to infinity.
        open_rows = self._inflation.matrix()[(extra_zero > 1e-5) & (extra_zero < 1 - 1e-5)]
        self._diverged = Basis.of(open_rows).rank < self._inflation.rank
        if self._diverged and not uninflated:
            self.notes.append("Separation: the inflation's coefficients have no finite estimate.")
        if not self._dispersed or original.model_main.parameterization == 2:
            self.structure = Structure.of(
                NegativeBinomial("log") if self._dispersed else Poisson("log"),
                response,
                Span(self.basis, design.offset),
                inflation=Span(self._inflation, np.zeros(self.n)),
                inflation_link=original.inflation,
            )

    def _use(self, design: Design) -> None:
        original = self._original
        self.design = design
        self.basis = Basis.of(design.matrix())
        self._split = [self._inflation.rank, self._inflation.rank + self.basis.rank]
        self._model = type(original)(
            self.response.values,
            self.basis.matrix() * self._size,
            exog_infl=self._inflation.matrix() * self._size,
            offset=np.array(design.offset),
            inflation=original.inflation,
            **({"p": original.model_main.parameterization} if self._dispersed else {}),
        )

    def relearned(self, design: Design) -> Self:
        other = copy(self)
        other._use(design)
        other._peaks = [
            np.concatenate([zeros, other.basis.project(self.basis.expand(counts)), shape])
            for zeros, counts, shape in (np.split(peak, self._split) for peak in self._peaks)
        ]
        return other

    def _starts(self, result: Any, inflation: Floats) -> list[Floats]:
        """The user's fit, and ways to share the zeros between the two parts, each a likely peak."""
        given = np.asarray(result.params, dtype=float)
        width = inflation.shape[1]
        y = self.response.values
        offset = self.design.offset
        matrix = self.design.matrix()
        theirs = inflation @ given[:width], matrix @ given[width:][: len(self.design.names)]
        level = np.full(self.n, np.log(y.mean() + 0.1) - offset.mean())
        positive = matrix @ np.linalg.lstsq(matrix[y > 0], (np.log(y) - offset)[y > 0])[0]
        guesses = [
            theirs,
            (np.full(self.n, -1.0), level),
            (np.full(self.n, -4.0), np.log(y + 0.5) - offset),
            (np.where(y > 0, -2.0, 2.0), positive),
        ]
        if self._inflation.rank > 1:
            slopes = self._inflation.expand(arbitrary(4, self._inflation.rank)) * self._size
            guesses += [(2 * zeros - 3, positive) for zeros in (*slopes, *-slopes)]
        return [
            np.concatenate(
                [
                    self._inflation.project(zeros) / self._size,
                    self.basis.project(counts) / self._size,
                    [-1.0] * self._dispersed,
                ]
            )
            for zeros, counts in guesses
        ]

    def _natural(self, parameters: Floats) -> Floats:
        shape = np.exp(np.maximum(parameters[self._split[1] :], _SMALLEST_LOG_ALPHA))
        return np.append(parameters[: self._split[1]], shape)

    def _gradient(self, parameters: Floats, weights: Floats) -> Floats:
        natural = self._natural(parameters)
        gradient = weights @ self._model.score_obs(natural)
        if self._dispersed:
            gradient[-1] *= natural[-1] * (parameters[-1] > _SMALLEST_LOG_ALPHA)
        return np.asarray(gradient)

    def _search(self, start: Floats, weights: Floats) -> tuple[Floats, float] | None:
        from scipy.optimize import minimize

        def loss(at: Floats) -> tuple[float, Floats]:
            loglik = weights @ self._model.loglikeobs(self._natural(at))
            return -float(loglik) / self.n, -self._gradient(at, weights) / self.n

        found = minimize(
            loss, start, method="BFGS", jac=True, options={"gtol": 1e-9, "maxiter": 2000}
        )
        settled = np.isfinite(found.fun) and np.abs(found.jac).max() < 1e-5
        return (found.x, float(-found.fun * self.n)) if settled else None

    def _parts(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The probability of an extra zero, and the mean of the counts."""
        zeros, counts, _ = np.split(parameters, self._split)
        return self._model.model_infl.predict(zeros), np.exp(
            self._model.exog @ counts + self.design.offset
        )

    def _inside(self, peak: Floats) -> Floats:
        """Towards a limit the likelihood is flat, and a search could not come back."""
        start = peak.copy()
        if self._parts(start)[0].max() < 1e-3:
            start[: self._split[0]] = self._inflation.project(np.full(self.n, -2.0)) / self._size
        start[self._split[1] :] = np.maximum(start[self._split[1] :], -4)
        return start

    def _fit_and_predict(self, training: Ints, held: Ints) -> Outcome | None:
        weights = np.bincount(training, minlength=self.n).astype(float)
        fits = (self._search(self._inside(peak), weights) for peak in self._peaks)
        fit = max(filter(None, fits), key=lambda fit: fit[1], default=None)
        if fit is None:
            return None
        extra_zero, counts = self._parts(fit[0])
        densities = self._model.loglikeobs(self._natural(fit[0]))
        return Outcome(((1 - extra_zero) * counts)[held], densities[held], fit[1])

    def fitted(self) -> Prediction:
        extra_zero, counts = self._parts(self._parameters)
        return Prediction((1 - extra_zero) * counts)

    def predict(self, table: Table) -> Prediction:
        if np.ptp(self._model.exog_infl, axis=0).max() > 1e-9:
            raise NbselectError(
                "its inflation part has predictors that came as an array, so it cannot predict "
                "new rows here. Use the statsmodels result's own predict()."
            )
        design, complete = self.design.replay(table)
        matrix = self.basis.coordinates(design.matrix()) * self._size

        def mean(parameters: Floats) -> Floats:
            counts = np.exp(matrix @ np.split(parameters, self._split)[1] + design.offset)
            return np.asarray((1 - self._parts(parameters)[0][0]) * counts)

        gradient = self._counts_first(jacobian(mean, self._parameters, _STEP).T).T / self._size
        se = np.linalg.norm(self.covariance.of(gradient), axis=1)
        means = scatter(mean(self._parameters), complete)
        return Prediction.symmetric(LINKS["log"], means, scatter(se, complete), self.covariance.df)

    def diagnostics(self) -> Diagnostics:
        with recorded_warnings():
            distribution = self._model.get_distribution(self._natural(self._parameters))
            residuals = quantile_residuals(self.response, lambda y: distribution.cdf(y.values))
        return Diagnostics(residuals, residuals, "Quantile residual")

    @cached_property
    def _root(self) -> Floats:
        information = -jacobian(
            lambda at: self._gradient(at, np.ones(self.n)), self._parameters, _STEP
        )
        roots, vectors = np.linalg.eigh((information + information.T) / 2)
        return np.asarray(vectors / np.sqrt(np.maximum(roots, 1e-10)))

    def _counts_first(self, values: Floats) -> Floats:
        """Reorder along the first axis, so that the coordinates in `basis` lead."""
        zeros, counts, shape = np.split(values, self._split)
        return np.concatenate([counts, zeros, shape])

    def _model_based_covariance(self) -> Covariance:
        return Covariance(self._counts_first(self._root) * self._size)

    def _shift(self, rows: Ints) -> Floats:
        fit = self._search(self._parameters, np.bincount(rows, minlength=self.n).astype(float))
        return self._counts_first(((fit[0] if fit else np.nan) - self._parameters) * self._size)

    def coefficients(self) -> Coefficients:
        zeros, counts, _ = np.split(self._parameters * self._size, self._split)
        zeros_root = self.covariance.root[self.basis.rank : self._split[1]]
        if self._diverged:
            zeros_root = zeros_root * np.nan
        main = Coefficients.in_basis(self.design, self.basis, counts, self.covariance)
        return replace(
            main,
            names=[*main.names, *self._inflation_names],
            estimate=np.append(main.estimate, self._inflation.coefficients(zeros)),
            root=np.vstack([main.root, self._inflation.coefficients(zeros_root.T).T]),
        )

    def parameters(self) -> dict[str, float]:
        return {"theta": float(np.exp(-self._parameters[-1]))} if self._dispersed else {}
