"""Former names, until their importers use `nbselect.models.regression`."""

from nbselect.models.regression import Regression
from nbselect.models.regression.least_squares import held_out_errors, normal_loglik

__all__ = ["LinearModel", "held_out_errors", "normal_loglik"]


class LinearModel(Regression):
    pass
