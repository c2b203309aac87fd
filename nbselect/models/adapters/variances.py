"""The maximum likelihood of a linear mixed model, from each group's cross-products.

The random effects are sigma * factor @ u with standard normal u. The coefficients and sigma are
profiled out, as in Bates, Maechler, Bolker and Walker (2015). The factor's entries are free in
sign, so a variance of zero is an ordinary point and no boundary.
"""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.models.regression.least_squares import normal_loglik


@dataclass(frozen=True, eq=False)
class VarianceFit:
    entries: Floats
    loglik: float
    theta: Floats
    sigma: float
    information: Floats
    """Of theta, times sigma squared."""


class Variances:
    """`places[i, j]` is the entry that stands at that place of the factor, or -1 for zero."""

    def __init__(
        self, y: Floats, matrix: Floats, effects: Floats, groups: Ints, places: Ints
    ) -> None:
        self._n = len(y)
        self._places = places
        self._least_squares = y @ matrix
        # The matrix is orthonormal, and residuals keep digits that a large mean would take.
        fixed = np.column_stack([matrix, y - matrix @ self._least_squares])
        order = np.argsort(groups, kind="stable")
        members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
        self._fixed = fixed.T @ fixed
        self._random = np.array([effects[rows].T @ effects[rows] for rows in members])
        self._crossed = np.array([effects[rows].T @ fixed[rows] for rows in members])

    def best(self, starts: list[Floats]) -> VarianceFit | None:
        from scipy.optimize import minimize

        def loss(entries: Floats) -> tuple[float, Floats]:
            try:
                fit, gradient = self._at(entries)
            except np.linalg.LinAlgError:
                return np.inf, 0 * entries
            return (-fit.loglik if np.isfinite(fit.loglik) else np.inf), -gradient

        searches = [
            minimize(loss, start, jac=True, method="BFGS", options={"gtol": 1e-7})
            for start in starts
        ]
        # On the log scale too, since the likelihood is very flat in a large entry.
        settled = [s for s in searches if np.abs(s.jac * (1 + np.abs(s.x))).max() < 0.01]
        found = min(settled, key=lambda search: search.fun, default=None)
        if found is None or not np.isfinite(found.fun):
            return None
        none = self._at(0 * found.x)[0]
        return none if none.loglik > -found.fun - 1e-9 else self._at(found.x)[0]

    def _at(self, entries: Floats) -> tuple[VarianceFit, Floats]:
        """The profiled fit, and the gradient of its log-likelihood."""
        factor = factor_of(entries, self._places)
        spread = self._random @ factor
        crossed = factor.T @ self._crossed
        system = factor.T @ spread + np.eye(len(factor))
        inverse = np.linalg.inv(system)
        modes = inverse @ crossed
        products = self._fixed - np.einsum("gij,gik->jk", crossed, modes)
        shift = np.linalg.solve(products[:-1, :-1], products[:-1, -1])
        residual = np.append(-shift, 1)
        rss = residual @ products @ residual
        loglik = normal_loglik(rss, self._n, -np.linalg.slogdet(system)[1].sum())
        u = modes @ residual
        left_over = self._crossed @ residual - (spread @ u[..., None])[..., 0]
        slopes = self._n / rss * left_over.T @ u - (spread @ inverse).sum(axis=0)
        gradient = np.bincount(self._places.ravel() + 1, slopes.ravel(), len(entries) + 1)[1:]
        sigma = float(np.sqrt(rss / self._n))
        theta = self._least_squares + shift
        return VarianceFit(entries, float(loglik), theta, sigma, products[:-1, :-1]), gradient


def factor_of(entries: Floats, places: Ints) -> Floats:
    return np.append(entries, 0.0)[places]
