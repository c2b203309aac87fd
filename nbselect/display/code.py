"""The Python that reproduces a comparison."""

from nbselect.evaluation import Evaluation
from nbselect.selection.generated import Search
from nbselect.selection.losses import loss_name


def python_for(evaluation: Evaluation) -> str:
    """What cannot be written down keeps its argument's name, as `data` does."""
    study, settings = evaluation.study, evaluation.settings
    functions, lines = {"compare"}, []
    if isinstance(study.candidates, Search):
        lines = [f"candidates = {study.candidates!r}"]
        functions |= {
            repr(part).partition("(")[0] for part in (study.candidates, study.candidates.model)
        }
    elif all(candidate.code for candidate in study.candidates.values()):
        lines = [
            "candidates = {",
            *(f"    {name!r}: {c.code}," for name, c in study.candidates.items()),
            "}",
        ]
        functions |= {repr(candidate).partition("(")[0] for candidate in study.candidates.values()}
    arguments = {
        "criterion": settings.criterion,
        "K": settings.K,
        "R": settings.R,
        "seed": settings.seed,
    }
    written = [
        f"{name}={value!r}"
        for name, value in (arguments | study.options).items()
        if value is not None
    ]
    written.append(
        f"loss={loss_name(settings.loss) if callable(settings.loss) else repr(settings.loss)}"
    )
    if study.supplied:
        written.append("folds=folds")
    lines.append(f"result = compare(candidates, data, {', '.join(written)})")
    if settings.excluded:
        lines.append(f"result = result.replace(excluded={list(settings.excluded)!r})")
    return "\n".join([f"from nbselect import {', '.join(sorted(functions))}", "", *lines]) + "\n"
