"""Models whose predictor is a design matrix times coefficients."""

from nbselect.models.regression.model import Regression

__all__ = ["Regression"]
