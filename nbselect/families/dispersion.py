"""A dispersion on the log scale, where it can be searched for and have a formula of its own."""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.families.derived import Reparametrised
from nbselect.families.family import Derivatives, Family, Parameter, unstack
from nbselect.families.links import LINKS
from nbselect.families.relinked import Relinked
from nbselect.formula.response import Response


def with_log_dispersion(family: Family) -> Family:
    """The same distribution, with its first shape the log of its dispersion parameter."""
    family = family.with_free_dispersion()
    if family.shapes[0].link.power == 0:
        return family
    # Such a family's own scale reaches a limit, at which the log is infinite.
    return Relinked(family, 0, "log", responsive=(-5.0, 5.0))


class FreeDispersion(Reparametrised):
    """For a base that `has_dispersion`. The shape s is the log of the parameter that users know
    (sigma, or the gamma's shape), so the dispersion is exp(power * s).

    With k the base's value, a row's log-likelihood is k / dispersion + `log_normaliser`.
    """

    def __init__(self, base: Family) -> None:
        super().__init__(base)
        (parameter,) = base.nuisance_parameters
        assert parameter.link.power
        self._power = parameter.link.power
        self.nuisance_parameters = (Parameter(parameter.name, LINKS["log"]),)
        self.simpler = [base]

    def of_base(self, nuisance: Floats) -> Floats:
        return self.base.unfreed(nuisance)

    def by_predictor(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        kernel, (first,), ((second,),) = self.base.by_predictor(y, eta, nuisance)
        precision, (constant, _, _) = self._precision(y, nuisance)
        return Derivatives(
            kernel * precision + constant, [first * precision], [[second * precision]]
        )

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        return self._extended(self.base.by_predictor(y, eta, nuisance), y, nuisance)

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        at_unit, (third,) = self.base.laplace_derivatives(y, eta, nuisance)
        found = self._extended(at_unit, y, nuisance)
        precision = np.exp(-self._power * unstack(nuisance)[0])
        return found, [third * precision, -self._power * found.second[0][0]]

    def _precision(self, y: Response, nuisance: Floats) -> tuple[Floats, list[Floats]]:
        log_precision = -self._power * unstack(nuisance)[0]
        return np.exp(log_precision), self.base.log_normaliser(log_precision + np.log(y.weight))

    def _extended(self, at_unit: Derivatives, y: Response, nuisance: Floats) -> Derivatives:
        precision, (constant, slope, bend) = self._precision(y, nuisance)
        kernel = at_unit.value * precision
        first = at_unit.first[0] * precision
        rate = -self._power
        return Derivatives(
            kernel + constant,
            [first, (kernel + slope) * rate],
            [[at_unit.second[0][0] * precision], [first * rate, (kernel + bend) * rate**2]],
        )

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats] | None:
        at_unit = super().pearson(y, eta, nuisance)
        assert at_unit is not None
        (dispersion,) = unstack(self.of_base(nuisance))
        return at_unit[0] / np.sqrt(dispersion), at_unit[1] / dispersion

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        return self.base.freed(self.base.dispersion(y, eta, weights)[:, None])

    def dispersed_shapes(self, y: Response) -> Floats:
        """Those of a constant mean."""
        level = self.link_function.predictor(np.full((1, len(y.values)), y.values.mean()))
        return np.asarray(self.rough_shapes(y, level, np.ones(level.shape))[0])
