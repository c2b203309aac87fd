"""Build the panel that the browser asks for, and keep what other settings leave valid."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from nbselect._utils.errors import NbselectError
from nbselect._utils.progress import Task
from nbselect.comparison.evaluation import Evaluation
from nbselect.display.panels.across import across_panel, bootstrap_job, selection_error_job
from nbselect.display.panels.effects import effects_panel
from nbselect.display.panels.export import export_panel
from nbselect.display.panels.fits.panel import fits_panel
from nbselect.display.panels.model import model_panel
from nbselect.display.panels.pair import pair_panel
from nbselect.display.panels.summary import summary_panel
from nbselect.display.panels.tests import tests_panel
from nbselect.display.panels.validation import validation_view
from nbselect.display.wire import Payload, plain

_RANKING = ("criterion", "excluded", "groups")
_JOBS_KEPT = 8


class _Recipe(NamedTuple):
    build: Callable[..., Any]
    view: tuple[str, ...]
    """The keys of the view that `build` takes."""
    settings: tuple[str, ...] | None
    """The settings that it depends on; None for all of them, and the scores so far."""


class _Key(NamedTuple):
    name: str
    arguments: tuple[object, ...]
    state: tuple[object, ...]


_PANELS = {
    "summary": _Recipe(summary_panel, ("selected",), _RANKING),
    "model": _Recipe(model_panel, ("selected", "against"), _RANKING),
    "curves": _Recipe(fits_panel, ("x", "by", "kind", "outcome"), _RANKING),
    "effects": _Recipe(effects_panel, (), _RANKING),
    "pair": _Recipe(pair_panel, ("selected", "other"), None),
    "validation": _Recipe(validation_view, (), None),
    "tests": _Recipe(tests_panel, (), _RANKING),
    "across": _Recipe(across_panel, (), None),
    "export": _Recipe(export_panel, ("form", "sort", "descending"), None),
    "bootstrap": _Recipe(bootstrap_job, (), (*_RANKING, "seed")),
    "selection_error": _Recipe(selection_error_job, (), None),
}
JOBS = ("bootstrap", "selection_error")


class Catalogue:
    def __init__(self) -> None:
        self._kept: dict[Any, Payload] = {}

    @staticmethod
    def key(name: object, evaluation: Evaluation, view: Payload) -> Hashable | None:
        """Equal keys give equal panels. None if there is no such panel."""
        if not isinstance(name, str) or name not in _PANELS:
            return None
        recipe = _PANELS[name]
        settings = vars(evaluation.settings)
        arguments = tuple(
            value if isinstance(value := view.get(key), str | bool) else None for key in recipe.view
        )
        state = [settings[setting] for setting in recipe.settings or settings]
        if recipe.settings is None and name not in JOBS and evaluation.validation:
            state.append(evaluation.validation.scores.repeats)
        return _Key(name, arguments, tuple(id(part) if callable(part) else part for part in state))

    @staticmethod
    def can_wait(name: object) -> bool:
        """Whether a panel should let cross-validation finish first."""
        return name in ("pair", "across", "export")

    def get(self, key: Hashable) -> Payload | None:
        return self._kept.get(key)

    def build(self, key: Any, evaluation: Evaluation) -> Task[None]:
        try:
            built = _PANELS[key.name].build(evaluation, *key.arguments)
            panel = plain(built if isinstance(built, dict) else (yield from built))
        except Exception as error:
            # Nothing else would show it: the request came from the browser.
            panel = {"error": str(error) if isinstance(error, NbselectError) else repr(error)}
        kept = self._kept | {key: panel}
        # A job takes long, so its results for earlier settings wait for a return to them.
        room = _JOBS_KEPT if key.name in JOBS else 1
        outdated = [other for other in kept if other.name == key.name][:-room]
        self._kept = {other: kept[other] for other in kept if other not in outdated}
