"""Central differences, for derivatives that have no closed form.

The caller chooses the step, since only it knows the scale of its argument. The error is least
near the cube root of machine epsilon (6e-6) for a slope, and its fourth root (1e-4) for a
second derivative.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from nbselect._utils.arrays import Floats

T = TypeVar("T")


def _whole(value: Any) -> Any:
    return value


class Stencil(Generic[T]):
    """A function at `at - step`, `at` and `at + step`, each evaluated once at most.

    The function acts on each element of `at` by itself, and `at` and `step` broadcast against its
    values. If it gives a record, `part` picks the array to differentiate.
    """

    def __init__(
        self, function: Callable[[Any], T], at: Floats | float, step: Floats | float
    ) -> None:
        self._function = function
        self._at = at
        self._above = function(at + step)
        self._below = function(at - step)
        # The step that was truly taken, once rounded beside `at`.
        self._step = ((at + step) - (at - step)) / 2

    @cached_property
    def centre(self) -> T:
        return self._function(self._at)

    def slope(self, part: Callable[[T], Floats] = _whole) -> Floats:
        """(f(x + h) - f(x - h)) / 2h."""
        return np.asarray((part(self._above) - part(self._below)) / (2 * self._step))

    def second(self, part: Callable[[T], Floats] = _whole) -> Floats:
        """(f(x + h) - 2 f(x) + f(x - h)) / h^2."""
        change = part(self._above) - 2 * part(self.centre) + part(self._below)
        return np.asarray(change / self._step**2)

    def slope_within_domain(self, centre: Floats) -> Floats:
        """The slope, one-sided where the other side is undefined. `centre` is f(x)."""
        forward = (np.asarray(self._above) - centre) / self._step
        backward = (centre - np.asarray(self._below)) / self._step
        both = forward + backward
        return np.asarray(np.where(np.isfinite(both), both / 2, np.fmax(forward, backward)))


def derivative(function: Callable[[Any], Any], at: Floats | float, step: Floats | float) -> Floats:
    """The slope of a function that acts on each element of `at` by itself."""
    return Stencil(function, at, step).slope()


def jacobian(function: Callable[[Floats], Any], at: Floats, step: Floats | float) -> Floats:
    """Slopes by each entry of the last axis of `at`, along a new last axis of the values.

    Any earlier axes of `at` are a batch. `step` is one number, or one for each entry.
    """
    count = at.shape[-1]
    slopes = [
        derivative(lambda shift, unit=unit: function(at + shift * unit), 0.0, size)  # type: ignore[misc]
        for unit, size in zip(np.eye(count), np.broadcast_to(step, count), strict=True)
    ]
    return np.stack(slopes, axis=-1) if count else np.zeros((*np.shape(function(at)), 0))
