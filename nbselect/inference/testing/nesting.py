"""Find the nested pairs among models, and test them."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from nbselect._utils.arrays import Bools, Floats
from nbselect.models.model import Model
from nbselect.models.structure import Nesting, Span, Structure

_ROUNDING = 1e-7
# A search towards a limit, such as no zero inflation, ends within this of it.
_NEAR_LIMIT = 1e-3


class Hierarchy:
    """Answers about nonlinear models are kept, since each takes a search."""

    def __init__(self) -> None:
        self._data_sets: list[Structure] = []
        self._data_set_of: dict[Structure, int] = {}
        self._known: dict[tuple[Structure, Structure], Nesting | None] = {}

    def nesting(self, reduced: Model, full: Model) -> Nesting | None:
        small, large = reduced.structure, full.structure
        if not (small and large and reduced.k < full.k) or reduced.failure or full.failure:
            return None
        if self._data_set(small) != self._data_set(large):
            return None
        if isinstance(large.predictors, Span):
            return large.contains(small)
        if (small, large) not in self._known:
            self._known[small, large] = large.contains(small)
        return self._known[small, large]

    def _data_set(self, structure: Structure) -> int:
        if structure not in self._data_set_of:
            matches = (i for i, known in enumerate(self._data_sets) if known.same_data(structure))
            self._data_set_of[structure] = next(matches, len(self._data_sets))
            if self._data_set_of[structure] == len(self._data_sets):
                self._data_sets.append(structure)
        return self._data_set_of[structure]

    def mend(self, models: Mapping[str, Model], log_jacobians: Mapping[str, float]) -> None:
        """A model below one nested in it has stopped short: restart it from there."""
        doubtful = [
            name for name in models if models[name].may_stop_short and models[name].structure
        ]
        for name in sorted(doubtful, key=lambda name: models[name].k):
            full = models[name]
            for other, reduced in models.items():
                floor = reduced.loglik + log_jacobians[other] - log_jacobians[name]
                if (
                    floor > full.loglik + _ROUNDING
                    and reduced.k < full.k
                    and not self.nesting(reduced, full)
                ):
                    full.look_for(reduced)
                    self._known.clear()
                if floor > full.loglik and self.nesting(reduced, full):
                    if floor > full.loglik + _ROUNDING:
                        full.restart_from(reduced)
                    if floor > full.loglik + _NEAR_LIMIT:
                        full.failure = f"The fit stopped below {other!r}, which is nested in it."
                    full.loglik = np.nan if full.failure else max(full.loglik, floor)

    def tests(
        self, models: Mapping[str, Model], logliks: Mapping[str, float], c_hat: float | None
    ) -> pd.DataFrame:
        """`logliks` are on the common scale, which a pair of different kinds needs."""
        by_size = sorted(
            (name for name in models if models[name].structure), key=lambda n: models[n].k
        )
        found = ((a, b, self.nesting(models[a], models[b])) for a, b in combinations(by_size, 2))
        pairs = [(a, b, nesting) for a, b, nesting in found if nesting]
        small, large = [models[a] for a, _, _ in pairs], [models[b] for _, b, _ in pairs]
        boundary = np.array([pair[2].boundary for pair in pairs], dtype=bool)
        df = np.array([b.k - a.k for a, b in zip(small, large, strict=True)], dtype=int)
        statistic = np.maximum([2 * (logliks[b] - logliks[a]) for a, b, _ in pairs], 0.0)
        notes = [_why_untested(nesting, name, models[name].structure) for _, name, nesting in pairs]
        tested = np.where(np.array(notes, dtype=str) == "", statistic, np.nan)

        def both(attribute: str) -> list[bool]:
            return [
                getattr(a, attribute) and getattr(b, attribute)
                for a, b in zip(small, large, strict=True)
            ]

        n = len(next(iter(models.values())).response.values) if models else 0
        residual_df = np.array([n - model.k + 1 for model in large], dtype=float)
        has_f = np.array(both("least_squares"), dtype=bool) & ~boundary
        f = np.where(has_f, f_statistic(tested, df, residual_df, n), np.nan)
        tests = {
            "reduced": [pair[0] for pair in pairs],
            "full": [pair[1] for pair in pairs],
            "df": df,
            "statistic": statistic,
            "p_value": chi_square_p(tested, df, boundary),
            "F": f,
            "F_p_value": special.fdtrc(df, residual_df, f),
            "boundary": boundary,
        }
        if c_hat is not None:
            scaled = chi_square_p(tested / c_hat, df, boundary)
            tests["p_value_scaled"] = np.where(both("assumes_no_overdispersion"), scaled, np.nan)
        return pd.DataFrame(tests).assign(note=pd.Series(notes, dtype=str))


def _why_untested(nesting: Nesting, name: str, full: Structure | None) -> str:
    """Separation is no reason: the likelihood ratio keeps its distribution, unlike Wald's test."""
    if full and full.runaway:
        cause = f"the {full.runaway} of {name!r} ran to a limit"
    elif not nesting.identified:
        cause = f"some parameters of {name!r} have no effect in the smaller model"
    elif nesting.boundaries > 1:
        cause = f"the smaller model puts {nesting.boundaries} parameters of {name!r} on a boundary"
    else:
        return ""
    return f"No p-value: {cause}, so the statistic is not chi-square."


def f_statistic(likelihood_ratio: Floats, df: Floats, residual_df: Floats, n: int) -> Floats:
    """For least squares the likelihood-ratio statistic is n log(RSS0 / RSS1)."""
    return np.asarray(np.expm1(likelihood_ratio / n) * residual_df / df)


def chi_square_p(statistic: Floats, df: Floats, boundary: Bools) -> Floats:
    """On a boundary the null is an equal mixture of chi-squares with df - 1 and df."""
    plain = special.chdtrc(df, statistic)
    fewer = np.where(
        df > 1, special.chdtrc(np.maximum(df - 1, 1), statistic), statistic <= _ROUNDING
    )
    return np.where(boundary, (plain + fewer) / 2, plain)
