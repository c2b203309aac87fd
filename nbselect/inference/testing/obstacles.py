"""Why a model, or a pair of models, has no test."""

from nbselect.models.model import Model
from nbselect.models.structure import Span, Structure


def obstacle(name: str, model: Model) -> str | None:
    if model.failure:
        return f"There is no test of {name!r}: its fit failed."
    if not model.traits.likelihood:
        return f"There is no test of {name!r}: it has no likelihood."
    if model.structure is None:
        return f"There is no test of {name!r}: nesting is not checked for its kind of model."
    return None


def why_untested(models: dict[str, Model]) -> str:
    for name, model in models.items():
        if reason := obstacle(name, model):
            return reason
    one, other = models.values()
    if one.k == other.k:
        return "There is no test: the two have the same number of parameters."
    assert one.structure
    assert other.structure
    if not one.structure.same_data(other.structure):
        return "There is no test: the two differ in the scale or the weights of the response."
    if _differ_only_in_terms(one.structure, other.structure):
        return "Neither model is nested in the other, so there is no test."
    return (
        "There is no test: neither was found to be a special case of the other "
        "for which a chi-square test is valid."
    )


def _differ_only_in_terms(one: Structure, other: Structure) -> bool:
    """Only then does finding no nesting prove that there is none."""
    return (one.family, one.link) == (other.family, other.link) and all(
        isinstance(each.predictors, Span) and not each.random_effects for each in (one, other)
    )
