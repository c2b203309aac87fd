"""Former names, until their importers use `nbselect.models.regression`."""

from nbselect.models.regression import Regression as GeneralizedModel

__all__ = ["GeneralizedModel"]
