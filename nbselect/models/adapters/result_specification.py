"""What a statsmodels result says of its model: the family, link, weights and offset."""

from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing
from nbselect.data.values import level_label
from nbselect.families.registry import GLM_FAMILIES
from nbselect.formula import response as responses
from nbselect.formula.response import Response
from nbselect.models.candidates.specifications import family_and_link

_FAMILY_AND_LINK = {
    "OLS": ("gaussian", "identity"),
    "WLS": ("gaussian", "identity"),
    "Logit": ("binomial", "logit"),
    "Probit": ("binomial", "probit"),
    "Poisson": ("poisson", "log"),
    "NegativeBinomial": ("negative_binomial", "log"),
    "NegativeBinomialP": ("negative_binomial", "log"),
    "MixedLM": ("gaussian", "identity"),
    "ZeroInflatedPoisson": ("poisson", "log"),
    "ZeroInflatedNegativeBinomialP": ("negative_binomial", "log"),
    "BetaModel": ("beta", "logit"),
    "OrderedModel": ("ordinal", "probit"),
    "MNLogit": ("multinomial", "logit"),
}
_CUMULATIVE_LINKS = {
    "norm": "probit",
    "logistic": "logit",
    "cauchy": "cauchit",
    "gumbel_l": "cloglog",
    "gumbel_r": "loglog",
}
_LINK_NAMES = {"cauchy": "cauchit", "inversepower": "inverse", "inversesquared": "1/mu^2"}
_POWER_NAMES = {1: "identity", 0.5: "sqrt", -1: "inverse", -2: "1/mu^2"}


class Specification:
    """Refuses a result that cannot be fitted again here."""

    def __init__(self, result: Any) -> None:
        if not hasattr(result, "params") or not hasattr(result, "model"):
            raise NbselectError(
                f"This statsmodels {type(result).__name__} is not fitted. Call .fit()."
            )
        self._result = result
        self._model = result.model
        self.kind = type(self._model).__name__
        self.has_thresholds = self.kind == "OrderedModel"
        if self._model.endog is None or (self._model.exog is None and not self.has_thresholds):
            raise NbselectError(
                "This result holds no data, as after remove_data(), so it cannot be fitted again. "
                "Pass one that has its data, or write the candidate as a formula."
            )
        self.exog = self._model.exog
        if self.exog is None:
            self.exog = np.zeros((len(self._model.endog), 0))
        self.notes: list[str] = []
        self._check_supported()
        family, self.link = self._family_and_link()
        self.family = GLM_FAMILIES[family]
        self._check_scale()
        self.variant = self.kind if self.kind != "GLM" else f"{family}, {self.link}"

    @property
    def inflation_link(self) -> str:
        return str(getattr(self._model, "inflation", "logit"))

    def other_designs(self) -> dict[str, tuple[Any, list[str], str]]:
        """By the argument of `glm` that each is: its matrix, its names, and their prefix."""
        model = self._model
        if self.kind.startswith("ZeroInflated"):
            names = [name.removeprefix("inflate_") for name in model.exog_names[: model.k_inflate]]
            return {"zero_inflation": (model.exog_infl, names, "inflate_")}
        if self.kind == "BetaModel":
            names = model.exog_names[-np.shape(model.exog_precision)[1] :]
            names = [name.removeprefix("precision-") for name in names]
            return {"dispersion": (model.exog_precision, names, "precision_")}
        return {}

    def classes(self, name: str, own: Ints) -> Response:
        """The response of an ordered or multinomial model, as `glm` would read its column."""
        model = self._model
        if self.has_thresholds:
            labels, are_numbers = list(model.labels), isinstance(model.labels, np.ndarray)
        else:
            labels = list(model._ynames_map.values())
            given = pd.DataFrame(model.data.orig_endog)
            are_numbers = given.shape[1] == 1 and given.dtypes.iloc[0].kind in "iuf"
        codes = np.asarray(model.endog)[own]
        if are_numbers:
            return Response(name, np.array(labels, dtype=float)[codes])
        present, codes = np.unique(codes, return_inverse=True)
        texts = [level_label(labels[at]) for at in present]
        return Response(name, codes.astype(float), True, classes=tuple(texts))

    @property
    def _variance_power(self) -> float:
        """p, for a negative binomial variance of mean + alpha * mean^p."""
        model = getattr(self._model, "model_main", self._model)
        method = {"nb1": 1, "nb2": 2}.get(getattr(model, "loglike_method", "nb2"), np.nan)
        return float(getattr(model, "parameterization", method))

    def _check_supported(self) -> None:
        model = self._model
        results = type(getattr(self._result, "_results", self._result)).__name__
        problem = None
        if self.kind not in (*_FAMILY_AND_LINK, "GLM"):
            problem = self.kind
        elif (
            results.startswith(("Regularized", "L1"))
            or getattr(self._result, "regularized", False)
            or any(hasattr(self._result, name) for name in ("constraints", "keep_index"))
            # A MixedLM remembers only its last fit's options. Its result lacks fe_pen.
            or any(getattr(self._result, name, None) is not None for name in ("freepat", "cov_pen"))
            or getattr(model, "fe_pen", None) is not None
        ):
            problem = f"{self.kind} with a penalty or constraints"
        elif self._variance_power not in (1, 2):
            problem = f"{self.kind} with a variance other than NB1 or NB2"
        elif self.kind == "BetaModel" and _link_name(model.link_precision) != "log":
            if np.ptp(np.asarray(model.exog_precision), axis=0).any():
                problem = "BetaModel with a link_precision other than the log"
        elif self.has_thresholds and _cumulative_link(model.distr) is None:
            problem = "OrderedModel with a distribution of your own"
        elif self.kind == "MNLogit" and not (model.wendog.sum(axis=1) == model.wendog.max(1)).all():
            problem = "MNLogit with several classes in a row"
        elif not 1 < getattr(getattr(model, "family", None), "var_power", 1.5) < 2:
            problem = "Tweedie family with a power that is not between 1 and 2"
        if problem:
            supported = listing(["GLM", *_FAMILY_AND_LINK], most=20)
            raise NbselectError(f"statsmodels' {problem} is not supported. These are: {supported}.")
        if getattr(self._result, "cov_type", "nonrobust") != "nonrobust":
            self.notes.append(f"Standard errors are model-based, not {self._result.cov_type}.")
        if getattr(self._result, "reml", False):
            self.notes.append("Refitted by maximum likelihood: REML cannot rank fixed effects.")

    def _check_scale(self) -> None:
        """`GLM.fit(scale=)`. The model remembers only its last fit's, so the result is asked."""
        if self.kind != "GLM":
            return
        result = self._result
        scale = float(self._result.scale)
        if self.family.domain.discrete:
            if scale != 1:
                raise NbselectError(
                    f"It was fitted with scale = {scale:.4g}, so it is a quasi-likelihood model. "
                    'Fit it without scale=, and use criterion="QAICc".'
                )
        elif np.isfinite(scale) and not np.isclose(
            scale * result.df_resid, result.pearson_chi2, 1e-4
        ):
            if not np.isclose(scale * result.df_resid, result.deviance, 1e-4):
                raise NbselectError(
                    f"Its scale is fixed at {scale:.4g}, but every candidate's dispersion is "
                    "estimated here. Fit it without scale=."
                )
            self.notes.append("Standard errors use Pearson's dispersion, not the deviance's.")

    def _family_and_link(self) -> tuple[str, str]:
        if self.kind == "BetaModel":
            return family_and_link("beta", _link_name(self._model.link))
        if self.has_thresholds:
            return family_and_link("ordinal", _cumulative_link(self._model.distr))
        if self._variance_power == 1:
            return "negative_binomial_1", "log"
        if self.kind != "GLM":
            return _FAMILY_AND_LINK[self.kind]
        family = self._model.family
        names = family_and_link(type(family).__name__, _link_name(family.link))
        if hasattr(family, "var_power"):
            self.notes.append(f"Its power is estimated, not fixed at {family.var_power:g}.")
        if type(family).__name__ == "NegativeBinomial":
            self.notes.append(
                f"Its dispersion is estimated, not fixed at alpha = {family.alpha:g}."
            )
        return names

    def weight_vectors(self) -> dict[str, Floats]:
        names = {"WLS": ["weights"], "GLM": ["var_weights", "freq_weights"]}.get(self.kind, [])
        vectors = {name: np.asarray(getattr(self._model, name), dtype=float) for name in names}
        return {name: vector for name, vector in vectors.items() if (vector != 1).any()}

    def frequencies_and_weights(self, own: Ints) -> tuple[Floats | None, Floats | None]:
        """The weights that repeat rows, and the others."""
        vectors = {name: vector[own] for name, vector in self.weight_vectors().items()}
        if not vectors:
            return None, None
        discrete = self.family.domain.discrete
        outcome = np.asarray(self._model.data.endog, dtype=float)[own]
        repeating = {"freq_weights", "var_weights"} if discrete else {"freq_weights"}
        if self.family.domain.has_trials and outcome.ndim == 1 and not responses.is_binary(outcome):
            # A proportion needs its trials, under either name.
            repeating = {"freq_weights"} if "var_weights" in vectors else set()
        counts = []
        others = []
        for name, vector in vectors.items():
            whole = responses.as_frequencies(vector) if name in repeating else None
            if whole is not None:
                counts.append(whole)
            elif name == "freq_weights" and not discrete:
                raise NbselectError(
                    "Its freq_weights are not whole numbers, so they are not numbers of rows. "
                    "For precision weights use var_weights."
                )
            else:
                others.append(vector)
        repeats = np.prod(counts, axis=0)
        weights = np.prod(others, axis=0) if others else None
        return repeats if (repeats != 1).any() else None, weights

    def offset(self) -> Floats:
        """statsmodels keeps the exposure as its logarithm."""
        parts = [getattr(self._model, name, None) for name in ("offset", "exposure")]
        return sum(
            (np.asarray(p, dtype=float) for p in parts if p is not None),
            np.zeros(len(self._model.endog)),
        )


def _link_name(link: Any) -> str:
    name = type(link).__name__.lower().replace("_", "")
    return _POWER_NAMES.get(getattr(link, "power", 0), _LINK_NAMES.get(name, name))


def _cumulative_link(distribution: Any) -> str | None:
    is_scipy = type(distribution).__module__.startswith("scipy.")
    return _CUMULATIVE_LINKS.get(getattr(distribution, "name", "")) if is_scipy else None
