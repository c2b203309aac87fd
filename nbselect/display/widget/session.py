"""The work behind one comparison widget, done in slices so that it can stop or change course."""

import time
from collections.abc import Hashable
from dataclasses import replace

from nbselect._utils.errors import quiet
from nbselect._utils.progress import Task
from nbselect.comparison.evaluation import Evaluation
from nbselect.display.panels.catalogue import JOBS, Catalogue
from nbselect.display.widget.overview import Overview
from nbselect.display.wire import Payload, plain

_VALIDATION = "validation work"
_LABELS = {
    _VALIDATION: "Cross-validating",
    "bootstrap": "Bootstrapping",
    "selection_error": "Repeating the selection",
}


class Session:
    def __init__(self, evaluation: Evaluation) -> None:
        self.view: Payload = {}
        self._catalogue = Catalogue()
        self.evaluation = evaluation
        self._overview = Overview(evaluation)
        self.stopped = False
        self._jobs: list[str] = []
        self._tasks: dict[Hashable, tuple[Task[None], float]] = {}

    def begin(self, evaluation: Evaluation) -> None:
        """Jobs that the new settings leave valid go on, and stopped work stays stopped."""
        old = self.evaluation.settings
        new = evaluation.settings
        self.stopped &= replace(old, criterion=new.criterion, excluded=new.excluded) == new
        if evaluation.study.history is not self.evaluation.study.history:
            # Panels are kept by settings and names, which other models may now bear.
            self._catalogue, self._jobs, self.stopped = Catalogue(), [], False
        keys = {job: self._key(job) for job in self._jobs}
        self.evaluation = evaluation
        self._overview = Overview(evaluation, self._overview)
        self._jobs = [job for job, key in keys.items() if key == self._key(job)]
        valid = {keys[job] for job in self._jobs}
        self._tasks = {key: task for key, task in self._tasks.items() if key in valid}

    def request(self, job: object) -> None:
        """Start a job; or, given none, resume cross-validation."""
        if job is None:
            self.stopped = False
        elif job in JOBS and job not in self._jobs:
            self._jobs.append(str(job))

    def stop(self) -> None:
        """Cross-validation can be resumed; a bootstrap or the like is given up."""
        self.stopped = not self.evaluation.finished
        self._jobs = [job for job in self._jobs if self._panel(job) is not None]
        self._tasks = {key: task for key, task in self._tasks.items() if key == _VALIDATION}

    def _key(self, name: object) -> Hashable | None:
        return self._catalogue.key(name, self.evaluation, self.view)

    def _panel(self, name: object) -> Payload | None:
        return self._catalogue.get(self._key(name))

    def _due(self) -> tuple[str, Hashable] | None:
        """The name and key of the work to do next."""
        tab = self.view.get("tab")
        validating = not (self.evaluation.finished or self.stopped)
        key = self._key(tab)
        if key and self._panel(tab) is None and not (validating and self._catalogue.can_wait(tab)):
            return str(tab), key
        if validating:
            return _VALIDATION, _VALIDATION
        return next(((job, self._key(job)) for job in self._jobs if self._panel(job) is None), None)

    @quiet
    def advance(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while due := self._due():
            name, key = due
            # Taken out while it runs: a generator that has raised cannot go on.
            task, _ = self._tasks.pop(key, None) or (self._start(key), 0)
            done = next(task, None)
            if done is not None:
                self._tasks[key] = task, done
            following = self._due()
            # Finishing is free, and a panel of partial scores belongs with those scores.
            if time.monotonic() > deadline and not (
                following and name == _VALIDATION != following[0] and following[0] not in JOBS
            ):
                break

    def _start(self, key: Hashable) -> Task[None]:
        return (
            self.evaluation.work()
            if key == _VALIDATION
            else self._catalogue.build(key, self.evaluation)
        )

    @quiet
    def overview(self) -> Payload:
        payload: Payload = plain(self._overview.payload(self.view))
        return payload

    def panel(self) -> Payload | None:
        """None while it is being built."""
        tab = self.view.get("tab")
        if (content := self._panel(tab)) is None:
            return None if self._key(tab) else {}
        jobs = {job: self._panel(job) for job in JOBS} if tab == "across" else {}
        return {"tab": tab, "content": content | jobs}

    def status(self) -> Payload:
        due = self._due()
        tab = self.view.get("tab")
        return {
            "working": due and _LABELS.get(due[0], "Working"),
            "progress": float(self._tasks[due[1]][1]) if due and due[1] in self._tasks else 0.0,
            "stoppable": bool(due and due[0] in _LABELS),
            "stopped": self.stopped and not self.evaluation.finished,
            "panel_ready": not self._key(tab) or self._panel(tab) is not None,
            "view": self.view,
        }
