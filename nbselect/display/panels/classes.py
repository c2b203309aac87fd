"""What the views need of a response of three or more classes."""

from nbselect.comparison.fit import Fit
from nbselect.models.results.prediction import ClassProbabilities

NO_RESIDUALS = "A classifier of three or more classes has no mean, so no curves or residuals."


def has_residuals(fit: Fit) -> bool:
    return len(fit.model.response.classes) <= 2 or fit.model.traits.likelihood


def class_probabilities(fit: Fit) -> ClassProbabilities | None:
    """Of its own rows. None for two classes, whose mean says it all."""
    model = fit.model
    return (
        model.fitted().classes if len(model.response.classes) > 2 and has_residuals(fit) else None
    )
