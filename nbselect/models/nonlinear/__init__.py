"""Nonlinear least squares."""

from nbselect.models.nonlinear.model import NonlinearModel

__all__ = ["NonlinearModel"]
