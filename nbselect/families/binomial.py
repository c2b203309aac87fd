"""The binomial family. A weight multiplies its row's log-likelihood."""

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.domains import PROPORTIONS, trials_of
from nbselect.families.family import Derivatives, Family
from nbselect.formula.response import Response


class Binomial(Family):
    name = "binomial"
    title = "Binomial"
    domain = PROPORTIONS
    links = ("logit", "probit", "cloglog", "cauchit", "log", "identity")
    concave_links = ("logit", "probit", "cloglog", "log", "identity")
    takes_weights = takes_zero_model = True
    is_glm = True
    assumes_no_overdispersion = True

    def __init__(self, link: str) -> None:
        super().__init__(link)
        self.can_hit_boundary = link in ("log", "identity")
        self.can_separate = link != "identity"

    def rough_predictor(self, y: Response) -> Floats:
        trials = trials_of(y)
        return self.link_function.predictor((y.values * trials + 0.5) / (trials + 1))

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        if self.link == "logit":
            return _logistic(y, eta)[0]
        share = y.values
        logs = self.link_function.log_probabilities(eta)
        up, down = np.exp(logs.slope - logs.success), np.exp(logs.slope - logs.failure)
        value = share * logs.success + (1 - share) * logs.failure
        first = share * up - (1 - share) * down
        second = share * up * (logs.bend - up) - (1 - share) * down * (logs.bend + down)
        return Derivatives(value, [first], [[second]]).times(_size(y))

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        if self.link != "logit":
            return super().laplace_derivatives(y, eta, nuisance)
        found, likelier = _logistic(y, eta)
        # The second derivative is -pq, and the third is that times q - p.
        third = np.copysign(likelier - 0.5, eta)
        third *= -2
        third *= found.second[0][0]
        return found, [third]

    def scores(self, y: Response, eta: Floats, nuisance: Floats) -> list[Floats]:
        if self.link != "logit":
            return super().scores(y, eta, nuisance)
        # In place, since this is the inner loop of large logistic comparisons.
        np.exp(eta, out=eta)
        eta += 1
        np.reciprocal(eta, out=eta)
        eta += y.values - 1
        return [eta if y.trials is None and y.weights is None else eta * (trials_of(y) * y.weight)]

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        value = self.derivatives(y, eta, nuisance).value
        if y.trials is None:
            return value
        successes = np.round(y.values * y.trials)
        ways = -np.log1p(y.trials) - special.betaln(successes + 1, y.trials - successes + 1)
        return np.asarray(value + ways * y.weight)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._log_tail(y, eta, upper=False)

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._log_tail(y, eta, upper=True)

    def sample(
        self, y: Response, eta: Floats, nuisance: Floats, random: np.random.Generator
    ) -> Floats:
        trials, chance = trials_of(y), np.clip(self.mean(eta, nuisance), 0, 1)
        return np.asarray(random.binomial(np.asarray(trials, np.int64), chance) / trials)

    def _log_tail(self, y: Response, eta: Floats, upper: bool) -> Floats:
        """P(more than k successes of n) = I_p(k + 1, n - k)."""
        trials = trials_of(y)
        successes = np.round(y.values * trials)
        tail = special.betainc if upper else special.betaincc
        inside = tail(successes + 1, trials - successes, self.link_function.mean(eta))
        return np.log(
            np.where(successes < 0, upper, np.where(successes >= trials, not upper, inside))
        )

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        logs = self.link_function.log_probabilities(eta)
        size = trials_of(y) * y.weight
        half_logit = (logs.success - logs.failure) / 2
        # (y - p) / sqrt(p q), in a form that is 0 rather than 0/0 for a perfectly fitted row.
        under = np.where(y.values > 0, y.values * np.exp(-half_logit), 0)
        over = np.where(y.values < 1, (1 - y.values) * np.exp(half_logit), 0)
        information = size * np.exp(2 * logs.slope - logs.success - logs.failure)
        return (under - over) * np.sqrt(size), information


def _logistic(y: Response, eta: Floats) -> tuple[Derivatives, Floats]:
    """Under the logit link. Also gives the probability of the likelier outcome."""
    odds = np.exp(-np.abs(eta))
    likelier = 1 / (1 + odds)
    unlikelier = odds * likelier
    miss = y.values - ~np.signbit(eta)
    value = eta * miss - np.log1p(odds)
    found = Derivatives(value, [miss + np.copysign(unlikelier, eta)], [[-likelier * unlikelier]])
    return found.times(_size(y)), likelier


def _size(y: Response) -> Floats | None:
    return y.weights if y.trials is None else y.trials * y.weight
