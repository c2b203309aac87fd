"""c-hat: how much more counts vary than Poisson or binomial sampling allows."""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy import special

from nbselect.errors import NbselectError
from nbselect.models.model import Model
from nbselect.phrases import quoted
from nbselect.selection.criteria import Criterion

# Both must hold, so that neither chance in few rows nor a trifle in many raises the alarm.
_NOTABLE_RATIO = 1.2
_NOTABLE_P = 0.05


@dataclass(frozen=True)
class Overdispersion:
    c_hat: float
    notable: bool
    source: str | None = None
    """The candidate that it was estimated from; None if it was given."""

    def note(self, criterion: Criterion) -> str | None:
        origin = f"from {self.source!r}" if self.source else "as given"
        figure = f"c-hat = {self.c_hat:.2f}, {origin}"
        if criterion.is_quasi:
            opening = (
                "The data are overdispersed" if self.notable else "Allowing for overdispersion"
            )
            return f"{opening} ({figure}); {criterion.name} and standard errors are scaled by it."
        if self.notable:
            return (
                f"The data are overdispersed ({figure}), so Poisson and binomial models overstate "
                "the evidence. Use QAICc or, for counts, the negative binomial family."
            )
        return None


def quasi_criterion(
    name: str, models: Mapping[str, Model], overdispersion: Overdispersion | None
) -> Criterion:
    others = [n for n, m in models.items() if m.has_likelihood and not m.assumes_no_overdispersion]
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
    """From the largest Poisson or grouped-binomial candidate. 0/1 outcomes say nothing of it."""
    if given is not None:
        applies = any(model.assumes_no_overdispersion for model in models.values())
        return Overdispersion(given, applies and given > 1)
    eligible = {
        name: model
        for name, model in models.items()
        if model.assumes_no_overdispersion
        and not model.failure
        and (model.mean_range[1] > 1 or model.response.trials is not None)
    }
    if not eligible:
        return None
    name = max(eligible, key=lambda name: (eligible[name].k, eligible[name].loglik))
    model = eligible[name]
    chi_square, df = model.pearson_chi_square(), len(model.response.values) - model.k
    notable = chi_square / df > _NOTABLE_RATIO and special.chdtrc(df, chi_square) < _NOTABLE_P
    return Overdispersion(max(chi_square / df, 1.0), bool(notable), name)
