"""Information criteria and Akaike weights."""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Floats

CRITERIA = ("AICc", "AIC", "BIC", "QAICc", "QAIC")


@dataclass(frozen=True)
class Criterion:
    name: str
    c_hat: float = 1.0

    @property
    def is_quasi(self) -> bool:
        return self.name.startswith("Q")

    def __call__(self, loglik: Floats, k: Floats, n: Floats | int) -> Floats:
        """NaN where undefined."""
        if self.is_quasi:
            loglik = loglik / self.c_hat
            k = k + 1
        if self.name == "BIC":
            return np.asarray(k * np.log(n) - 2 * loglik)
        aic = 2 * k - 2 * loglik
        if self.name.endswith("c"):
            return np.asarray(aic + 2 * k * (k + 1) / np.where(n > k + 1, n - k - 1, np.nan))
        return np.asarray(aic)


def differences(values: Floats) -> Floats:
    """From the smallest along the last axis, ignoring NaN."""
    return np.asarray(values - np.fmin.reduce(values, axis=-1, keepdims=True))


def akaike_weights(values: Floats) -> Floats:
    evidence = np.exp(-differences(values) / 2)
    return np.asarray(evidence / np.nansum(evidence, axis=-1, keepdims=True))
