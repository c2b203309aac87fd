"""Linear mixed models, fitted by maximum likelihood in statsmodels."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nbselect.arrays import Floats, Ints
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.formula.table import Table
from nbselect.models.adapters.refitted import RefittedModel, recorded_warnings
from nbselect.models.basis import Basis, arbitrary
from nbselect.models.covariance import Covariance
from nbselect.models.holdouts import Holdouts
from nbselect.models.linear import normal_loglik
from nbselect.models.links import LINKS
from nbselect.models.model import Coefficients, Diagnostics, HeldOut, Prediction, Wanted, scatter
from nbselect.models.structure import Span, Structure


class MixedModel(RefittedModel):
    """Predictions come from the fixed effects, as for a group not seen before."""

    description = "Linear mixed model"
    has_density = False

    def __init__(self, original: Any, rows: Ints, design: Design, response: Response) -> None:
        super().__init__(design, response)
        self._original, self._rows = original, rows
        self.groups = pd.factorize(np.asarray(original.groups)[rows])[0]
        self._effects = np.zeros((self.n, 0))
        if original.k_re:
            self._effects = np.asarray(original.exog_re, dtype=float)[rows]
        self.basis = Basis.of(design.matrix())
        self._matrix = self.basis.matrix()
        self.k = self.basis.rank + original.k_re2 + original.k_vc + 1
        with recorded_warnings():
            fit = self._fit(np.arange(self.n), self._matrix, thorough=True)
        if fit is None:
            self.failure = "The fit did not converge."
            return
        self._theta, self.loglik, self._result = fit
        self.eta = self._matrix @ self._theta
        if self._result is None:
            self.notes.append("The random effects have no variance left; k still counts them.")
        effects = (self.groups, *self._effects.T, *self._component_fingerprints())
        span = Span(self.basis, design.offset, self._theta)
        self.structure = Structure("normal", "identity", response, span, random_effects=effects)

    def _component_fingerprints(self) -> list[Floats]:
        """One vector for each variance component, equal when the components are."""
        fingerprints = np.zeros((self._original.k_vc, len(self._original.endog)))
        for fingerprint, blocks in zip(fingerprints, self._original.exog_vc.mats, strict=True):
            for label, block in zip(self._original.group_labels, blocks, strict=True):
                fingerprint[self._original.row_indices[label]] = block @ arbitrary(block.shape[1])
        return list(fingerprints[:, self._rows])

    def _model(self, rows: Ints, matrix: Floats) -> Any:
        from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec

        original, chosen = self._original, self._rows[rows]
        groups = np.asarray(original.groups)[chosen]
        components = None
        if original.k_vc:
            spec, blocks = original.exog_vc, []
            for label in np.unique(groups):
                within = np.searchsorted(original.row_indices[label], chosen[groups == label])
                blocks.append((original.group_labels.index(label), within))
            components = VCSpec(
                spec.names,
                [[names[group] for group, _ in blocks] for names in spec.colnames],
                [[mats[group][within] for group, within in blocks] for mats in spec.mats],
            )
        # Unit-sized columns keep the optimiser's tolerances meaningful.
        effects = self._effects[rows] / np.sqrt((self._effects**2).mean(axis=0))
        return MixedLM(
            self.response.values[rows],
            matrix,
            groups,
            effects if original.k_re else None,
            components,
        )

    def _fit(
        self, rows: Ints, matrix: Floats, *, thorough: bool
    ) -> tuple[Floats, float, Any] | None:
        """The best of statsmodels' searches, or least squares when that limit is better still."""
        y = self.response.values[rows]
        theta = y @ matrix
        best = theta, float(normal_loglik(np.sum((y - matrix @ theta) ** 2), len(y), 0)), None
        start = None if thorough or self._result is None else self._result.params_object
        model, searched = self._model(rows, matrix), False
        for method, options in (
            ("bfgs", {"gtol": 1e-7}),
            ("powell", {"ftol": 1e-12, "xtol": 1e-8}),
        ):
            try:
                result = model.fit(start, reml=False, method=method, maxiter=1000, **options)
            except (np.linalg.LinAlgError, ValueError):
                continue
            if np.isfinite(result.llf):
                searched = True
                if result.llf > best[1] + 1e-9:
                    best = result.fe_params, float(result.llf), result
                if result.converged and not thorough:
                    break
        return best if searched else None

    def _fit_and_predict(self, training: Ints, held: Ints) -> tuple[Floats, float, float] | None:
        basis = Basis.of(self._matrix[training])
        fit = self._fit(training, basis.matrix(), thorough=False)
        return fit and (basis.coordinates(self._matrix[held]) @ fit[0], np.nan, fit[1])

    def held_out(self, holdouts: Holdouts, wanted: Wanted) -> HeldOut:
        return self._mark_unpredictable(super().held_out(holdouts, wanted), holdouts, self.basis)

    def fitted(self) -> Prediction:
        return Prediction(self.eta)

    def predict(self, table: Table) -> Prediction:
        design, complete = self.design.replay(table)
        gradient = self.basis.coordinates(design.matrix())
        mean, se = gradient @ self._theta, np.linalg.norm(self.covariance.of(gradient), axis=1)
        return Prediction.symmetric(
            LINKS["identity"], scatter(mean, complete), scatter(se, complete), self.covariance.df
        )

    def diagnostics(self) -> Diagnostics:
        residuals = self.response.values - self.fitted().mean
        return Diagnostics(residuals, residuals / residuals.std(), "Marginal residual")

    def _root(self) -> Floats:
        rank = self.basis.rank
        if self._result is None:
            return np.asarray(self.diagnostics().residuals.std() * np.eye(rank))
        roots, vectors = np.linalg.eigh(np.nan_to_num(self._result.cov_params()[:rank, :rank]))
        return np.asarray(vectors * np.sqrt(np.where(roots > 0, roots, np.nan)))

    @cached_property
    def covariance(self) -> Covariance:
        def shift(rows: Ints) -> Floats:
            basis = Basis.of(self._matrix[rows])
            fit = self._fit(rows, basis.matrix(), thorough=False)
            return (basis.coefficients(fit[0]) if fit else np.nan) - self._theta

        if self.clusters is None:
            return Covariance(self._root())
        return self._jackknife(self.clusters, shift)

    def coefficients(self) -> Coefficients:
        return Coefficients.in_basis(self.design, self.basis, self._theta, self.covariance)

    def parameters(self) -> dict[str, float]:
        if self._result is None:
            return {"sigma": float(self.diagnostics().residuals.std())}
        sizes = np.diagonal(self._result.cov_re) / (self._effects**2).mean(axis=0)
        names = [*(self._original.data.exog_re_names or []), *self._original.exog_vc.names]
        variances = zip(names, [*sizes, *self._result.vcomp], strict=False)
        deviations = {f"sd({name})": float(np.sqrt(variance)) for name, variance in variances}
        return {"sigma": float(np.sqrt(self._result.scale)), **deviations}
