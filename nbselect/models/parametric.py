"""What linear, generalized linear, lifetime and nonlinear fits have in common."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from nbselect.arrays import Bools, Floats, Ints
from nbselect.formula.response import Response
from nbselect.formula.table import Table
from nbselect.models.basis import Basis
from nbselect.models.families.family import Family
from nbselect.models.families.lifetimes import Lifetime
from nbselect.models.model import Diagnostics, HeldOut, Model, Prediction, scatter
from nbselect.randomness import stream

# Residuals this small beside the response are rounding error. NIST's Lanczos1 is at 8e-14.
EXACT_FIT = 1e-14
_BLOCK_CELLS = 1 << 16


class ParametricModel(Model):
    """A family, applied to a predictor `eta` that has coordinates in `basis`."""

    family: Family
    basis: Basis
    eta: Floats
    extra: Floats

    def __init__(self, response: Response, family: Family) -> None:
        self.response, self.family = response, family
        self.n = len(response.values)
        self.notes = []
        self.mean_range = family.mean_range
        self.is_normal = self.least_squares = family.name == "normal"
        self.is_lifetime = isinstance(family, Lifetime)
        self.has_mean = response.events is None

    @abstractmethod
    def _linearised(self, table: Table) -> tuple[Floats, Floats, Bools]:
        """The predictor of new rows, its gradient in `basis`, and which rows these are."""

    def _conclude(self, converged: bool, reason: str = "The fit did not converge.") -> None:
        """Set `loglik`, or the reason for which there is none."""
        y, rank = self.response, self.k - self.family.extra_count
        self.failure, self.loglik = None, np.nan
        # A density can grow without limit at a perfect fit; a probability cannot.
        if self.n <= rank and not y.discrete:
            self.failure = f"No residual degrees of freedom: {rank:g} coefficients, {self.n} rows."
        elif self.family.extra_count and not y.discrete and self._fits_exactly():
            self.failure = "The model fits the data exactly, so its likelihood is infinite."
        elif not converged:
            self.failure = reason
        elif np.isfinite(loglik := float(self._log_densities().sum())):
            self.loglik = loglik
        else:
            self.failure = "The likelihood is not finite."

    def _fits_exactly(self) -> bool:
        y = self.response
        error = (y.values - self._mean()) * (1 if y.events is None else y.events)
        size = np.abs(y.values).max() or 1.0
        return bool(np.linalg.norm(error / size) <= EXACT_FIT * np.linalg.norm(y.values / size))

    def _mean(self) -> Floats:
        return np.asarray(self.family.mean(self.eta[None], self.extra[None])[0])

    def _log_densities(self) -> Floats:
        return np.asarray(
            self.family.log_density(self.response, self.eta[None], self.extra[None])[0]
        )

    def scored(self, y: Response, eta: Floats, extra: Floats, densities: bool) -> HeldOut:
        log_density = None
        if densities:
            log_density = self.family.log_density(y, eta, extra)
            # A mean outside the family's range gives the observation no probability.
            log_density[np.isnan(log_density)] = -np.inf
        mean = self.family.mean(eta, extra)
        if not np.isfinite(mean.sum()):
            # An undefined prediction counts against the model, as one that is infinitely wrong.
            mean = np.where(np.isnan(mean), np.inf, mean)
        return HeldOut(mean, log_density, self.family.sd(y, extra))

    def _blocks(self, members: Ints, cells_each: int) -> list[Ints]:
        """Batches small enough for the cache, or at least for memory."""
        size = max(_BLOCK_CELLS // cells_each, min(16, (64 * _BLOCK_CELLS) // cells_each), 1)
        return [members[first : first + size] for first in range(0, len(members), size)]

    def fitted(self) -> Prediction:
        sd = self.family.sd(self.response, self.extra[None])
        return Prediction(self._mean(), sd=None if sd is None else sd[0])

    def predict(self, table: Table) -> Prediction:
        eta, gradient, complete = self._linearised(table)
        mean, se = mean_and_se(self.family, eta[None], gradient, self.extra[None], self._root[None])
        return Prediction(
            scatter(mean[0], complete), scatter(se[0], complete), self._new_sd(self.extra)
        )

    def _new_sd(self, extra: Floats) -> Floats | None:
        """New rows come without weights, so they get the average variance."""
        return np.sqrt(extra * np.mean(1 / self.response.weight)) if self.is_normal else None

    def parameters(self) -> dict[str, float]:
        return self.family.named(self.extra)

    def pearson_chi_square(self) -> float:
        assert self._pearson is not None
        return float(self._pearson[0] @ self._pearson[0])

    @property
    def _pearson(self) -> tuple[Floats, Floats] | None:
        both = self.family.pearson(self.response, self.eta[None], self.extra[None])
        return None if both is None else (both[0][0], both[1][0])

    @property
    def _residual_df(self) -> float:
        return self.n - self.basis.rank if self.family.has_dispersion else np.inf

    @cached_property
    def _scale(self) -> float:
        """As in R's `summary`, standard errors use Pearson's dispersion."""
        if not self.family.has_dispersion:
            return 1.0
        return float(np.sqrt(self.pearson_chi_square() / self._residual_df))

    @cached_property
    def _root(self) -> Floats:
        """A root of the covariance of the coordinates, then of any shapes."""
        return self._scale * np.eye(self.basis.rank)

    def _working(self) -> tuple[Floats, Floats]:
        """Pearson residuals and Fisher weights, or for lifetimes their observed counterparts."""
        if pearson := self._pearson:
            return pearson
        _, first, second = self.family.derivatives(self.response, self.eta[None], self.extra[None])
        weights = np.maximum(-second[0][0][0], 1e-300)
        return first[0][0] / np.sqrt(weights), weights

    def _leverage(self) -> Floats:
        return np.asarray((self.basis.matrix() ** 2).sum(axis=1))

    def diagnostics(self) -> Diagnostics:
        leverage = np.clip(self._leverage(), 0, 1)
        room = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
        pearson = self._pearson
        if self.least_squares and pearson:
            residuals, kind = self.response.values - self._mean(), "Residual"
            standardized = pearson[0] / (self._scale * np.sqrt(room))
        else:
            residuals = standardized = self._quantile_residuals()
            kind = "Quantile residual"
        scaled = self._working()[0] / self._scale
        influence = scaled**2 * leverage / (max(self.basis.rank, 1) * room**2)
        predictor = None if pearson else self.eta
        return Diagnostics(residuals, standardized, kind, leverage, influence, predictor)

    def _quantile_residuals(self) -> Floats:
        y = self.response

        def cdf(response: Response) -> Floats:
            return np.asarray(self.family.cdf(response, self.eta[None], self.extra[None])[0])

        low = high = cdf(y)
        if y.discrete:
            low = cdf(replace(y, values=y.values - (1 if y.trials is None else 1 / y.trials)))
        elif y.events is not None:
            high = np.where(y.events, low, 1)
        return quantile_residuals(low, high)


def mean_and_se(
    family: Family, eta: Floats, gradient: Floats, extra: Floats, root: Floats
) -> tuple[Floats, Floats]:
    """The delta method for a batch of fits; `root` covers the coordinates, then any shapes."""
    rank = gradient.shape[1]
    spread = gradient @ root[:, :rank]
    if family.link != "identity" or family.name != "normal":
        step = (
            1e-6
            if family.link == "log"
            else 1e-6 * np.maximum(np.abs(eta), 1e-3 * np.nanmax(np.abs(eta)))
        )
        up, down = (family.mean(eta + shift, extra) for shift in (step, -step))
        spread *= ((up - down) / (2 * step))[..., None]
    for shape in range(root.shape[1] - rank):
        shift = 1e-6 * np.eye(extra.shape[1])[shape]
        up, down = (family.mean(eta, extra + sign * shift) for sign in (1, -1))
        spread += ((up - down) / 2e-6)[..., None] * root[:, None, rank + shape]
    return family.mean(eta, extra), np.sqrt(np.einsum("bij,bij->bi", spread, spread))


def quantile_residuals(low: Floats, high: Floats) -> Floats:
    """Dunn and Smyth's residuals: a fixed uniform draw between two values of the CDF."""
    uniform = low + (high - low) * stream("residuals").random(len(low))
    return np.asarray(special.ndtri(np.clip(uniform, 1e-16, 1 - 1e-16)))
