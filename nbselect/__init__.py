"""Model selection for Python notebooks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nbselect._utils.errors import NbselectError
from nbselect._utils.version import __version__ as __version__
from nbselect.comparison.fit import Fit
from nbselect.comparison.result import Comparison, compare
from nbselect.comparison.settings import Settings
from nbselect.models.adapters.estimator import estimator
from nbselect.models.candidates.candidate import Candidate
from nbselect.models.candidates.nls import nls
from nbselect.models.candidates.specifications import aft, glm, lm
from nbselect.resampling.bootstrap import Bootstrap
from nbselect.search.search import Search
from nbselect.search.stepwise import stepwise
from nbselect.search.subsets import all_subsets
from nbselect.simulation import Simulation, bias_variance

if TYPE_CHECKING:
    from nbselect.display.lab.widget import BiasVariance
    from nbselect.display.widget.comparison import ModelComparison


__all__ = [
    "BiasVariance",
    "Bootstrap",
    "Candidate",
    "Comparison",
    "Fit",
    "ModelComparison",
    "NbselectError",
    "Search",
    "Settings",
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
    "BiasVariance": "nbselect.display.lab.widget",
    "ModelComparison": "nbselect.display.widget.comparison",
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
    return [*__all__, "__version__"]
