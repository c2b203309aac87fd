"""`BiasVariance`: a simulation with live controls."""

from typing import Any

import numpy as np
import pandas as pd
import traitlets

from nbselect.display import lab_summary
from nbselect.display.live import LiveWidget, SettingError, static
from nbselect.display.tables import Sheet
from nbselect.errors import NbselectError, positive_number, quiet, whole_number
from nbselect.selection.sample import named_candidates
from nbselect.simulation import Simulation, Truth, bias_variance, design_frame, is_array

_SETTINGS = ("n", "sigma", "spread", "seed")
_MOST_ROWS = 100_000


def _wave(x: Any) -> Any:
    return np.sin(3 * x) + 0.8 * np.cos(2 * x)


class BiasVariance(LiveWidget):
    """`bias_variance` as a widget. With no arguments, polynomials chase a wave.

    `n`, `sigma`, `spread` and `seed` can be set from Python or in the page. Another `n`
    spreads that many rows as the design's are spread; `spread` stretches the design about
    its centre.
    """

    _esm = static("lab.js")
    _writable = _SETTINGS

    n = traitlets.Any().tag(sync=True)
    sigma = traitlets.Any().tag(sync=True)
    spread = traitlets.Any().tag(sync=True)
    seed = traitlets.Any().tag(sync=True)

    _ranges = traitlets.Dict().tag(sync=True)
    _simulation = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        truth: Truth = _wave,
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
        self._truth, self._candidates, self._draws = truth, named_candidates(candidates), draws
        self._design, self._as_array = design_frame(design).copy(), is_array(design)
        self._latest: tuple[dict[str, Any], Simulation] | None = None
        settings, self._result = self._simulate(
            {
                "n": len(self._design) if n is None else n,
                "sigma": sigma,
                "spread": spread,
                "seed": seed,
            }
        )
        step = 10 ** np.floor(np.log10(sigma / 5)) / 2
        ranges = {
            "n": [
                min(int(self._result.table["k"].max()) + 3, settings["n"]),
                max(300, 2 * settings["n"]),
                1,
            ],
            "sigma": [float(step), 4 * settings["sigma"], float(step)],
            "spread": [0.1, max(2, settings["spread"]), 0.05],
        }
        super().__init__(**settings, _ranges=ranges, _simulation=self._payload(settings))

    @property
    def result(self) -> Simulation:
        return self._result

    @property
    def table(self) -> pd.DataFrame:
        return self._result.table

    def _simulate(self, wanted: dict[str, Any]) -> tuple[dict[str, Any], Simulation]:
        sigma, spread = (positive_number(name, wanted[name]) for name in ("sigma", "spread"))
        n = whole_number("n", wanted["n"], least=3, most=_MOST_ROWS)
        seed = whole_number("seed", wanted["seed"])
        settings = {"n": n, "sigma": sigma, "spread": spread, "seed": seed}
        if self._latest is None or self._latest[0] != settings:
            frame = _resized(self._design, n, spread)
            design = frame["x"].to_numpy() if self._as_array else frame
            simulation = bias_variance(
                self._truth,
                self._candidates,
                design,
                sigma=sigma,
                draws=self._draws,
                seed=seed,
            )
            self._latest = settings, simulation
        return self._latest

    @traitlets.validate(*_SETTINGS)
    def _check_setting(self, proposal: Any) -> Any:
        name = proposal["trait"].name
        with self._lock:
            try:
                return self._simulate(self._settings() | {name: proposal["value"]})[0][name]
            except NbselectError as error:
                raise SettingError(str(error)) from error.__cause__

    @traitlets.observe(*_SETTINGS)
    def _apply_settings(self, _: object) -> None:
        with self._lock:
            settings, simulation = self._simulate(self._settings())
            if simulation is not self._result:
                self._result = simulation
                with self.hold_sync():
                    self._simulation, self._problem = self._payload(settings), None
                self._keep(settings)

    @quiet
    def _payload(self, settings: dict[str, Any]) -> dict[str, Any]:
        return lab_summary.payload(self._result) | {"settings": settings}

    def _sheet(self) -> Sheet:
        return lab_summary.sheet(self._result)

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SETTINGS}


def _resized(design: pd.DataFrame, n: int, spread: float) -> pd.DataFrame:
    numeric = list(design.select_dtypes("number").columns)
    if n != len(design) and list(design) == numeric[:1] and design[numeric[0]].is_unique:
        design = pd.DataFrame({numeric[0]: np.quantile(design[numeric[0]], np.linspace(0, 1, n))})
    elif n != len(design):
        design = design.iloc[np.arange(n) * len(design) // n].reset_index(drop=True)
    if spread == 1:
        return design
    centre = design[numeric].mean()
    return design.assign(
        **{name: centre[name] + spread * (design[name] - centre[name]) for name in numeric}
    )
