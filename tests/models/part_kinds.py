"""Lines of the contract test for zero inflation, hurdles and dispersion formulas."""

import numpy as np
from scipy import special, stats

from nbselect import glm, lm
from tests import plain
from tests.models.more_kinds import maximised

GROUPED = "cbind(few, trials - few) ~ x + g"


def _negative_binomial(mean, theta, rows):
    return stats.nbinom(theta, theta / (theta + mean))


def _beta_binomial(chance, phi, rows):
    return stats.betabinom(rows["trials"], chance * phi, (1 - chance) * phi)


# The inverse link, the number of dispersion parameters, and the distribution.
_BASES = {
    "poisson": (np.exp, 0, lambda mean, _, rows: stats.poisson(mean)),
    "negative_binomial": (np.exp, 1, _negative_binomial),
    "negative_binomial_1": (
        np.exp,
        1,
        lambda mean, phi, _: stats.nbinom(mean / phi, 1 / (1 + phi)),
    ),
    "binomial": (special.expit, 0, lambda chance, _, rows: stats.binom(rows["trials"], chance)),
    "beta_binomial": (special.expit, 1, _beta_binomial),
    "gaussian": (lambda eta: eta, 1, lambda mean, sigma, _: stats.norm(mean, sigma)),
    "gamma": (np.exp, 1, lambda mean, shape, _: stats.gamma(shape, scale=mean / shape)),
    "inverse_gaussian": (np.exp, 1, lambda mean, d, _: stats.invgauss(mean * d, scale=1 / d)),
    "beta": (special.expit, 1, lambda mean, phi, _: stats.beta(mean * phi, (1 - mean) * phi)),
}


def refit(response, family, zero_inflation=None, hurdle=None, dispersion=None):
    """SciPy's densities under a general optimiser. The other formulas are `~ 1` or `~ z`."""
    inverse, dispersed, distribution = _BASES[family]
    of_zeros = {None: 0, "~ 1": 1, "~ z": 2}[zero_inflation or hurdle]
    ends = np.cumsum([4, dispersed + bool(dispersion), of_zeros])

    def predict(at, rows):
        own, spread, zeros, _ = np.split(at, ends)
        columns = np.column_stack([np.ones(len(rows)), rows["z"]])
        mean, y = inverse(plain.design(rows) @ own), rows[response].to_numpy()
        base = distribution(mean, np.exp(columns[:, : len(spread)] @ spread), rows)
        if not hasattr(base.dist, "pmf"):
            return mean, base.logpdf(y)
        zero = special.expit(columns[:, :of_zeros] @ zeros) if of_zeros else 0
        rest = (1 - zero) / (base.sf(0) if hurdle else 1)
        mass = zero * (y == 0) + rest * base.pmf(y) * ((y > 0) | (not hurdle))
        return rest * mean, np.log(np.maximum(mass, 1e-300))

    def fit(frame):
        start = np.zeros(ends[-1])
        start[0] = inverse is np.exp
        best = maximised(lambda at: predict(at, frame)[1].sum(), start)
        return lambda new: predict(best, new)

    return fit, int(ends[-1])


def _kind(response, family, link=None, **parts):
    formula = GROUPED if response == "few" else f"{response} ~ x + g"
    return glm(formula, family, link, **parts), *refit(response, family, **parts)


KINDS = {
    "inflated poisson": _kind("sparse", "poisson", zero_inflation="~ 1"),
    "inflated negative binomial": _kind("sparse", "negative_binomial", zero_inflation="~ z"),
    "inflated binomial": _kind("few", "binomial", zero_inflation="~ z"),
    "hurdle poisson": _kind("sparse", "poisson", hurdle="~ z"),
    "hurdle linear negative binomial": _kind("sparse", "negative_binomial_1", hurdle="~ 1"),
    "dispersed hurdle": _kind("sparse", "negative_binomial", hurdle="~ z", dispersion="~ z"),
    "dispersed lm": (lm("y ~ x + g", dispersion="~ z"), *refit("y", "gaussian", dispersion="~ z")),
    "dispersed gamma": _kind("positive", "gamma", "log", dispersion="~ z"),
    "dispersed inverse gaussian": _kind("positive", "inverse_gaussian", "log", dispersion="~ z"),
    "dispersed beta": _kind("fraction", "beta", dispersion="~ z"),
}
