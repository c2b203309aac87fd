"""A simulation in words, as a static table, and as the lab's payload."""

import math

from nbselect.display.export.sheet import Sheet, number
from nbselect.display.panels.points import thinned
from nbselect.display.verdict import Sentence
from nbselect.display.wire import Payload, plain, records, rounded
from nbselect.simulation import Simulation
from nbselect.simulation.draws import SCHEME_LABELS

_CURVES_SHOWN = 12
_POINTS_SHOWN = 300


def best(simulation: Simulation) -> str:
    return str(simulation.table["prediction_error"].fillna(math.inf).idxmin())


def headline(simulation: Simulation) -> Sentence:
    row = simulation.table.loc[best(simulation)]
    parts = f"squared bias {row['bias2']:.2g} and variance {row['variance']:.2g}"
    return [
        "",
        best(simulation),
        f" predicts best here, with {parts} on top of noise {row['noise']:.2g}.",
    ]


def context(simulation: Simulation) -> str:
    return (
        f"{simulation.draws:,} simulated data sets · n = {simulation.n:,} · σ = "
        f"{simulation.sigma:g}"
    )


def short_names(names: list[str]) -> tuple[str, list[str]]:
    """Of "degree 1" and "degree 2", the axis is "degree" and the ticks are "1" and "2"."""
    openings, _, endings = zip(*(name.rpartition(" ") for name in names), strict=True)
    if len(set(openings)) == 1 and openings[0] and "~" not in openings[0]:
        return openings[0], list(endings)
    return "Model", [name.partition("~ ")[2] or name for name in names]


def sheet(simulation: Simulation) -> Sheet:
    decimals = max(0, 2 - math.floor(2 * math.log10(simulation.sigma)))
    columns = {
        "Bias²": ("bias2", decimals),
        "Variance": ("variance", decimals),
        "Prediction error": ("prediction_error", decimals),
        "Training error": ("training_error", decimals),
        "R²": ("r2", 3),
        "Leave-one-out": ("cv_loo", decimals),
        "Picked by AICc": ("picked_AICc", 2),
    }
    rows = [
        [str(name), *(number(row[key], places) for key, places in columns.values())]
        for name, row in simulation.table.iterrows()
    ]
    return Sheet(
        ["Model", *columns],
        rows,
        ["".join(headline(simulation)), context(simulation)],
        simulation.notes,
    )


def payload(simulation: Simulation) -> Payload:
    along = simulation.along
    figures = simulation.table.to_dict("index")
    tick_label, ticks = short_names(list(along.mean))
    shown = thinned(simulation.n, [], _POINTS_SHOWN)
    candidates = [
        {
            "name": name,
            "figures": figures[name],
            "mean": rounded(mean),
            "curves": rounded(along.curves[name][:_CURVES_SHOWN], digits=3),
            "bias2": rounded((mean - along.truth) ** 2),
            "variance": rounded(along.variance[name]),
        }
        for name, mean in along.mean.items()
    ]
    content: Payload = plain(
        {
            "headline": headline(simulation),
            "context": context(simulation),
            "notes": simulation.notes,
            "best": best(simulation),
            "candidates": candidates,
            "ticks": ticks,
            "tick_label": tick_label,
            "x_label": along.name,
            "held": along.held,
            "y_label": along.response,
            "grid": rounded(along.x),
            "truth": rounded(along.truth),
            "sample": {"x": rounded(along.sample[0][shown]), "y": rounded(along.sample[1][shown])},
            "schemes": list(SCHEME_LABELS.items()),
            "selection": [
                row | {"column": f"picked_{row['name']}"}
                for row in records(simulation.selection, "name")
            ],
        }
    )
    return content
