"""Submodels of a mixed model. All have its random effects; a smooth leaves with its term."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.formula.design import Coding, Design
from nbselect.formula.scope import Scope
from nbselect.formula.terms import Terms
from nbselect.linalg.basis import Basis
from nbselect.models.absorbed.model import absorbs
from nbselect.models.candidates.specifications import Distribution
from nbselect.models.mixed.marginal import Submodel
from nbselect.models.mixed.model import MixedModel, Start
from nbselect.models.regression import Regression
from nbselect.models.results.refits import HeldOut
from nbselect.models.submodels import Submodels
from nbselect.solvers.mixed.problem import Conditional

_MOST_REMEMBERED = 1 << 14
# Past this, submodels that absorb a factor are quicker one by one than as subspaces.
_SHARED_COLUMNS = 150


@dataclass(frozen=True, eq=False)
class MixedSubmodels(Submodels):
    _found: dict[bytes, Floats] = field(default_factory=dict, init=False)
    """The parameters that batches have reached, from which a model is quickly made."""

    @property
    def are_least_squares(self) -> bool:
        return False

    @property
    def predict_together(self) -> bool:
        return False

    @property
    def _mixed(self) -> MixedModel:
        assert isinstance(self.full, MixedModel)
        return self.full

    def _movable(self, members: Bools) -> Bools:
        """The location's smooths follow the groupings, and those of other predictors come last."""
        layout = self._mixed.fit.marginal.layout
        owners = [self.labels.index(smooth.term) for smooth in self.design.smooths]
        first = layout.groupings[-1].parameters.stop if layout.groupings else 0
        movable = np.ones((len(members), layout.parameters), dtype=bool)
        movable[:, first : first + len(owners)] = members[:, owners]
        return movable

    def _fits(
        self, members: Bools, counts: Floats | None = None
    ) -> Iterator[tuple[Ints, Conditional]]:
        subspaces, _ = self.full.basis.subspaces(self.columns(members))
        return self._mixed.fit.submodels(Submodel(subspaces, self._movable(members)), counts)

    def _batch_size(self, cells_each: int = 0) -> int:
        return self._mixed.fit.marginal.batch_size

    def _together(self, members: Bools) -> Floats:
        found = np.full((2, len(members)), np.nan)
        if self.share_columns and not self.full.failure:
            _, rank = self.full.basis.subspaces(self.columns(members))
            found[1] = rank + self.full.shapes.size + self._movable(members).sum(axis=1)
            for at, fit in self._fits(members):
                found[0, at] = fit.loglik
                if len(self._found) < _MOST_REMEMBERED:
                    sound = np.isfinite(fit.loglik)
                    keys = map(np.ndarray.tobytes, members[at][sound])
                    self._found.update(zip(keys, fit.parameters[sound], strict=True))
        return found

    def _fitted(self, member: Bools, design: Design, basis: Basis | None) -> Regression:
        if member.all() and "full" in vars(self):
            return self.full
        parameters = self._found.get(member.tobytes())
        if parameters is None:
            return super()._fitted(member, design, basis)
        full = self._mixed
        marginal = full.fit.marginal
        start = Start(marginal.theta(parameters)[self._movable(member[None])[0]])
        if size := len(marginal.start):
            eta = full.basis.expand(parameters[: marginal.rank]) + design.offset
            start = start._replace(eta=eta, shapes=parameters[marginal.rank : size])
        return self.distribution.fit(design, basis, start)

    @property
    def score_together(self) -> bool:
        """As fits to all the rows, in which the held-out ones have no weight."""
        whole = self.whole
        if not (self.share_columns and whole) or self.full.failure or whole.full.failure:
            return False
        return self.full.k == whole.full.k and not self.full.fit.separation

    def scored(
        self, members: Bools, rows: Ints, densities: bool
    ) -> Iterator[tuple[Ints | slice, HeldOut]]:
        whole = self.whole
        assert isinstance(whole, MixedSubmodels)
        assert self.rows is not None
        model = whole._mixed
        counts = np.bincount(self.rows, minlength=whole.n)[None].astype(float)
        y = model.response.take(rows)
        for at, fit in whole._fits(members, counts):
            eta, nuisance = model.fit.predictive(fit, np.tile(rows, (len(at), 1)))
            yield at, model.scored(y, eta, nuisance, densities)


def submodels_of(terms: Terms, scope: Scope, distribution: Distribution) -> Submodels:
    coding = Coding(terms, scope)
    design = coding.design()
    # Subspaces restrict the location alone.
    tied = any(shape.shares_design for shape in distribution.family.shapes)
    kind = MixedSubmodels if distribution.is_mixed_with(design) else Submodels
    wide = len(design.names) > _SHARED_COLUMNS and absorbs(
        design, distribution.family, distribution.sides
    )
    return kind(terms, scope, design, distribution, coding.is_hierarchical and not (tied or wide))
