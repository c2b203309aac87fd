"""A fit as a statsmodels result, on the same columns and under R's names for them."""

from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.errors import NbselectError
from nbselect.families.zeros import ZeroInflated
from nbselect.formula.design import Design
from nbselect.linalg.basis import Basis
from nbselect.models.adapters.refitted import recorded_warnings
from nbselect.models.model import Model
from nbselect.models.regression import Regression

_LINKS = {
    "identity": "Identity",
    "log": "Log",
    "sqrt": "Sqrt",
    "inverse": "InversePower",
    "1/mu^2": "InverseSquared",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
    "cauchit": "Cauchy",
}
_GLMS = {
    "normal": "Gaussian",
    "binomial": "Binomial",
    "poisson": "Poisson",
    "gamma": "Gamma",
    "inverse_gaussian": "InverseGaussian",
}
_COUNTS = {"negative_binomial": 2, "negative_binomial_1": 1}
_TO_THE_END = {"method": "bfgs", "maxiter": 1000, "disp": False}


def to_statsmodels(model: Model, labels: "pd.Index[Any]", c_hat: float) -> Any:
    """Its search starts from the estimates. Declared groups give it cluster-robust errors."""
    result = None
    smooths = any(design.smooths for design in model.designs.values())
    if isinstance(model, Regression) and not (model.family.is_lifetime or smooths):
        with recorded_warnings():
            result = _Translation(model, labels, c_hat).result()
    if result is None:
        raise NbselectError(f"statsmodels has no such model ({model.description}).")
    return result


class _Translation:
    def __init__(self, model: Regression, labels: "pd.Index[Any]", c_hat: float) -> None:
        import statsmodels.api as sm

        self._sm = sm
        self._model = model
        self._c_hat = c_hat
        self._labels = labels if labels.is_unique else pd.RangeIndex(model.n)
        self._y = pd.Series(model.response.values, self._labels, name=model.response.text)
        self._x = self._columns(model.design, model.basis)
        self._offset = model.design.offset.copy() if model.design.offset.any() else None
        self._estimates = model.clustered(None).coefficients().estimate
        self._estimates = self._estimates[~np.isnan(self._estimates)]
        groups = model.clusters
        self._errors = (
            {} if groups is None else {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
        )

    def _columns(self, design: Design, basis: Basis | None) -> pd.DataFrame:
        frame = pd.DataFrame(design.matrix(), self._labels, design.names)
        return frame.iloc[:, basis.kept] if basis else frame

    @property
    def _link(self) -> Any:
        return getattr(self._sm.families.links, _LINKS[self._model.family.link])()

    def result(self) -> Any:
        model = self._model
        family, unweighted = model.family, model.response.weights is None
        if model.groupings:
            return self._mixed() if family.is_linear and unweighted else None
        if family.is_linear and self._offset is None:
            sm, weights = self._sm, model.response.weights
            plain = sm.OLS(self._y, self._x) if unweighted else sm.WLS(self._y, self._x, weights)
            return plain.fit(**self._errors)
        if family.is_glm and family.name in _GLMS:
            return self._glm()
        if not unweighted:
            return None
        if family.has_classes:
            return self._classes()
        if family.name == "beta" and self._offset is None:
            return self._beta()
        return self._counts() if family.link == "log" else None

    def _glm(self) -> Any:
        model = self._model
        y, endog = model.response, self._y
        if y.trials is not None:
            hits = np.round(y.values * y.trials)
            endog = pd.DataFrame({"successes": hits, "failures": y.trials - hits}, self._labels)  # type: ignore[assignment]
        family = getattr(self._sm.families, _GLMS[model.family.name])(self._link)
        weights = {"freq_weights" if y.discrete else "var_weights": y.weights}
        plain = self._sm.GLM(endog, self._x, family, offset=self._offset, **weights)
        scale = self._c_hat if self._c_hat != 1 else None
        return plain.fit(start_params=self._estimates, scale=scale, **self._errors)

    def _mixed(self) -> Any:
        model = self._model
        (term, *others) = model.design.random
        if others or not term.correlated or self._offset is not None:
            return None
        groups = term.grouping.levels[term.grouping.codes]
        effects = pd.DataFrame(term.values, self._labels, term.names)
        plain = self._sm.MixedLM(self._y, self._x, np.asarray(groups), effects)
        own = model.variance_components()[term.grouping.name]  # type: ignore[attr-defined]
        relative = own.covariance / model.nuisance[0]
        relative += 1e-8 * np.diag(np.diagonal(relative) + 1 / (term.values**2).mean(axis=0))
        from statsmodels.regression.mixed_linear_model import MixedLMParams

        start = MixedLMParams.from_components(self._estimates, relative)
        return plain.fit(start, reml=model.description.endswith("REML"))

    def _classes(self) -> Any:
        from statsmodels.miscmodels.ordinal_model import OrderedModel

        model = self._model
        y = model.response
        codes = pd.Series(y.codes, self._labels, name=y.text)
        if model.family.location_name:
            plain = self._sm.MNLogit(codes, self._x)
            return plain.fit(self._estimates, disp=False, **self._errors)
        if model.family.link not in ("logit", "probit"):
            return None
        thresholds, slopes = np.split(self._estimates, [len(y.classes) - 1])
        ordered = pd.Categorical.from_codes(y.codes, pd.Index(y.classes), ordered=True)
        columns = self._x.iloc[:, 1:] if len(slopes) else None
        plain = OrderedModel(
            pd.Series(ordered, self._labels, name=y.text), columns, self._offset, model.family.link
        )
        start = np.concatenate([slopes, thresholds[:1], np.log(np.diff(thresholds))])
        return plain.fit(start, **_TO_THE_END, **self._errors)

    def _beta(self) -> Any:
        from statsmodels.othermod.betareg import BetaModel

        shapes = self._model.shapes
        side = shapes.sides[0] if shapes.sides else None
        precision = self._columns(side, shapes.bases[0]) if side else None
        plain = BetaModel(self._y, self._x, precision, self._link)
        start = self._estimates if side else np.append(self._estimates, self._model.nuisance)
        return plain.fit(start, **_TO_THE_END, **self._errors)

    def _counts(self) -> Any:
        model, sm = self._model, self._sm
        inflated = isinstance(model.family, ZeroInflated)
        name = (
            model.family.base.name if isinstance(model.family, ZeroInflated) else model.family.name
        )
        if "dispersion" in model.designs or not (
            name in _COUNTS or (inflated and name == "poisson")
        ):
            return None
        named = model.parameters()
        alpha = [named[key] ** power for key, power in (("theta", -1), ("phi", 1)) if key in named]
        own, zeros = np.split(self._estimates, [model.basis.rank])
        options = {"offset": self._offset} | ({"p": _COUNTS[name]} if alpha else {})
        if inflated:
            side = model.shapes.sides[-1]
            assert side is not None
            kind = sm.ZeroInflatedNegativeBinomialP if alpha else sm.ZeroInflatedPoisson
            plain = kind(self._y, self._x, self._columns(side, model.shapes.bases[-1]), **options)
        else:
            plain = sm.NegativeBinomialP(self._y, self._x, **options)
        start = np.concatenate([zeros, own, np.maximum(alpha, 1e-8)])
        return plain.fit(start, **_TO_THE_END, **self._errors)
