"""Model selection for Python notebooks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nbselect.comparison import Comparison, compare
from nbselect.errors import NbselectError
from nbselect.fit import Fit
from nbselect.models.adapters.estimator import estimator
from nbselect.models.nls import nls
from nbselect.models.specifications import aft, glm, lm
from nbselect.selection.stepwise import stepwise
from nbselect.selection.subsets import all_subsets
from nbselect.simulation import Simulation, bias_variance

if TYPE_CHECKING:
    from nbselect.display.comparison_widget import ModelComparison
    from nbselect.display.lab_widget import BiasVariance

__all__ = [
    "BiasVariance",
    "Comparison",
    "Fit",
    "ModelComparison",
    "NbselectError",
    "Simulation",
    "aft",
    "all_subsets",
    "bias_variance",
    "compare",
    "estimator",
    "glm",
    "lm",
    "nls",
    "stepwise",
]

# Scripts should not pay for importing Jupyter's libraries.
_WIDGETS = {
    "BiasVariance": "nbselect.display.lab_widget",
    "ModelComparison": "nbselect.display.comparison_widget",
}


def load_ipython_extension(ipython: Any) -> None:
    """`%load_ext nbselect` gives the `%%compare` magic."""
    from nbselect.display.magic import CompareMagic

    ipython.register_magics(CompareMagic)


def __getattr__(name: str) -> Any:
    if name in _WIDGETS:
        return getattr(import_module(_WIDGETS[name]), name)
    raise AttributeError(f"module 'nbselect' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
