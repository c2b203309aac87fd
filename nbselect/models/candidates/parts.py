"""Which families take `zero_inflation`, `hurdle` and `dispersion`, and what each makes of them."""

from collections.abc import Collection, Mapping

import numpy as np

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing
from nbselect.families.dispersion import with_log_dispersion
from nbselect.families.family import Family
from nbselect.families.registry import GLM_FAMILIES
from nbselect.families.relinked import Relinked
from nbselect.families.zeros import Hurdle, ZeroInflated
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.models.mixed.identifiability import check_effects
from nbselect.models.shapes import Sides, is_constant

_OF_ZEROS = ("zero_inflation", "hurdle")


def takes(kind: type[Family], part: str) -> bool:
    return kind.takes_zero_model if part in _OF_ZEROS else kind.takes_dispersion


def check_parts(kind: type[Family], parts: Collection[str]) -> None:
    if all(part in parts for part in _OF_ZEROS):
        raise NbselectError(
            "zero_inflation and hurdle are two models of the same zeros. Give each its own "
            "candidate, and compare them."
        )
    for part in parts:
        if not takes(kind, part):
            names = {other: name for name, other in GLM_FAMILIES.items()}
            able = listing([name for other, name in names.items() if takes(other, part)], most=20)
            raise NbselectError(
                f"The {names.get(kind, kind.name)} family takes no {part}. These do: {able}."
            )


def with_parts(
    family: Family, y: Response, designs: Mapping[str, Design], zero_link: str
) -> tuple[Family, Sides]:
    for part, design in designs.items():
        check_effects(design, has_residual=part in _OF_ZEROS)
    sides: list[Design | None] = [None] * len(family.shapes)
    if (dispersion := designs.get("dispersion")) and not is_constant(dispersion):
        family = with_log_dispersion(family)
        sides = [dispersion, *sides[1:]]
    for part in filter(designs.__contains__, _OF_ZEROS):
        if family.domain.has_trials and y.trials is None:
            raise NbselectError(
                f"{part} needs counts, but every row of {y.text} is all successes or all failures."
            )
        trials = None if y.trials is None else float(np.round(np.median(y.trials)))
        family = Hurdle(family, trials) if part == "hurdle" else ZeroInflated(family)
        if zero_link != "logit":
            family = Relinked(family, -1, zero_link, responsive=(-2.0, 2.0))
        sides.append(designs[part])
    return family, tuple(sides) if any(sides) else ()
