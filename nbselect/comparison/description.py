"""What the summary of a fit says."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import counted, listing
from nbselect.comparison import effects
from nbselect.comparison.summary import Summary, number, p_text
from nbselect.formula.parts import is_intercept
from nbselect.inference.testing.wald import wald_test
from nbselect.models.model import Model, Multilevel, Wrapped
from nbselect.models.reporting.limits import wald_limits
from nbselect.models.results.estimates import Coefficients

_LONG_TERM = 25
_SHOWN = 5
_SHARES = {
    "r2": "R²",
    "adj_r2": "adjusted R²",
    "r2_marginal": "marginal R²",
    "r2_conditional": "conditional R²",
    "icc": "ICC",
}


@dataclass(eq=False)
class Description:
    """A fact that is left empty is not shown."""

    model: Model
    facts: dict[str, str]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        y = self.model.response
        events = "" if y.events is None else f", with {counted(int(y.ended.sum()), 'event')}"
        self.facts["Rows"] = f"{len(y.values):,}{events}"
        groupings = self.model.groupings.items()
        self.facts["Groups"] = ", ".join(f"{own.max() + 1:,} of {name}" for name, own in groupings)

    def summary(self, title: str) -> Summary:
        facts = {label: text for label, text in self.facts.items() if text}
        return Summary(title, facts, self.tables, [*self.model.notes, *self.notes])

    def add_likelihood(self, loglik: float, own: Coefficients, table: pd.DataFrame) -> None:
        """`table` holds the tests of its `own` coefficients."""
        model, facts = self.model, self.facts
        size = counted(int(model.k), "parameter")
        facts["Likelihood"] = f"log-likelihood {loglik:,.2f}, with {size}"
        self._add_fit()
        # Those of the random effects, such as sd(g), have a table.
        shapes = {name: value for name, value in model.parameters().items() if "(" not in name}
        if "residual sd" in facts["Fit"]:
            shapes.pop("sigma", None)
        facts["Parameters"] = _pairs(shapes)
        if model.traits.least_squares and any(map(is_intercept, own.terms)):
            with suppress(NbselectError):
                statistic, df, residual, p_value, *_ = wald_test(own, None)
                p = p_text(p_value)
                relation = p if p.startswith("<") else f"= {p}"
                facts["All slopes"] = (
                    f"F = {number(statistic)} on {df:g} and {residual:,.0f} df, p {relation}"
                )
        table = table.drop(columns="vif").set_axis(own.labels or own.names)
        lower, upper = wald_limits(own, 0.95).T
        table.insert(2, "lower", lower)
        table.insert(3, "upper", upper)
        self.tables["Coefficients, with 95% Wald limits"] = self._shortened(table, own.terms)
        if isinstance(model, Multilevel):
            self._add_levels(model)
        if own.clustered:
            self.notes.append(f"Standard errors are cluster-robust, from {own.df + 1:,.0f} groups.")

    def add_estimator(self, model: Wrapped, estimates: "pd.Series[float]") -> None:
        self.facts["Estimator"] = " ".join(repr(model.estimator).split())
        self.facts["Tuned"] = _pairs(model.tuned)
        self._add_fit()
        slopes = estimates.iloc[1:]
        if dropped := list(slopes.index[slopes == 0]):
            kept = len(slopes) - len(dropped)
            self.facts["Kept"] = f"{kept:,} of {counted(len(slopes), 'column')}"
            self.facts["Dropped"] = listing(dropped, most=30)
        if len(estimates):
            self.tables["Coefficients"] = estimates.drop(dropped).to_frame()

    def _shortened(self, table: pd.DataFrame, terms: list[str]) -> pd.DataFrame:
        owners = pd.Series(terms or table.index)
        widths = owners.value_counts(sort=False)
        long = widths[widths > _LONG_TERM]
        self.notes += [
            f"Of the {width:,} coefficients of {term}, the first {_SHOWN} are shown."
            for term, width in long.items()
        ]
        hidden = owners.isin(long.index) & (owners.groupby(owners).cumcount() >= _SHOWN)
        return table[~hidden.to_numpy()]

    def _add_fit(self) -> None:
        model = self.model
        own = {name: value for name, value in model.statistics().items() if np.isfinite(value)}
        shown = {"residual sd": own["sigma"]} if "sigma" in own else {}
        labels = _SHARES
        if "r2" in own and "deviance" in own and not (shown or isinstance(model, Multilevel)):
            shown, labels = {"deviance": own["deviance"]}, {"r2": "share of deviance explained"}
        shares = {labels[name]: round(own[name], 12) + 0.0 for name in labels if name in own}
        self.facts["Fit"] = _pairs(shown | shares)

    def _add_levels(self, model: Multilevel) -> None:
        if self.model.groupings:
            sigma = self.model.parameters().get("sigma")
            self.tables["Random effects"] = effects.variance_components(model, sigma)
        if model.edf:
            self.tables["Smooths"] = pd.Series(model.edf).to_frame("edf")
            self.notes.append(
                "A smooth's coefficient is only its straight part. anova() tests it whole."
            )


def _pairs(values: dict[str, float]) -> str:
    return ", ".join(
        f"{name} {number(value) if isinstance(value, float) else value}"
        for name, value in values.items()
    )
