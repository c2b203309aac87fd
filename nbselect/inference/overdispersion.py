"""c-hat: how much more counts vary than Poisson or binomial sampling allows."""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy import special

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect.inference.criteria import Criterion
from nbselect.inference.testing.nesting import Hierarchy
from nbselect.models.model import Dispersion, Model

# Both must hold, so that neither chance in few rows nor a trifle in many raises the alarm.
_NOTABLE_RATIO = 1.2
_NOTABLE_P = 0.05


@dataclass(frozen=True)
class Overdispersion:
    c_hat: float
    notable: bool
    source: str | None = None
    """The candidate that it was estimated from; None if it was given."""

    def note(self, criterion: Criterion, clustered: bool, modelled: bool) -> str | None:
        """`modelled` says that the best model has a dispersion of its own."""
        origin = f"from {self.source!r}" if self.source else "as given"
        figure = f"c-hat = {self.c_hat:.2f}, {origin}"
        if criterion.is_quasi:
            opening = (
                "The data are overdispersed" if self.notable else "Allowing for overdispersion"
            )
            scaled = "is" if clustered else "and standard errors are"
            return f"{opening} ({figure}); {criterion.name} {scaled} scaled by it."
        if self.notable and modelled:
            return f"The data are overdispersed ({figure}); the best model allows for that."
        if self.notable:
            return (
                f"The data are overdispersed ({figure}), so Poisson and binomial models overstate "
                "the evidence. Use QAICc or, for counts, the negative binomial family."
            )
        return None


def quasi_criterion(
    name: str, models: Mapping[str, Model], overdispersion: Overdispersion | None
) -> Criterion:
    others = [n for n, m in models.items() if m.traits.likelihood and not m.traits.unit_dispersion]
    if others:
        raise NbselectError(
            f"{name} is for Poisson and binomial models, but {quoted(others)} has a dispersion of "
            f"its own. Use {name[1:]}, or compare it separately."
        )
    if overdispersion is None:
        raise NbselectError(
            f"{name} needs c-hat, which 0/1 outcomes and saturated models cannot give. "
            "Pass c_hat=, "
            f"or use {name[1:]}."
        )
    return Criterion(name, overdispersion.c_hat)


def estimate_overdispersion(
    models: Mapping[str, Model], given: float | None
) -> Overdispersion | None:
    """From the Poisson or grouped-binomial candidate that contains the others.

    What a model leaves out passes for overdispersion, so of several that no other contains, the
    least is taken. 0/1 outcomes say nothing of it, and nor does a saturated model.
    """
    if given is not None:
        applies = any(model.traits.unit_dispersion for model in models.values())
        return Overdispersion(given, applies and given > 1)
    eligible = _at_unit_dispersion(models)
    if not eligible:
        return None
    widest = _uncontained(eligible)
    df = {name: len(model.response.values) - model.k for name, model in widest.items()}
    if min(df.values()) <= 0:
        return None
    ratios = {
        n: m.pearson_chi_square() / df[n] for n, m in widest.items() if isinstance(m, Dispersion)
    }
    name = min(ratios, key=lambda name: round(ratios[name], 6))
    ratio = ratios[name]
    notable = ratio > _NOTABLE_RATIO and special.chdtrc(df[name], ratio * df[name]) < _NOTABLE_P
    return Overdispersion(max(ratio, 1.0), bool(notable), name)


def _uncontained(models: Mapping[str, Model]) -> dict[str, Model]:
    hierarchy = Hierarchy()
    kept = dict[str, Model]()
    for name in sorted(models, key=lambda name: -models[name].k):
        if not any(hierarchy.nesting(models[name], wider) for wider in kept.values()):
            kept[name] = models[name]
    return kept


def _at_unit_dispersion(models: Mapping[str, Model]) -> dict[str, Model]:
    """The terms of a negative binomial candidate count too, beside some Poisson candidate."""
    fitted = {n: m for n, m in models.items() if isinstance(m, Dispersion) and not m.failure}
    if not any(model.traits.unit_dispersion for model in fitted.values()):
        return {}
    names = sorted(fitted, key=lambda name: not fitted[name].traits.unit_dispersion)
    forms = {name: fitted[name].at_unit_dispersion() for name in names}
    return {name: form for name, form in forms.items() if form and not form.failure}
