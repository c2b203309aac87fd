"""A family with one of its shapes under another link, by the chain rule."""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.differences import Stencil
from nbselect.families.derived import Reparametrised
from nbselect.families.family import Derivatives, Family, Parameter, unstack
from nbselect.families.links import LINKS, REALS, Interval
from nbselect.formula.response import Response

_STEP = 1e-4
# A log beyond this is as good as infinite.
_FAR = 100.0


class Relinked(Reparametrised):
    """A dispersion under the log link, or a probability under any of its links."""

    def __init__(self, base: Family, index: int, link: str, responsive: Interval = REALS) -> None:
        super().__init__(base)
        self._index = index % len(base.shapes)
        self._link = link
        self._responsive = responsive
        self.simpler = [base]

    @property
    def nuisance_parameters(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        parameters = list(self.base.shapes)
        own = parameters[self._index]
        parameters[self._index] = Parameter(
            own.name, LINKS[self._link], lower_note=own.lower_note, responsive=self._responsive
        )
        return tuple(parameters)

    def of_base(self, nuisance: Floats) -> Floats:
        converted = nuisance.copy()
        converted[:, self._index] = self._to_base(nuisance[:, self._index])
        return converted

    def _to_base(self, shape: Floats) -> Floats:
        own = self.base.shapes[self._index].link
        if own == LINKS["logit"]:
            logs = LINKS[self._link].log_probabilities(shape)
            return np.asarray(logs.success - logs.failure)
        return own.predictor(LINKS[self._link].mean(np.clip(shape, -_FAR, _FAR)))

    def _from_base(self, shapes: Floats) -> Floats:
        converted = shapes.copy()
        value = self.base.shapes[self._index].link.mean(shapes[..., self._index])
        converted[..., self._index] = np.clip(LINKS[self._link].predictor(value), -_FAR, _FAR)
        return converted

    def by_predictor(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        return self.base.by_predictor(y, eta, self.of_base(nuisance))

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        return self._chained(self.base.derivatives(y, eta, self.of_base(nuisance)), nuisance)[0]

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        of_base, third = self.base.laplace_derivatives(y, eta, self.of_base(nuisance))
        found, rate = self._chained(of_base, nuisance)
        return found, [
            part * rate if i == 1 + self._index else part for i, part in enumerate(third)
        ]

    def _chained(self, of_base: Derivatives, nuisance: Floats) -> tuple[Derivatives, Floats]:
        """Also gives the slope of the base's shape by this one."""
        around = Stencil(self._to_base, unstack(nuisance)[self._index], _STEP)
        rate, at = around.slope(), 1 + self._index
        first, second = list(of_base.first), [list(row) for row in of_base.second]
        second[at] = [part * rate for part in second[at]]
        for row in second[at:]:
            row[at] = row[at] * rate
        second[at][at] += first[at] * around.second()
        first[at] = first[at] * rate
        return Derivatives(of_base.value, first, second), rate

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        return self._from_base(self.base.rough_shapes(y, eta, weights))

    def dispersed_shapes(self, y: Response) -> Floats:
        return self._from_base(self.base.dispersed_shapes(y))

    def shapes_from(
        self, simpler: Family, nuisance: Floats, y: Response, eta: Floats, weights: Floats
    ) -> Floats:
        return self._from_base(nuisance)
