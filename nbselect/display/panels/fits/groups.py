"""Each group's own curve under a mixed model, beside the population's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.randomness import stream
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.display.panels.columns import Columns
from nbselect.display.panels.fits.facets import Facet
from nbselect.display.panels.fits.grid import Grid, Held
from nbselect.display.panels.fits.predictions import model_means

_MOST_GROUPS = 48
_FEWEST_A_PLOT = 8
_POINTS = 30

GridMaker = Callable[[list[Facet], Held, int], Grid]


@dataclass(frozen=True, eq=False)
class FaintCurves:
    label: str
    lines: list[tuple[Floats, Floats]]
    """For each facet, the x and y of its curves end to end, with NaN between them."""
    note: str | None


def faint_curves(
    evaluation: Evaluation,
    columns: Columns,
    fit: Fit,
    facets: list[Facet],
    held: Held,
    x: str,
    make_grid: GridMaker,
) -> FaintCurves | None:
    """The groups' curves; or, where each plot is of one group, the population's."""
    label, note = "Population", None
    parts, owners = facets, np.arange(len(facets))
    own = {name: rows for name, rows in held.items() if name not in columns.groups}
    if len(own) == len(held):
        name, codes = _grouping(fit)
        parts, owners, complete = _groups_within(facets, codes)
        own = {column: [rows[owner] for owner in owners] for column, rows in held.items()}
        own |= {
            column: [int(part.rows[0]) for part in parts]
            for column in columns.predictors
            if column != x and columns.is_constant_within(column, codes)
        }
        label = f"Each {name}"
        note = None if complete else f"Faint curves are drawn for a random few levels of {name}."
    grid = make_grid(parts, own, _POINTS)
    curves, _ = model_means(evaluation, [fit], grid.table, None)
    if not curves:
        return None
    means = curves[fit.name] / (1 if grid.exposure is None else grid.exposure)
    gaps = np.flatnonzero(np.diff(grid.facet)) + 1
    across, up = (np.insert(values, gaps, np.nan) for values in (grid.positions, means))
    plot = np.insert(owners[grid.facet], gaps, owners[grid.facet[gaps]])
    lines = [(across[plot == at], up[plot == at]) for at in range(len(facets))]
    return FaintCurves(label, lines, note)


def _grouping(fit: Fit) -> tuple[str, Ints]:
    """The one with the most effects, so with any slopes; then the coarsest."""
    design = fit.model.design
    assert design is not None

    def interest(name: str) -> tuple[int, int]:
        effects = sum(len(term.names) for term in design.random if term.grouping.name == name)
        return effects, -int(fit.model.groupings[name].max())

    name = max(fit.model.groupings, key=interest)
    return name, fit.model.groupings[name]


def _groups_within(facets: list[Facet], codes: Ints) -> tuple[list[Facet], Ints, bool]:
    """Some groups' rows in each facet, the facet of each, and whether no group is left out."""
    most = max(_MOST_GROUPS // len(facets), _FEWEST_A_PLOT)
    # One order serves all facets, so that they tend to show the same groups.
    order = stream("thinning").permutation(int(codes.max()) + 1)
    parts, owners, complete = [], [], True
    for at, facet in enumerate(facets):
        own = codes[facet.rows]
        present = order[np.bincount(own, minlength=len(order))[order] > 0]
        complete &= len(present) <= most
        rows = facet.rows[np.isin(own, present[:most], kind="table")]
        parts += [Facet("", rows[codes[rows] == code]) for code in np.sort(present[:most])]
        owners += [at] * len(present[:most])
    return parts, np.array(owners), complete
