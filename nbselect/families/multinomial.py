"""Classes with no order, each with a logit of its own against the first."""

from types import MappingProxyType

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.families.classes import Classes, Labels, chosen
from nbselect.families.family import Derivatives, Parameter, SpecialCase, unstack
from nbselect.families.links import LINKS, REALS
from nbselect.formula.response import Response
from nbselect.linalg.blocks import Predictor

# Up to this many, a product for each pair of classes is quicker, since members then share it.
_FEW_CLASSES = 8
_CELLS = 1 << 18


class Multinomial(Classes):
    """P(class k) is proportional to exp(x'b_k), with b = 0 for the first class.

    The predictor is the second class's. Those of the later ones are the shapes, on its design.
    """

    name = "multinomial"
    title = "Multinomial"
    domain = Labels(REALS)
    links = concave_links = ("logit",)
    is_ordered = False
    special_cases = MappingProxyType({"ordinal": SpecialCase(by_cell=True)})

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

    def by_predictor(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        logs = self.log_probabilities(eta, nuisance)
        codes, chance = self._codes(y), np.exp(logs[1])
        found = Derivatives(chosen(logs, codes), [(codes == 1) - chance], [[chance * (chance - 1)]])
        return found.times(y.weights)

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        found = self.derivatives(y, eta, nuisance)
        chance = (self._codes(y) == 1) - found.first[0] / y.weight
        return found, [(1 - 2 * chance) * row[0] for row in found.second]

    def trace_slopes(
        self,
        y: Response,
        eta: Floats,
        nuisance: Floats,
        third: list[Floats],
        places: tuple[int, ...],
        matrices: Floats,
    ) -> list[Floats]:
        """All logits have effects. The trace is p'Vp - p'diag(V), and dp = (diag(p) - pp') deta."""
        chances = self.probabilities(eta, nuisance)[1:]
        by_chance = 2 * np.einsum("ab...,b...->a...", matrices, chances)
        by_chance -= np.einsum("aa...->a...", matrices)
        by_chance -= np.einsum("a...,a...->...", chances, by_chance)
        return list(chances * by_chance * y.weight)

    def information(
        self, y: Response, eta: Floats, nuisance: Floats, weights: Floats, location: Predictor
    ) -> Floats | None:
        """With Z holding sqrt(w) P_k x for every class k, it is diag(X' w P_k X) - Z'Z."""
        if len(self.classes) <= _FEW_CLASSES or not location.size:
            return None
        count, size = len(self.classes) - 1, location.size
        chances = self.probabilities(eta, nuisance)[1:]
        columns = np.array([location.matvec(unit[None]) for unit in np.eye(size)])
        columns = np.broadcast_to(columns.reshape(size, -1, eta.shape[1]), (size, *eta.shape))
        roots = np.sqrt(weights * y.weight)
        information = np.zeros((len(eta), count * size, count * size))
        step = max(_CELLS // (count * size), 64)
        each = np.arange(count)
        for member, own in enumerate(information):
            used = np.flatnonzero(roots[member])
            for rows in np.split(used, range(step, len(used), step)):
                x = columns[:, member].take(rows, axis=1) * roots[member, rows]
                z = (chances[:, member].take(rows, axis=1)[:, None] * x).reshape(count * size, -1)
                own -= z @ z.T
                own.reshape(count, size, count, size)[each, :, each] += (z @ x.T).reshape(
                    count, size, size
                )
        return information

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
