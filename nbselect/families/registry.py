"""The families that `glm` and `aft` offer, by the names that users write."""

from nbselect._utils.errors import choose
from nbselect.families.beta_binomial import BetaBinomial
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
from nbselect.families.multinomial import Multinomial
from nbselect.families.negative_binomial_1 import NegativeBinomial1
from nbselect.families.ordinal import Ordinal
from nbselect.families.student_t import StudentT
from nbselect.families.tweedie import Tweedie

GLM_FAMILIES: dict[str, type[Family]] = {
    "gaussian": Normal,
    "binomial": Binomial,
    "poisson": Poisson,
    "gamma": Gamma,
    "inverse_gaussian": InverseGaussian,
    "negative_binomial": NegativeBinomial,
    "negative_binomial_1": NegativeBinomial1,
    "beta": Beta,
    "beta_binomial": BetaBinomial,
    "tweedie": Tweedie,
    "student_t": StudentT,
    "ordinal": Ordinal,
    "multinomial": Multinomial,
}
# What glmmTMB calls them.
SPELLINGS = {
    "nbinom1": "negative_binomial_1",
    "nbinom2": "negative_binomial",
    "beta_family": "beta",
    "t_family": "student_t",
}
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
