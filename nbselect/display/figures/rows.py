"""Figures with a row for each model, term or coefficient."""

import numpy as np
from matplotlib.axes import Axes

from nbselect._utils.errors import NbselectError, probability
from nbselect._utils.phrases import listing, quoted
from nbselect._utils.progress import finish
from nbselect.comparison.evaluation import Evaluation
from nbselect.display.figures.canvas import LINE_HEIGHT, Canvas
from nbselect.display.figures.labels import RoomyLogLocator, line_count, literal
from nbselect.display.figures.marks import COLOURS, GREY
from nbselect.display.panels.validation import validation_panel
from nbselect.display.wording import without_response
from nbselect.formula.parts import is_intercept
from nbselect.inference.averaging.coefficients import importance, pooled_coefficients

_MOST_BARS = 20
_MOST_NAMED = 5
_MOST_ROWS = 60


def named_rows(canvas: Canvas, names: list[str]) -> Axes:
    lines = max(line_count(literal(name, 48)) for name in names)
    (axes,) = canvas.panels(height=1.0 + (0.14 + LINE_HEIGHT * lines) * len(names))
    label_rows(axes, names, min(48, 2 * canvas.characters // 3))
    return axes


def label_rows(axes: Axes, names: list[str], characters: int) -> None:
    """The type shrinks where the axes are too low for it."""
    labels = [literal(name, characters) for name in names]
    points = axes.bbox.height * 72 / axes.figure.dpi / (len(names) + 0.2)
    size = min(9, points / (1.25 * max(map(line_count, labels))))
    axes.set_yticks(range(len(names)), labels, fontsize=size)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def _bars(axes: Axes, shares: list[float], labels: list[str], end: float) -> None:
    """A label goes inside a long bar and after a short one, and so stays within the axes."""
    axes.barh(range(len(shares)), shares, 0.66, color=COLOURS[0])
    axes.set_xlim(0, end)
    size = min(axes.get_yticklabels()[0].get_fontproperties().get_size_in_points(), 8.5)
    for at, (share, label) in enumerate(zip(shares, labels, strict=True)):
        gap, side, colour = (-4, "right", "white") if share > end / 2 else (4, "left", None)
        style = {"ha": side, "va": "center_baseline", "color": colour, "size": size}
        axes.annotate(label, (share, at), (gap, 0), textcoords="offset points", **style)  # type: ignore[arg-type]


def weights_figure(canvas: Canvas, evaluation: Evaluation) -> None:
    ranking = evaluation.ranking
    ranking.require_weights("This plot")
    leading = ranking.ranked[:_MOST_BARS]
    axes = named_rows(canvas, without_response(list(ranking.candidate_set.names(leading))))
    labels = [f"{ranking.weight[i]:.3f}  (Δ {ranking.delta[i]:.1f})" for i in leading]
    _bars(axes, ranking.weight[leading].tolist(), labels, 1.04 * ranking.weight[leading[0]])
    more = (
        f" ({len(leading)} of {len(ranking.ranked):,} models)"
        if len(leading) < len(ranking.ranked)
        else ""
    )
    axes.set_xlabel(f"{ranking.criterion.name} weight{more}")
    unranked = np.flatnonzero(ranking.active & np.isnan(ranking.weight))
    if len(unranked):
        which = (
            f"{len(unranked):,} of the models"
            if len(unranked) > _MOST_NAMED
            else quoted(ranking.candidate_set.names(unranked))
        )
        canvas.footnote([f"No weight for {which}; the table's notes say why."])


def cv_figure(canvas: Canvas, evaluation: Evaluation) -> None:
    finish(evaluation.work(), "Cross-validating")
    panel = validation_panel(evaluation)
    if not panel["models"]:
        raise NbselectError(" ".join(panel["notes"]))
    axes = named_rows(canvas, without_response([model["name"] for model in panel["models"]]))
    at = range(len(panel["models"]))
    low, q1, mean, q3, high, training = (
        [model[key] for model in panel["models"]]
        for key in ("min", "q1", "mean", "q3", "max", "training")
    )
    axes.hlines(at, low, high, COLOURS[0], linewidth=1, label="Range of repeats")
    axes.hlines(at, q1, q3, COLOURS[0], linewidth=9, alpha=0.3, label="Quartiles")
    axes.plot(mean, at, "o", color=COLOURS[0], label="Mean")
    axes.plot(
        training, at, "D", color=COLOURS[1], fillstyle="none", markersize=5, label="Training error"
    )
    axes.set_xlabel(literal(f"Cross-validated {panel['loss']}"))
    canvas.legend_of(axes)
    canvas.footnote(panel["notes"])


def importance_figure(canvas: Canvas, evaluation: Evaluation) -> None:
    ranking = evaluation.ranking
    shares = importance(ranking)
    if shares.empty:
        raise NbselectError("The models have no terms, so there is no importance to draw.")
    shown = shares.head(_MOST_ROWS)
    axes = named_rows(canvas, list(shown.index))
    holders = ranking.candidate_set.membership[ranking.ranked].sum(axis=0)
    counts = dict(zip(ranking.candidate_set.terms, holders.tolist(), strict=True))
    total = len(ranking.ranked)
    labels = [f"{share:.2f}  ({counts[str(t)]:,} of {total:,})" for t, share in shown.items()]
    _bars(axes, shown.tolist(), labels, 1)
    axes.set_xlabel(f"Summed {ranking.criterion.name} weight")
    notes = ["In brackets, how many of the models hold the term."]
    if ranking.candidate_set.path is not None:
        notes.append("The models on a stepwise path do not give each term an equal chance.")
    canvas.footnote([*notes, *cut_note(len(shown), len(shares), "terms")])


def cut_note(shown: int, total: int, noun: str) -> list[str]:
    return [f"The first {shown} of {total:,} {noun} are drawn."] if shown < total else []


def forest_figure(
    canvas: Canvas,
    evaluation: Evaluation,
    conditional: bool = False,
    level: float = 0.95,
    standardize: bool = False,
    exponentiate: bool = False,
) -> None:
    level = probability("level", level)
    ranking = evaluation.ranking
    pooled = finish(pooled_coefficients(ranking, evaluation.se_factor), "Averaging")
    table = pooled.table(level, conditional=bool(conditional), standardize=bool(standardize))
    table = table[[not is_intercept(name) for name in table.index]]
    remarks = table["note"][table["note"] != ""]
    known = table[table["estimate"].notna()]
    if known.empty:
        reason = f" {remarks.iloc[0]}" if len(remarks) else ""
        raise NbselectError(f"There is no averaged coefficient to draw but the intercept.{reason}")
    shown = known.head(_MOST_ROWS)
    axes = named_rows(canvas, list(shown.index))
    scaled = np.exp if exponentiate else np.asarray
    estimate, lower, upper = scaled(shown[["estimate", "lower", "upper"]].to_numpy().T)
    axes.hlines(range(len(shown)), lower, upper, COLOURS[0], linewidth=1.6)
    axes.plot(estimate, range(len(shown)), "o", color=COLOURS[0], markersize=5)
    axes.axvline(float(scaled(0)), color=GREY, linewidth=0.7, zorder=0)
    if exponentiate:
        RoomyLogLocator.take_over(axes)
    what = "standardized coefficient" if standardize else "coefficient"
    what = f"exp({what})" if exponentiate else what.capitalize()
    axes.set_xlabel(literal(f"{what} ({100 * level:g}% CI)", 44))
    count = len(ranking.ranked)
    over = "the models that hold each" if conditional else f"{count:,} models, as zero where absent"
    notes = [f"Averaged by {ranking.criterion.name} weight over {over}."]
    notes += [
        f"{listing(names.index)}: {str(remark).partition('. ')[0].removesuffix('.')}."
        for remark, names in remarks.groupby(remarks, sort=False)
    ]
    canvas.footnote([*notes[count == 1 :], *cut_note(len(shown), len(known), "coefficients")])
