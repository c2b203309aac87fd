"""From the predictors of some rows to their classes' probabilities, with errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.classes import Classes
from nbselect.families.integrated import IntegratedClasses
from nbselect.families.links import LINKS
from nbselect.models.results.confidence import Confidence
from nbselect.models.results.linearised import Quantity
from nbselect.models.results.prediction import ClassProbabilities, Prediction, Predictive

Spread = Callable[[Quantity], tuple[Floats, Floats, Floats]]
"""Gives a quantity's value, error and degrees of freedom."""


def class_prediction(family: Classes, probabilities: Floats) -> Prediction:
    """Without errors. The classes are on the first axis."""
    mean = np.tensordot(family.values, probabilities, 1)
    classes = ClassProbabilities(family.classes, family.is_ordered, probabilities)
    return Prediction(mean if family.has_mean else mean * np.nan, classes=classes)


@dataclass(frozen=True, eq=False)
class ClassRows:
    """Some rows under one fit. `eta` and `nuisance` are a batch of one."""

    family: Classes | IntegratedClasses
    eta: Floats
    nuisance: Floats

    @property
    def _classes(self) -> Classes:
        return self.family if isinstance(self.family, Classes) else self.family.base

    def prediction(self) -> Prediction:
        found = class_prediction(
            self._classes, self.family.probabilities(self.eta, self.nuisance)[:, 0]
        )
        return replace(found, distribution=Predictive(self.family, self.eta[0], self.nuisance[0]))

    def with_errors(self, spread: Spread) -> Prediction:
        found = self.prediction()
        assert found.classes is not None
        values = self._classes.values
        estimated = partial(self._estimated, spread, found.classes.values)
        units = np.eye(len(values))
        classes = replace(found.classes, with_error=lambda place: estimated(units[place]))
        if not self._classes.has_mean:
            return replace(found, classes=classes)
        # The mean is a share of the way from the lowest class to the highest.
        low, span = values[0], values[-1] - values[0]
        share = estimated((values - low) / span)
        assert share.se is not None
        assert share.confidence is not None
        confidence = share.confidence.rescaled(1 / span, -low / span)
        return replace(found, se=share.se * span, confidence=confidence, classes=classes)

    def _estimated(self, spread: Spread, probabilities: Floats, shares: Floats) -> Prediction:
        """The mean of `shares`, one for each class, by the delta method on the logit scale."""

        def logit(eta: Floats, nuisance: Floats) -> Floats:
            logs = self.family.log_probabilities(eta, nuisance)
            up, down = (
                special.logsumexp(logs + np.log(b)[:, None, None], 0) for b in (shares, 1 - shares)
            )
            return np.asarray(up - down)

        centre, error, df = spread(logit)
        link = LINKS["logit"]
        confidence = Confidence(link, centre, error, error, df, link.means)
        se = (error * link.slope(centre))[0]
        return Prediction(shares @ probabilities, se, confidence=confidence)
