"""Ordinal and multinomial regressions with random effects or smooths."""

from collections.abc import Iterator

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.limits import check_limit
from nbselect.data.table import Table
from nbselect.families.classes import Classes
from nbselect.families.integrated import IntegratedClasses
from nbselect.formula.design import Design
from nbselect.models.categorical.model import (
    ClassRegression,
    MultinomialRegression,
    OrdinalRegression,
)
from nbselect.models.categorical.probabilities import class_prediction
from nbselect.models.mixed.model import MixedModel
from nbselect.models.results.prediction import Prediction
from nbselect.models.results.refits import Refits
from nbselect.models.results.resamples import Resamples

MAX_MIXED_CLASSES = 10


class MixedClasses(ClassRegression, MixedModel):
    @property
    def predictive_family(self) -> IntegratedClasses:
        assert isinstance(self.fit.family, IntegratedClasses)
        return self.fit.family

    def refit_to(self, resamples: Resamples) -> Refits:
        return self._without_absent(super().refit_to(resamples), resamples.counts)

    def predict_refits(self, table: Table, coefficients: Floats, nuisance: Floats) -> Prediction:
        at = self._refitted_rows(table, self._by_design(coefficients), nuisance)
        return class_prediction(self.family, self.predictive_family.probabilities(*at))


class MixedOrdinal(MixedClasses, OrdinalRegression):
    pass


class MixedMultinomial(MixedClasses, MultinomialRegression):
    """The logits' effects of one term are all correlated, so the reference class changes nothing.

    Each logit has a smooth of its own.
    """

    def _check(self, design: Design, family: Classes) -> None:
        super()._check(design, family)
        what = "classes in a multinomial model with random effects or smooths"
        way_out = "Merge some, or use ns(x, df) for a curve and groups= for clusters."
        check_limit(len(family.classes), MAX_MIXED_CLASSES, what, way_out)

    def _parameters_lost(self, counts: Floats | Ints) -> Ints:
        """A class takes its logit's smooths and (co)variances with it."""
        whole, absent = len(self.family.classes) - 1, self._absent(counts).sum(axis=-1)
        lost = super()._parameters_lost(counts) + absent * len(self.design.smooths)
        for block in (block for own in self._covariances for block in own.blocks):
            width = block.stop - block.start
            left = width // whole * (whole - absent)
            lost = lost + (width * (width + 1) - left * (left + 1)) // 2
        return np.asarray(lost)

    def statistics(self) -> dict[str, float]:
        """No one predictor has a variance to share out."""
        return {"deviance": -2 * self.loglik}

    def _logit_covariances(self) -> Iterator[tuple[Ints, Floats]]:
        yield np.arange(self.n), self._predictor_covariances()
