"""Classes with no order, each with a logit of its own against the first."""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.families.classes import Classes, Labels, chosen
from nbselect.families.family import Derivatives, Parameter, unstack
from nbselect.families.links import LINKS, REALS
from nbselect.formula.response import Response


class Multinomial(Classes):
    """P(class k) is proportional to exp(x'b_k), with b = 0 for the first class.

    The predictor is the second class's. Those of the later ones are the shapes, on its design.
    """

    name = "multinomial"
    title = "Multinomial"
    domain = Labels(REALS)
    links = concave_links = ("logit",)
    is_ordered = False

    def __init__(self, link: str, y: Response) -> None:
        super().__init__(link, y)
        self.location_name = self.classes[1]
        self.nuisance_parameters = tuple(
            Parameter(name, LINKS["identity"], shares_design=True) for name in self.classes[2:]
        )

    @property
    def may_stop_short(self) -> bool:
        return False

    def named(self, nuisance: Floats) -> dict[str, float]:
        return {}

    def log_probabilities(self, eta: Floats, nuisance: Floats) -> Floats:
        logits = _logits(eta, nuisance)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=0)))

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        logits = _logits(eta, nuisance)
        chances = np.exp(logits)
        chances /= (sums := chances.sum(axis=0))
        codes = self._codes(y)
        weighted = chances if y.weights is None else chances * y.weights
        first, second = [], []
        for k in range(1, len(self.classes)):
            first.append((codes == k) * y.weight - weighted[k])
            row = list(weighted[k] * chances[1 : k + 1])
            row[-1] -= weighted[k]
            second.append(row)
        return Derivatives((chosen(logits, codes) - np.log(sums)) * y.weight, first, second)

    def scores(self, y: Response, eta: Floats, nuisance: Floats) -> list[Floats]:
        chances = np.exp(_logits(eta, nuisance))
        chances *= y.weight / chances.sum(axis=0)
        codes = self._codes(y)
        return [(codes == k) * y.weight - chances[k] for k in range(1, len(self.classes))]

    def rough_predictor(self, y: Response) -> Floats:
        return np.full(y.values.shape, np.log(self.shares[1] / self.shares[0]))

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        return np.tile(np.log(self.shares[2:] / self.shares[0]), (len(eta), 1))


def _logits(eta: Floats, nuisance: Floats) -> Floats:
    """Of every class, less the largest, shaped (classes, members, rows)."""
    logits = np.array(np.broadcast_arrays(0.0, eta, *unstack(nuisance)))
    logits -= logits.max(axis=0)
    return logits
