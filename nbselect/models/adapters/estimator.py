"""scikit-learn regressors and classifiers, which take part in cross-validation only."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nbselect.arrays import Floats, Ints
from nbselect.errors import NbselectError
from nbselect.formula import response as responses
from nbselect.formula.design import INTERCEPT, Coding, Design
from nbselect.formula.response import Response
from nbselect.formula.scope import Rows, Scope
from nbselect.formula.table import Table
from nbselect.formula.values import as_factor
from nbselect.models.adapters.refitted import RefittedModel, recorded_warnings
from nbselect.models.candidate import Blueprint
from nbselect.models.model import Coefficients, Diagnostics, Prediction, scatter
from nbselect.models.specifications import TermsCandidate


def estimator(sklearn_estimator: Any, formula: str) -> "EstimatorCandidate":
    """A scikit-learn regressor, classifier or pipeline, on the design matrix of `formula`.

    It is cross-validated on the same folds as the other candidates, and has no criteria.
    """
    return EstimatorCandidate(sklearn_estimator, formula)


class EstimatorCandidate(TermsCandidate):
    def __init__(self, template: Any, formula: str) -> None:
        if isinstance(template, type) or not all(
            hasattr(template, m) for m in ("fit", "predict", "get_params")
        ):
            raise NbselectError(
                "estimator() takes a scikit-learn regressor or classifier, such as Ridge(), "
                f"not {template!r}."
            )
        from sklearn.base import clone

        super().__init__(formula, " ".join(repr(template).split()))
        self._template = clone(template)
        # A result must not change from run to run, or draw on global random state.
        unseeded = {
            name: 0
            for name, value in self._template.get_params().items()
            if name.endswith("random_state") and value is None
        }
        self._template.set_params(**unseeded)

    def prepare(self, table: Table, rows: Rows) -> Blueprint:
        from sklearn.base import is_classifier

        scope, terms = Scope(rows, self.environment), self.terms(table)
        if terms.offsets or not terms.terms:
            raise NbselectError("An estimator needs at least one predictor, and takes no offset.")
        if is_classifier(self._template):
            response = _as_classes(responses.classes(self.left, scope))
        else:
            response = responses.continuous(self.left, scope, None)
        design = Coding(terms, scope).design(span_only=False)
        return Blueprint(lambda _: EstimatorModel(self._template, design, response))


def _as_classes(response: Response) -> Response:
    if response.discrete:
        return response
    factor = as_factor(response.values)
    source = response.source if factor.levels == ("0", "1") else None
    values = factor.codes.astype(float)
    return replace(response, values=values, discrete=True, classes=factor.levels, source=source)


class EstimatorModel(RefittedModel):
    has_likelihood = False

    def __init__(self, template: Any, design: Design, response: Response) -> None:
        super().__init__(design, response)
        self._template = template
        self.description = f"scikit-learn {type(template).__name__}"
        self.has_density = response.discrete and hasattr(template, "predict_proba")
        self.has_mean = len(response.classes) <= 2
        self._features = self._features_of(design)
        try:
            with recorded_warnings() as caught:
                self._fitted = self._fit(np.arange(self.n))
        except Exception as error:
            self.failure = f"{type(template).__name__} could not be fitted: {error}"
        if any(warning.category.__name__ == "ConvergenceWarning" for warning in caught):
            self.notes.append("scikit-learn warned that the fit did not converge.")

    def relearned(self, design: Design) -> Self:
        model = copy(self)
        model.design, model._features = design, self._features_of(design)
        return model

    def _features_of(self, design: Design) -> Any:
        """Names slow scikit-learn, so only pipelines that may select by them get them."""
        kept = [index for index, name in enumerate(design.names) if name != INTERCEPT]
        matrix = np.ascontiguousarray(design.matrix()[:, kept])
        if any(name.endswith("transformers") for name in self._template.get_params()):
            return pd.DataFrame(matrix, columns=[design.names[index] for index in kept])
        return matrix

    def _fit(self, rows: Ints) -> Any:
        from sklearn.base import clone

        y = self.response.values[rows]
        if self.response.discrete:
            y = y.astype(np.intp)
        return clone(self._template).fit(self._features.take(rows, axis=0), y)

    def _probabilities(self, fitted: Any, features: Any) -> Floats:
        table = np.zeros((len(features), max(len(self.response.classes), 2)))
        table[:, fitted.classes_] = fitted.predict_proba(features)
        return table

    def _mean(self, fitted: Any, features: Any) -> Floats:
        if self.has_density and self.has_mean:
            return self._probabilities(fitted, features)[:, 1]
        return np.ravel(fitted.predict(features)).astype(float)

    def _fit_and_predict(
        self, training: Ints, held: Ints
    ) -> tuple[Floats, Floats | float, float] | None:
        features = self._features.take(held, axis=0)
        try:
            fitted = self._fit(training)
            if not self.has_density:
                return self._mean(fitted, features), np.nan, np.nan
            table = self._probabilities(fitted, features)
        except Exception:
            return None
        observed = table[np.arange(len(held)), self.response.values[held].astype(np.intp)]
        return table[:, 1], np.log(observed), np.nan

    def training_log_loss(self) -> float:
        table = self._probabilities(self._fitted, self._features)
        return float(-np.log(table[np.arange(self.n), self.response.values.astype(np.intp)]).mean())

    def fitted(self) -> Prediction:
        return Prediction(self._mean(self._fitted, self._features))

    def predict(self, table: Table) -> Prediction:
        design, complete = self.design.replay(table)
        return Prediction(scatter(self._mean(self._fitted, self._features_of(design)), complete))

    def diagnostics(self) -> Diagnostics:
        residuals = self.response.values - self.fitted().mean
        return Diagnostics(residuals, residuals / residuals.std())

    def coefficients(self) -> Coefficients:
        slopes = np.ravel(getattr(self._fitted, "coef_", []))
        names = [name for name in self.design.names if name != INTERCEPT]
        if len(slopes) != len(names):
            return Coefficients([], np.zeros(0), np.zeros((0, 1)))
        estimate = np.append(np.ravel(self._fitted.intercept_)[:1], slopes)
        return Coefficients([INTERCEPT, *names], estimate, np.full((len(estimate), 1), np.nan))
