"""Build the panel that the browser asks for, and keep what other settings leave valid."""

from collections.abc import Callable, Hashable
from typing import Any

from nbselect.display.panels.across import across_panel, bootstrap_job, selection_error_job
from nbselect.display.panels.curves import curves_panel
from nbselect.display.panels.export import export_panel
from nbselect.display.panels.model import model_panel
from nbselect.display.panels.pair import pair_panel
from nbselect.display.panels.tests import tests_panel
from nbselect.display.panels.validation import validation_panel
from nbselect.display.wire import Payload, plain
from nbselect.errors import NbselectError
from nbselect.evaluation import Evaluation
from nbselect.progress import Task

# Each panel's builder, the keys of the view that it takes, and whether it reads CV scores.
_PANELS: dict[str, tuple[Callable[..., Any], tuple[str, ...], bool]] = {
    "model": (model_panel, ("selected", "against"), False),
    "curves": (curves_panel, ("x", "by"), False),
    "pair": (pair_panel, ("selected", "other"), True),
    "validation": (validation_panel, (), True),
    "tests": (tests_panel, (), False),
    "across": (across_panel, (), True),
    "export": (export_panel, ("form",), True),
    "bootstrap": (bootstrap_job, (), True),
    "selection_error": (selection_error_job, (), True),
}
JOBS = ("bootstrap", "selection_error")


class Catalogue:
    def __init__(self) -> None:
        self._kept: dict[Hashable, Payload] = {}

    @staticmethod
    def key(name: object, evaluation: Evaluation, view: Payload) -> Hashable | None:
        """Equal keys give equal panels. None if there is no such panel."""
        if not isinstance(name, str) or name not in _PANELS:
            return None
        _, wanted, reads_scores = _PANELS[name]
        arguments = tuple(
            value if isinstance(value := view.get(key), str) else None for key in wanted
        )
        if name == "model" and arguments[0] is None:
            return None
        settings, validation = evaluation.settings, evaluation.validation
        done = validation.scores.repeats if validation and name not in JOBS else 0
        state = (
            (*vars(settings).values(), done)
            if reads_scores
            else (settings.criterion, settings.excluded)
        )
        return name, arguments, tuple(id(part) if callable(part) else part for part in state)

    @staticmethod
    def can_wait(name: object) -> bool:
        """Whether a panel should let cross-validation finish first."""
        return name in ("pair", "across", "export")

    def get(self, key: Hashable) -> Payload | None:
        return self._kept.get(key)

    def build(self, key: Any, evaluation: Evaluation) -> Task[None]:
        name, arguments, _ = key
        try:
            built = _PANELS[name][0](evaluation, *arguments)
            panel = plain(built if isinstance(built, dict) else (yield from built))
        except Exception as error:
            # Nothing else would show it: the request came from the browser.
            panel = {"error": str(error) if isinstance(error, NbselectError) else repr(error)}
        others = [kept for kept in self._kept.items() if kept[0][0] != name]  # type: ignore[index]
        self._kept = dict([*others, (key, panel)])
