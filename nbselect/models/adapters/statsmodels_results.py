"""Fitted statsmodels results as candidates.

Only their data and specification are read. Their `llf`, `aic` and `df_model` follow other
conventions, so each is fitted again here.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.phrases import listing
from nbselect.data.table import NoCompleteRow, Table
from nbselect.families.registry import GLM_FAMILIES
from nbselect.formula import response as responses
from nbselect.formula.design import INTERCEPT, Design
from nbselect.formula.environment import capture
from nbselect.formula.response import Response
from nbselect.formula.scope import Rows, Scope, columns_used
from nbselect.formula.syntax import Node, parse
from nbselect.models.adapters.mixed import MixedModel
from nbselect.models.adapters.result_columns import Inputs, Source, new_rows, place_in
from nbselect.models.adapters.zero_inflated import ZeroInflatedModel
from nbselect.models.candidates.candidate import Blueprint, Candidate
from nbselect.models.candidates.specifications import Distribution, family_and_link

if TYPE_CHECKING:
    from nbselect.models.adapters.result_formula import ResultFormula

_CONSTANT_NAMES = ("Intercept", "const")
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
    "ZeroInflatedNegativeBinomialP": ("poisson", "log"),
}
_LINK_NAMES = {"cauchy": "cauchit", "inversepower": "inverse", "inversesquared": "1/mu^2"}
_POWER_NAMES = {1: "identity", 0.5: "sqrt", -1: "inverse", -2: "1/mu^2"}


def is_statsmodels(candidate: object) -> bool:
    return any(kind.__module__.startswith("statsmodels.") for kind in type(candidate).__mro__)


class ResultCandidate(Candidate):
    def __init__(self, result: Any) -> None:
        if not hasattr(result, "params") or not hasattr(result, "model"):
            raise NbselectError(
                f"This statsmodels {type(result).__name__} is not fitted. Call .fit()."
            )
        self.result, self._model = result, result.model
        if self._model.exog is None or self._model.endog is None:
            raise NbselectError(
                "This result holds no data, as after remove_data(), so it cannot be fitted again. "
                "Pass one that has its data, or write the candidate as a formula."
            )
        self._kind = type(self._model).__name__
        self._notes: list[str] = []
        self._check_supported()
        self._family, self._link = self._family_and_link()
        self._check_scale()
        self.variant = self._kind if self._kind != "GLM" else f"{self._family}, {self._link}"
        self._names = [str(name) for name in self._model.exog_names]
        if self._kind.startswith("ZeroInflated"):
            self._names = self._names[self._model.k_inflate :]
        self._names = self._names[: self._model.exog.shape[1]]
        written = getattr(self._model, "formula", None)
        self._has_formula = isinstance(written, str)
        self.formula = (
            written
            if isinstance(written, str)
            else f"{self._response_name} ~ {' + '.join(self._names)}"
        )
        dropped = getattr(self._model.data, "missing_row_idx", None) or []
        self.rows_offered = len(self._model.endog) + len(dropped)
        self._positions = np.delete(np.arange(self.rows_offered), dropped)
        self._sources: dict[str, Source] = {}

    def _check_supported(self) -> None:
        model, results = self._model, type(getattr(self.result, "_results", self.result)).__name__
        problem = None
        if self._kind not in (*_FAMILY_AND_LINK, "GLM"):
            problem = self._kind
        elif (
            results.startswith(("Regularized", "L1"))
            or getattr(self.result, "regularized", False)
            or any(hasattr(self.result, name) for name in ("constraints", "keep_index"))
            or any(
                getattr(model, name, None) is not None for name in ("_freepat", "fe_pen", "cov_pen")
            )
        ):
            problem = f"{self._kind} with a penalty or constraints"
        elif (
            getattr(model, "loglike_method", "nb2") != "nb2"
            or getattr(model, "parameterization", 2) != 2
        ):
            problem = f"{self._kind} with a variance other than NB2"
        if problem:
            supported = listing(["GLM", *_FAMILY_AND_LINK], most=20)
            raise NbselectError(f"statsmodels' {problem} is not supported. These are: {supported}.")
        if getattr(self.result, "cov_type", "nonrobust") != "nonrobust":
            self._notes.append(f"Standard errors are model-based, not {self.result.cov_type}.")
        if getattr(model, "reml", False):
            self._notes.append("Refitted by maximum likelihood: REML cannot rank fixed effects.")

    def _check_scale(self) -> None:
        """`GLM.fit(scale=)`. The model remembers only its last fit's, so the result is asked."""
        if self._kind != "GLM":
            return
        result, scale = self.result, float(self.result.scale)
        if GLM_FAMILIES[self._family].domain.discrete:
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
            self._notes.append("Standard errors use Pearson's dispersion, not the deviance's.")

    def _family_and_link(self) -> tuple[str, str]:
        if self._kind != "GLM":
            return _FAMILY_AND_LINK[self._kind]
        family = self._model.family
        link = type(family.link).__name__.lower().replace("_", "")
        link = _POWER_NAMES.get(getattr(family.link, "power", 0), _LINK_NAMES.get(link, link))
        names = family_and_link(type(family).__name__, link)
        if names[0] == "negative_binomial":
            self._notes.append(
                f"Its dispersion is estimated, not fixed at alpha = {family.alpha:g}."
            )
        return names

    @property
    def _response_name(self) -> str:
        names = self._model.endog_names
        return str(names) if isinstance(names, str) else f"cbind({', '.join(map(str, names))})"

    @property
    def labels(self) -> "pd.Index[Any] | None":
        labels: pd.Index[Any] | None = self._model.data.row_labels
        return labels

    @cached_property
    def _frame(self) -> tuple[pd.DataFrame, Ints] | None:
        """The data behind its formula, and its rows there."""
        frame = getattr(self._model.data, "frame", None)
        if not self._has_formula or frame is None:
            return None
        with suppress(NbselectError):
            frame = Table(frame).frame
            if len(frame) == self.rows_offered and self._is_in_order(frame.index):
                return frame, self._positions
            if self.labels is not None and frame.index.is_unique:
                rows = frame.index.get_indexer(self.labels)
                return (frame, rows) if (rows >= 0).all() else None
        return None

    def own_table(self) -> Table:
        """The data that it was fitted to, but for columns that came as arrays."""
        if self._frame and len(self._frame[0]) == self.rows_offered:
            return Table(self._frame[0])
        labelled = self.labels is not None and len(self.labels) == self.rows_offered
        return Table(pd.DataFrame(index=self.labels if labelled else range(self.rows_offered)))

    @cached_property
    def _inputs(self) -> tuple[pd.DataFrame, Ints]:
        """A copy of the columns that its predictions depend on, and its rows there."""
        if self._frame:
            frame, rows = self._frame
            mentioned = _mentioned(self.formula.partition("~")[2])
            return frame[[n for n in mentioned if list(frame.columns).count(n) == 1]].copy(), rows
        columns = pd.DataFrame(self._model.exog, columns=self._names, copy=True)
        known = not self._has_formula and columns.columns.is_unique
        names = [name for name in self._names if known and name not in _CONSTANT_NAMES]
        return columns[names], np.arange(len(columns))

    def inputs_in(self, table: Table) -> Inputs:
        (frame, rows), own = self._inputs, self._rows_in(table)
        return Inputs(frame, np.where(own < 0, -1, rows[own]), not self._has_formula)

    def _is_in_order(self, index: "pd.Index[Any]") -> bool:
        return self.labels is None or index[self._positions].equals(self.labels)

    def _rows_in(self, table: Table) -> Ints:
        """For each row of the table, its row in the result, or -1."""
        index, labels = table.index, self.labels
        if self.rows_offered == len(table) and self._is_in_order(index):
            found = np.full(len(table), -1)
            found[self._positions] = np.arange(len(self._positions))
            return found
        if labels is None or not (labels.is_unique and index.is_unique):
            raise NbselectError(
                f"It was fitted to {len(self._positions):,} rows that cannot be matched with the "
                f"other {len(table):,}, since they have no unique labels. Fit every candidate to "
                "the same rows, or to DataFrames that share a unique index."
            )
        return np.asarray(labels.get_indexer(index))

    def predictors(self, table: Table) -> list[str]:
        return list(dict.fromkeys(source.name for source in self._sources.values()))

    def exclusions(self, table: Table, complete: Ints) -> dict[str, Bools]:
        own = self._rows_in(table)[complete]
        excluded = {"not used by a fitted result": own < 0}
        for weights in self._weight_vectors().values():
            excluded["zero weight"] = excluded.get("zero weight", False) | (own >= 0) & (
                weights[own] == 0
            )
        return excluded

    def _weight_vectors(self) -> dict[str, Floats]:
        names = {"WLS": ["weights"], "GLM": ["var_weights", "freq_weights"]}.get(self._kind, [])
        vectors = {name: np.asarray(getattr(self._model, name), dtype=float) for name in names}
        return {name: vector for name, vector in vectors.items() if (vector != 1).any()}

    def frequencies(self, table: Table, kept: Ints) -> Floats | None:
        return self._frequencies_and_weights(self._rows_in(table)[kept])[0]

    def _frequencies_and_weights(self, own: Ints) -> tuple[Floats | None, Floats | None]:
        """The weights that repeat rows, and the others."""
        vectors = {name: vector[own] for name, vector in self._weight_vectors().items()}
        discrete = GLM_FAMILIES[self._family].domain.discrete
        outcome = np.asarray(self._model.data.endog, dtype=float)[own]
        repeating = {"freq_weights", "var_weights"} if discrete else {"freq_weights"}
        if self._family == "binomial" and outcome.ndim == 1 and not responses.is_binary(outcome):
            # A proportion needs its trials, under either name.
            repeating = {"freq_weights"} if "var_weights" in vectors else set()
        counts, others = [], []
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
        return repeats if (repeats != 1).any() else None, np.prod(
            others, axis=0
        ) if others else None

    def prepare(self, table: Table, rows: Rows) -> Blueprint:
        own = self._rows_in(table)[rows.positions]
        notes = list(self._notes)
        if (common := np.count_nonzero(np.bincount(own))) < len(self._positions):
            notes.append(f"Refitted on the {common:,} common rows of its {len(self._positions):,}.")
        design = self._design(own, rows)
        distribution = Distribution.of(
            GLM_FAMILIES[self._family], self._link, self._response(own, rows), rows
        )
        blueprint = distribution.blueprint(design)
        if self._kind == "MixedLM":
            model = _detached(self._model)
            blueprint = Blueprint(lambda _: MixedModel(model, own, design, distribution.response))
        elif self._kind.startswith("ZeroInflated"):
            blueprint = Blueprint(
                lambda _: ZeroInflatedModel(self.result, own, design, distribution.response)
            )
        return replace(blueprint, notes=tuple(notes))

    def _response(self, own: Ints, rows: Rows) -> Response:
        weights = self._frequencies_and_weights(own)[1]
        values, name = np.asarray(self._model.data.endog, dtype=float)[own], self._response_name
        if values.ndim == 2 and all(str(label).endswith("]") for label in self._model.endog_names):
            # statsmodels takes the first level of text as the success; R and we take the second.
            values, name = values[:, 1], self.formula.split("~")[0].strip()
        if values.ndim == 2:
            return responses.from_successes_and_failures(name, values, rows, weights)
        response = Response(name, values, source=self._source(own, values))
        return replace(response, weights=weights)

    def _source(self, own: Ints, values: Floats) -> tuple[Node, Scope] | None:
        """The response's expression, if reading it again still gives the fitted values."""
        if not self._frame:
            return None
        try:
            left, table = parse(self._response_name), Table(self._frame[0])
            environment = capture(left)
            columns = columns_used([left], table, environment)
            scope = Scope(Rows(table, columns, self._frame[1][own]), environment)
            return (left, scope) if np.allclose(scope.numbers(left), values, 1e-12, 0) else None
        except NbselectError:
            return None

    def _offset(self) -> Floats:
        """statsmodels keeps the exposure as its logarithm."""
        parts = [getattr(self._model, name, None) for name in ("offset", "exposure")]
        return sum(
            (np.asarray(p, dtype=float) for p in parts if p is not None),
            np.zeros(len(self._positions)),
        )

    def _design(self, own: Ints, rows: Rows) -> Design:
        frame, used = self._inputs
        exog, offset = self._model.exog, self._offset()
        formula = None
        if self._frame:
            from nbselect.models.adapters.result_formula import formula_of  # It loads patsy.

            data = self._model.data
            spec = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
            formula = formula_of(spec, rows.frozen, frame, used, exog, self._names)
        coding = _Coding(
            self._names, exog[0].copy(), frame, self._sources, formula, bool(offset.any())
        )
        design = coding.design(exog[own], offset[own])
        if formula and formula.learns:
            return replace(design, relearn=partial(coding.relearned, own, design.offset))
        return design


@dataclass(frozen=True, eq=False)
class _Coding:
    """How a result's columns are made. It does not hold the result, which the user may change."""

    names: list[str]
    first_row: Floats
    inputs: pd.DataFrame
    sources: dict[str, Source]
    formula: "ResultFormula | None"
    has_offset: bool

    def design(self, matrix: Floats, offset: Floats) -> Design:
        names = [INTERCEPT if name in _CONSTANT_NAMES else name for name in self.names]
        terms = [re.sub(r"\[[^:]*\]", "", name) for name in names]
        names = [re.sub(r"\[(?:T\.)?([^:]*)\]", r"\1", name) for name in names]
        columns = np.array(matrix.T, dtype=float, order="C")
        cells = {}
        for term in dict.fromkeys(terms):
            block = columns[[index for index, owner in enumerate(terms) if owner == term]]
            if ((block == 0) | (block == 1)).all() and term != INTERCEPT:
                cells[term] = np.where(block.any(axis=0), block.argmax(axis=0) + 1, 0)
        renamed = {own: found.name for own, found in self.sources.items() if found.name != own}
        return Design(names, list(columns), terms, offset, self._replay, cells, renamed=renamed)

    def relearned(self, own: Ints, offset: Floats, training: Ints) -> Design:
        assert self.formula is not None
        matrix = self.formula.relearned(own[training])[own]
        if not np.isfinite(matrix).all():
            raise NbselectError("The training rows cannot support its formula.")
        return self.design(matrix, offset)

    def _replay(self, table: Table) -> tuple[Design, Bools]:
        if self.has_offset and table.offset is None:
            raise NbselectError(
                "its offset came as an array, so it is unknown for new rows. Write the candidate "
                'with glm("y ~ x + offset(log(exposure))", ...).'
            )
        if self.formula is None and not {*self.names} <= {*self.inputs, *_CONSTANT_NAMES}:
            raise NbselectError("the data behind its columns is gone, or two of them share a name.")
        new, complete = new_rows(table, self.inputs, self.sources)
        if self.formula:
            matrix = self.formula.on(new)
        else:
            matrix = np.tile(np.asarray(self.first_row, dtype=float), (len(new), 1))
            matrix[:, [self.names.index(name) for name in new.columns]] = new
        defined = np.asarray(np.isfinite(matrix).all(axis=1))
        if not defined.any():
            raise NoCompleteRow
        complete[complete] = defined
        offset = np.full(defined.sum(), table.offset if self.has_offset else 0, dtype=float)
        return self.design(matrix[defined], offset), complete


def table_of(results: Mapping[str, ResultCandidate], data: object) -> Table:
    """`data`, or else the data behind the results, with every result's predictors in it."""
    if data is None:
        largest = max(results.values(), key=lambda r: (r.rows_offered, r.labels is not None))
        table = largest.own_table()
    else:
        table = Table(data)
    inputs = []
    for name, result in results.items():
        with blaming(name):
            inputs.append(result.inputs_in(table))
    if results:
        for result, sources in zip(results.values(), place_in(table, inputs), strict=True):
            result._sources = sources
    return table


def _mentioned(right: str) -> list[str]:
    """The variables in a formula's Python, and the names that it quotes."""
    pattern = r"""Q\(\s*(["'])(.+?)\1|`(.+?)`|"[^"]*"|'[^']*'|(?<![\w.])(\w++)(?!\(|\s*=[^=])"""
    return list(dict.fromkeys("".join(found[1:]) for found in re.findall(pattern, right)))


def _detached(model: Any) -> Any:
    """A mixed model is read again in every fold, so it gets its own arrays."""
    detached = object.__new__(type(model))
    arrays = ("groups", "group_labels", "row_indices", "exog_re", "exog_vc")
    vars(detached).update(vars(model) | {name: deepcopy(getattr(model, name)) for name in arrays})
    detached.data = SimpleNamespace(exog_re_names=copy(model.data.exog_re_names))
    return detached
