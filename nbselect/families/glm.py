"""What GLM families share when their link is the logarithm or a power of the mean."""

from abc import abstractmethod

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.families.family import Derivatives, Family, total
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

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        value, first, second = self._by_log_mean(y.values, *self._means(eta), nuisance)
        if power := self.link_function.power:
            rate = 1 / (power * eta)  # d log(mean) / d eta
            second = (second * rate - first / eta) * rate
            first = first * rate
        if y.weights is not None:
            value, first, second = (part * y.weights for part in (value, first, second))
        return Derivatives(value, [first], [[second]])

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
