"""An ordinal model's coefficients as R gives them: the thresholds, then the slopes.

Its own are an intercept, which is minus the first threshold, the slopes, and the gaps.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.families.ordinal import Ordinal
from nbselect.formula.design import INTERCEPT, Design
from nbselect.models.regression.parts import Parts


class Thresholds:
    def __init__(self, family: Ordinal, design: Design) -> None:
        if design.names[:1] != [INTERCEPT]:
            raise NbselectError(
                "The thresholds of an ordinal model are its intercepts, so its formula cannot "
                "drop the intercept."
            )
        count, width = len(family.threshold_names), len(design.names)
        self.columns: Ints = np.append(np.zeros(count, dtype=np.intp), np.arange(1, width))
        """The column of the design that each coefficient belongs to."""
        self.design = replace(
            design,
            names=family.threshold_names + design.names[1:],
            columns=[design.columns[column] for column in self.columns.tolist()],
            terms=[design.terms[column] for column in self.columns],
        )
        self.matrix = np.zeros((len(self.columns), len(self.columns)))
        """From the design's coefficients and the gaps."""
        self.matrix[:count, 0] = -1
        self.matrix[:count, width:] = np.tri(count, count - 1, -1)
        self.matrix[count:, 1:width] = np.eye(width - 1)

    def own(self, coefficients: Floats) -> Floats:
        """Back to the design's, along the last axis."""
        return np.concatenate([-coefficients[..., :1], coefficients[..., self.columns > 0]], -1)


class OrdinalParts(Parts):
    family: Ordinal

    @cached_property
    def thresholds(self) -> Thresholds:
        return Thresholds(self.family, self.design)

    @cached_property
    def designs(self) -> dict[str, Design]:
        return {"": self.thresholds.design}

    @cached_property
    def to_coefficients(self) -> Floats:
        location, gaps = np.hsplit(self.thresholds.matrix, [len(self.design.names)])
        return np.hstack([location @ self.basis.coefficients(np.eye(self.basis.rank)).T, gaps])

    def coefficients(self, theta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(np.concatenate([theta, nuisance], axis=-1) @ self.to_coefficients.T)

    @property
    def aliased(self) -> Bools:
        return np.isin(self.thresholds.columns, self.basis.dropped)

    @property
    def determined(self) -> Bools:
        return self.basis.determined_coefficients()[self.thresholds.columns]
