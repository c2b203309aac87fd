"""The families that `glm` and `aft` offer, by the names that users write."""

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
LIFETIMES: dict[str, type[Family]] = {
    "exponential": Exponential,
    "weibull": Weibull,
    "gamma": GammaLifetime,
    "gengamma": GeneralizedGamma,
    "lognormal": LogNormal,
    "loglogistic": LogLogistic,
}
