"""`BiasVariance`: a simulation with live controls."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from nbselect._utils.errors import NbselectError, quiet
from nbselect._utils.progress import Task, finish
from nbselect.display.export.sheet import Sheet
from nbselect.display.lab import summary as lab_summary
from nbselect.display.widget.live import LiveWidget, SettingError, attended, static
from nbselect.display.wire import Payload
from nbselect.simulation import Simulation
from nbselect.simulation.lab import WIDEST_SPREAD, Controls, Lab

_SETTINGS = ("n", "sigma", "spread", "seed")
# Seconds of work between answers to the page.
_SLICE = 0.2


def _wave(x: Any) -> Any:
    return np.sin(3 * x) + 0.8 * np.cos(2 * x)


class BiasVariance(LiveWidget):
    """Explore bias, variance and model selection on simulated data, with live controls.

    Each data set is `y = truth(design) + noise`. With no arguments, polynomials chase a wave.
    `n`, `sigma`, `spread` and `seed` are also attributes, which can be set from Python or in the
    page.

    Parameters
    ----------
    truth : callable
        The true mean. It gets the design in the form that it was given.
    candidates : dict or list, optional
        Formulas, or unweighted `lm` and `nls` candidates. By default, degrees 1 to 10 in `x`.
    design : DataFrame or array, optional
        The predictors; formulas call a single array `x`. By default, 50 points from -1 to 1.
    sigma : float
        The standard deviation of the normal noise.
    n : int, optional
        Resizes the design. Each cell of the discrete predictors keeps its share.
    spread : float
        Stretches each continuous predictor about its mean.
    draws : int
        The number of data sets.
    seed : int
        For the noise and the folds.

    See Also
    --------
    bias_variance : The same numbers, without a widget.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, chapter 7.

    Examples
    --------
    More data favour a more flexible model:

    >>> from nbselect import BiasVariance
    >>> lab = BiasVariance(draws=200)
    >>> lab.table["prediction_error"].idxmin()
    'degree 3'
    >>> lab.n = 300
    >>> lab.table["prediction_error"].idxmin()
    'degree 5'
    """

    _esm = static("lab.js")
    _writable = _SETTINGS

    n = traitlets.Any().tag(sync=True)
    sigma = traitlets.Any().tag(sync=True)
    spread = traitlets.Any().tag(sync=True)
    seed = traitlets.Any().tag(sync=True)

    _ranges = traitlets.Dict().tag(sync=True)
    _simulation = traitlets.Dict().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)

    @quiet
    def __init__(
        self,
        truth: Callable[[Any], Any] = _wave,
        candidates: object = None,
        design: object = None,
        *,
        sigma: float = 0.5,
        n: int | None = None,
        spread: float = 1.0,
        draws: int = 1000,
        seed: int = 0,
    ) -> None:
        if candidates is None:
            candidates = {f"degree {degree}": f"y ~ poly(x, {degree})" for degree in range(1, 11)}
        design = np.linspace(-1, 1, 50) if design is None else design
        self._lab = Lab(truth, candidates, design, draws)
        controls = Controls.checked(len(self._lab.design) if n is None else n, sigma, spread, seed)
        self._result = finish(self._lab.run(controls), "Simulating")
        self._shown = self._wanted = controls
        self._task: Task[Simulation] | None = None
        self._progress = 0.0
        self._stopped = False
        self._turn = 0
        super().__init__(
            **vars(controls),
            _ranges=self._slider_ranges(),
            _simulation=self._payload(),
            _status=self._next_status(),
        )

    @property
    def result(self) -> Simulation:
        """The `Simulation` for the current settings. Any pending work is finished first."""
        with self._lock:
            self._finish()
            return self._result

    @property
    def table(self) -> pd.DataFrame:
        """`Simulation.table` for the current settings. Any pending work is finished first."""
        return self.result.table

    @traitlets.validate(*_SETTINGS)
    @quiet
    def _check_setting(self, proposal: Any) -> Any:
        name = proposal["trait"].name
        with self._lock:
            try:
                controls = Controls.checked(**self._settings() | {name: proposal["value"]})
                self._lab.experiment(controls.n, controls.spread)
            except NbselectError as error:
                raise SettingError(str(error)) from error.__cause__
            return getattr(controls, name)

    @traitlets.observe(*_SETTINGS)
    def _apply_settings(self, _: object) -> None:
        with self._lock:
            if (controls := Controls(**self._settings())) != self._wanted:
                self._wanted = controls
                self._task = None
                self._stopped = False
                self._problem = None
                self._work(_SLICE)
                if not attended():
                    self._finish()

    def _on_request(self, content: dict[str, Any]) -> None:
        kind = content.get("type")
        if kind in ("stop", "run"):
            self._stopped = kind == "stop"
            self._status = self._next_status()
        # Another view of this widget may have asked for this slice already.
        elif kind == "step" and content.get("turn") == self._turn:
            self._work(_SLICE)

    @quiet
    def _work(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        try:
            while self._wanted != self._shown and not self._stopped and time.monotonic() < deadline:
                self._advance()
        except BaseException:
            # A generator that has raised cannot go on, so Resume starts afresh.
            self._task = None
            self._stopped = True
            raise
        finally:
            self._status = self._next_status()

    def _advance(self) -> None:
        self._task = self._task or self._lab.run(self._wanted)
        try:
            self._progress = float(next(self._task))
        except StopIteration as finished:
            self._task = None
            self._result = finished.value
            self._shown = self._wanted
            self._simulation = self._payload()
            self._keep(self._shown)

    def _finish(self) -> None:
        while self._wanted != self._shown:
            self._stopped = False
            self._work(_SLICE)

    def _next_status(self) -> Payload:
        self._turn += 1
        pending = self._wanted != self._shown
        return {
            "working": "Simulating" if pending and not self._stopped else None,
            "progress": self._progress,
            "stoppable": True,
            "stopped": pending and self._stopped,
            "turn": self._turn,
        }

    def _slider_ranges(self) -> dict[str, list[float]]:
        """The least value, the greatest and the step."""
        first = self._shown
        step = float(10 ** np.floor(np.log10(first.sigma / 5)) / 2)
        ranges: dict[str, list[float]] = {
            "n": [min(int(self._result.table["k"].max()) + 3, first.n), max(300, 2 * first.n), 1],
            "sigma": [step, 4 * first.sigma, step],
        }
        if self._lab.continuous:
            ranges["spread"] = [min(0.1, first.spread), max(WIDEST_SPREAD, first.spread), 0.05]
        return ranges

    def _payload(self) -> Payload:
        return lab_summary.payload(self._result) | {"settings": vars(self._shown)}

    def _prepare(self) -> None:
        self._finish()

    def _sheet(self) -> Sheet:
        return lab_summary.sheet(self._result)
