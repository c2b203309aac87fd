"""What GLM families share when their link is the logarithm or a power of the mean."""

from abc import abstractmethod

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.families.dispersion import FreeDispersion
from nbselect.families.family import Derivatives, Family, stack, total, unstack, with_shapes
from nbselect.formula.response import Response


class PowerLinked(Family):
    """With a dispersion, a row's is the common one over its weight, and the value that the
    solvers see is -deviance / 2."""

    is_glm = True
    takes_weights = True

    @abstractmethod
    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        """The log-likelihood and its two derivatives by the log of the mean."""

    @abstractmethod
    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        """At unit dispersion."""

    def rough_predictor(self, y: Response) -> Floats:
        floor = 0.1 if y.discrete else 0.01 * np.abs(y.values).mean()
        return self.link_function.predictor(np.where(y.values > 0, y.values, floor))

    def with_free_dispersion(self) -> Family:
        return FreeDispersion(self) if self.has_dispersion else self

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        if not self.shapes:
            return self.by_predictor(y, eta, nuisance)
        return with_shapes(lambda *at: self.by_predictor(y, eta, stack(at)), unstack(nuisance))

    def by_predictor(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        value, first, second = self._by_log_mean(y.values, *self._means(eta), nuisance)
        return self._linked(Derivatives(value, [first], [[second]]), y, eta)

    def _linked(self, by_log_mean: Derivatives, y: Response, eta: Floats) -> Derivatives:
        """The same by the linear predictor, and weighted."""
        value, first, second = by_log_mean
        if power := self.link_function.power:
            rate = 1 / (power * eta)  # d log(mean) / d eta
            bend = (second[0][0] * rate - first[0] / eta) * rate
            second = [[bend], *([row[0] * rate, *row[1:]] for row in second[1:])]
            first = [first[0] * rate, *first[1:]]
        return Derivatives(value, first, second).times(y.weights)

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        mean = self.mean(eta, nuisance)
        precision = y.weight / self._variance(mean, nuisance)
        slope = self.link_function.slope(eta)
        return (y.values - mean) * np.sqrt(precision), slope**2 * precision

    def dispersion(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        """The mean deviance."""
        deviance = -2 * total(self._kernel(y, eta, np.zeros((len(eta), 0))), weights)
        return np.asarray(deviance / weights.sum(axis=-1))

    def _kernel(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        """The `value` of `derivatives`."""
        return self._by_log_mean(y.values, *self._means(eta), nuisance)[0] * y.weight

    def _means(self, eta: Floats) -> tuple[Floats, Floats]:
        """The mean and its log, which is NaN where the predictor gives no valid mean."""
        link = self.link_function
        return link.mean(eta), np.log(eta) / link.power if link.power else eta
