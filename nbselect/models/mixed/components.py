"""A mixed fit in the terms of its formula: variances, group effects and smooth curves."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.phrases import listing
from nbselect.formula.design import INTERCEPT, Design
from nbselect.formula.functions.smooths import Smooth
from nbselect.linalg.basis import arbitrary
from nbselect.linalg.blocks import consecutive
from nbselect.models.mixed.covariances import Covariance
from nbselect.models.mixed.errors import curve_covariance
from nbselect.models.random_structure import RandomBlock
from nbselect.models.regression.parts import Parts
from nbselect.models.results.effects import GroupEffects, SmoothCurve, VarianceComponent
from nbselect.solvers.mixed.predictors import RandomPredictors
from nbselect.solvers.mixed.problem import Conditional

_SINGULAR = 3e-3  # In units of a level's standard error.
_GRID = 101


@dataclass(frozen=True, eq=False)
class Components:
    """`design` has the effects of all predictors."""

    design: Design
    parts: Parts
    predictors: RandomPredictors
    covariances: list[Covariance]
    fit: Conditional
    units: Floats

    @property
    def _factors(self) -> list[Floats]:
        return [factor[..., 0] for factor in self.fit.elimination.factors]

    def _as_written(self) -> list[int]:
        return sorted(range(len(self.covariances)), key=lambda at: self.covariances[at].terms[0])

    def variances(self) -> dict[str, VarianceComponent]:
        found = {}
        for at in self._as_written():
            own = self.covariances[at]
            matrix = own.matrix(self._factors[at]) * self.fit.scale[0]
            terms = [self.design.random[place] for place in own.terms]
            blocks = [
                place if term.correlated else -1 - effect // len(term.predictors) - 100 * place
                for place, term in enumerate(terms)
                for effect in range(len(term.names))
            ]
            estimated = np.equal.outer(blocks, blocks)
            found[own.grouping.name] = VarianceComponent(own.names, matrix, estimated)
        return found

    def parameters(self) -> dict[str, float]:
        named = {}
        for group, own in self.variances().items():
            for at, name in enumerate(own.names):
                label = group if name == INTERCEPT else f"{name} | {group}"
                named[f"sd({label})"] = float(own.sd[at])
            for down, across in np.argwhere(np.triu(own.estimated, 1)):
                pair = f"{own.names[down]}, {own.names[across]}".replace(INTERCEPT, "Intercept")
                named[f"cor({pair} | {group})"] = float(own.correlation[down, across])
        return named

    def group_effects(self) -> dict[str, GroupEffects]:
        elimination = self.fit.elimination
        layout = elimination.layout
        found = {}
        for at in self._as_written():
            own, slot = self.covariances[at], layout.slots[at]
            assert elimination.groups
            count, names = len(own.grouping.levels), len(own.names)
            modes = (own.whitening @ slot.of(self.fit.effects)[:, slot.places, 0]).T
            # One row of Z for each level and effect, which no other grouping reaches.
            unknown = np.full(count * names, -1)
            rows = [
                replace(
                    other, codes=unknown, values=np.zeros((len(unknown), other.values.shape[1]))
                )
                for other in layout.effects
            ]
            codes, values = np.repeat(np.arange(count), names), np.tile(own.whitening, (count, 1))
            rows[at] = replace(rows[at], codes=codes, values=values)
            variances = elimination.groups.variances(*layout.entries(rows)) * self.fit.scale
            sd = np.sqrt(np.maximum(variances, 0)).reshape(count, names)
            found[own.grouping.name] = GroupEffects(own.grouping.levels, own.names, modes, sd)
        return found

    @cached_property
    def _smooths(self) -> list[tuple[Smooth, slice, slice, float]]:
        """Each with its lines among its predictor's columns, its effects, and their deviation."""
        smooths, layout = self.design.smooths, self.fit.elimination.layout
        first = len(self.covariances)
        effects = consecutive([len(slot.places) for slot in layout.slots[first:]])
        found: list[tuple[Smooth, slice, slice, float]] = []
        for smooth, own, factor in zip(smooths, effects, self._factors[first:], strict=True):
            width = 1 if smooth.is_centred else 2
            alike = [other for other in smooths[: len(found)] if other.term == smooth.term]
            earlier = sum(other.predictor == smooth.predictor for other in alike)
            terms = self.parts.shapes.design_at(smooth.predictor, self.design).terms
            start = terms.index(smooth.term) + earlier * width
            found.append((smooth, slice(start, start + width), own, float(abs(factor[0, 0]))))
        return found

    @cached_property
    def edf(self) -> dict[str, float]:
        """The trace of each smooth's block of the hat matrix, its line included."""
        if not self.design.smooths:
            return {}
        followed = self.fit.information.shape[1]
        variances = np.diagonal(curve_covariance(self.fit)[0])[followed:] / self.fit.scale
        return {
            smooth.name: lines.stop
            - lines.start
            + (float((1 - variances[own] / size**2).sum()) if size else 0.0)
            for smooth, lines, own, size in self._smooths
        }

    def curves(self, root: Floats) -> list[SmoothCurve]:
        """`root` is of the coordinates and the smooths' effects."""
        fit, shapes, rank = self.fit, self.parts.shapes, self.parts.basis.rank
        followed = fit.information.shape[1]
        effects = fit.effects[fit.elimination.layout.grouped :, 0]
        estimates = np.append(fit.coefficients[0, :followed], effects)
        bases = [self.parts.basis, *shapes.bases]
        firsts = [0, *(rank + span.start for span in shapes.spans)]
        curves = []
        for smooth, lines, own, _ in self._smooths:
            basis, first = bases[smooth.predictor], firsts[smooth.predictor]
            assert basis
            seen = smooth.x[smooth.weight != 0]
            x = np.linspace(seen.min(), seen.max(), _GRID)
            grid = replace(smooth, x=x, weight=np.ones(_GRID))
            columns, gradient = (np.zeros((_GRID, len(each))) for each in (basis.norms, estimates))
            columns[:, lines] = grid.lines()
            gradient[:, first : first + basis.rank] = basis.coordinates(columns)
            gradient[:, followed:][:, own] = grid.wiggles()
            se = np.linalg.norm(gradient @ root, axis=1)
            named, edf = (smooth.name, smooth.term, smooth.variable), self.edf[smooth.name]
            curves.append(SmoothCurve(*named, x, gradient @ estimates, se, edf, seen))
        return curves

    def singular_notes(self) -> list[str]:
        slots = self.fit.elimination.layout.slots
        zero, correlated, dependent = (list[str]() for _ in range(3))
        for own, slot, factor in zip(self.covariances, slots, self._factors, strict=False):
            units = self.units[slot.parameters][slot.free[0] == slot.free[1]]
            scaled = factor / units[:, None]
            for block in own.blocks:
                sizes = np.linalg.svd(scaled[block, block], compute_uv=False)
                names = list(
                    compress(own.names, np.count_nonzero(own.whitening[:, block], axis=1).tolist())
                )
                whose = f"{listing(names)} | {own.grouping.name}"
                whose = whose.removeprefix(f"{INTERCEPT} | ")
                if len(sizes) and sizes[0] < _SINGULAR:
                    zero.append(whose)
                elif len(sizes) and sizes[-1] < _SINGULAR:
                    (correlated if sizes[1] < _SINGULAR else dependent).append(whose)
        parts = [f"the variance of {listing(zero)} is zero"] * bool(zero)
        parts += [f"the effects {listing(correlated)} are perfectly correlated"] * bool(correlated)
        parts += [f"the effects {listing(dependent)} are linearly dependent"] * bool(dependent)
        notes = [f"Singular fit: {', and '.join(parts)}. k still counts them."] * bool(parts)
        straight = [
            smooth.name
            for smooth, lines, _, size in self._smooths
            # Near separation a sharp bend has few degrees of freedom too.
            if self.edf[smooth.name] < lines.stop - lines.start + 1e-3 and abs(size) < 1
        ]
        if straight:
            notes.append(f"{listing(straight)}: a straight line. k still counts the variance.")
        return notes

    def _named(self, places: Ints) -> list[str]:
        """As another family knows these predictors, in which they may stand elsewhere."""
        names = ["", *(shape.name for shape in self.parts.family.nuisance_parameters)]
        return [names[place] for place in places]

    def columns(self) -> list[Floats]:
        """Of each grouping's effects, on the fitted rows."""
        return [self.predictors.on_rows(own.values) for own in self.predictors.layout.effects]

    def blocks(self) -> tuple[RandomBlock, ...]:
        blocks = []
        for own, columns in zip(self.covariances, self.columns(), strict=True):
            for block in (block for block in own.blocks if block.stop > block.start):
                names = tuple(dict.fromkeys(self._named(own.owners[block])))
                blocks.append(RandomBlock(own.grouping, columns[:, block][:, :: len(names)], names))
        for smooth, _, effects, _ in self._smooths:
            wiggles = self.predictors.on_rows(self.predictors.layout.smooths[:, effects])
            column = wiggles @ (wiggles.T @ arbitrary(len(wiggles), 1))
            blocks.append(RandomBlock(None, column, (*self._named(np.array([smooth.predictor])),)))
        return tuple(blocks)

    def variances_like(self, other: "Components") -> Floats:
        """The variance parameters that come nearest to those of another fit to the same rows."""
        layout = self.fit.elimination.layout
        factors = []
        for own, mine in zip(self.covariances, self.columns(), strict=True):
            covariance = 1e-12 * np.eye(mine.shape[1])
            for their, columns, factor in zip(
                other.covariances, other.columns(), other._factors, strict=False
            ):
                if own.grouping.is_same(their.grouping):
                    names = np.array(self._named(own.owners)), np.array(other._named(their.owners))
                    root = np.zeros((len(covariance), len(factor)))
                    for name in set(names[0]):
                        here, there = (each == name for each in names)
                        moves = columns[:, there] @ factor[there]
                        root[here] = np.linalg.lstsq(mine[:, here], moves)[0]
                    covariance = covariance + root @ root.T * (1 + 1e-9 * np.eye(len(root)))
            factors.append(np.linalg.cholesky(covariance)[..., None])
        sizes = {smooth.name: size for smooth, _, _, size in other._smooths}
        factors += [np.full((1, 1, 1), sizes.get(each.name, 0.0)) for each in self.design.smooths]
        return np.asarray(layout.free_entries(factors)[0])
