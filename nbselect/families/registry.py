"""The families that `glm` and `aft` offer, by the names that users write."""

from nbselect._utils.errors import choose
from nbselect.families.binomial import Binomial
from nbselect.families.continuous import Beta, Gamma, InverseGaussian, Normal
from nbselect.families.counts import NegativeBinomial, Poisson
from nbselect.families.family import Family
from nbselect.families.lifetimes import (
    Exponential,
    GammaLifetime,
    GeneralizedGamma,
    LogLogistic,
    LogNormal,
    Weibull,
)

GLM_FAMILIES: dict[str, type[Family]] = {
    "gaussian": Normal,
    "binomial": Binomial,
    "poisson": Poisson,
    "gamma": Gamma,
    "inverse_gaussian": InverseGaussian,
    "negative_binomial": NegativeBinomial,
    "beta": Beta,
}
# What glmmTMB calls them.
SPELLINGS = {"nbinom2": "negative_binomial", "beta_family": "beta"}
LIFETIMES: dict[str, type[Family]] = {
    "exponential": Exponential,
    "weibull": Weibull,
    "gamma": GammaLifetime,
    "gengamma": GeneralizedGamma,
    "lognormal": LogNormal,
    "loglogistic": LogLogistic,
}


def glm_family_name(spelling: object) -> str:
    """A family's key in `GLM_FAMILIES`."""
    known = SPELLINGS.get(spelling.casefold(), spelling) if isinstance(spelling, str) else spelling
    return choose("family", known, GLM_FAMILIES)
