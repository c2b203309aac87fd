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

if TYPE_CHECKING:
    from nbselect.display.comparison_widget import ModelComparison

__all__ = [
    "Comparison",
    "Fit",
    "ModelComparison",
    "NbselectError",
    "aft",
    "all_subsets",
    "compare",
    "estimator",
    "glm",
    "lm",
    "nls",
    "stepwise",
]

# Scripts should not pay for importing Jupyter's libraries.
_WIDGETS = {"ModelComparison": "nbselect.display.comparison_widget"}


def __getattr__(name: str) -> Any:
    if name in _WIDGETS:
        return getattr(import_module(_WIDGETS[name]), name)
    raise AttributeError(f"module 'nbselect' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
