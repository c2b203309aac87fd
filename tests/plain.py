"""Plain refitting with other libraries: the answers that the batched solvers must match."""

import warnings

import numpy as np
import statsmodels.api as sm
from scipy import optimize, special, stats


def design(frame):
    """For `~ x + g`."""
    return np.column_stack([np.ones(len(frame)), frame["x"], frame["g"] == "b", frame["g"] == "c"])


@np.errstate(all="ignore")
def _best(loglik, start):
    found = optimize.minimize(
        lambda at: -loglik(at), start, method="BFGS", jac="3-point", options={"gtol": 1e-8}
    )
    return found.x


def _best_dispersion(loglik):
    return np.exp(
        optimize.minimize_scalar(lambda at: -loglik(np.exp(at)).sum(), (-2, 0), tol=1e-11).x
    )


def _statsmodels_mean(y, frame, family, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        params = (
            sm.GLM(y, design(frame), family, **options)
            .fit(tol=1e-13, maxiter=500, tol_criterion="params")
            .params
        )
    return lambda new: family.link.inverse(design(new) @ params)


def dispersed(response, family, density, weights=None):
    """`density(y, mean, dispersion)` is a log density."""

    def fit(frame):
        def precision(rows):
            return rows[weights].to_numpy() if weights else np.ones(len(rows))

        mean = _statsmodels_mean(frame[response], frame, family, var_weights=precision(frame))
        dispersion = _best_dispersion(
            lambda d: density(frame[response], mean(frame), d / precision(frame))
        )
        return lambda new: (
            mean(new),
            density(new[response], mean(new), dispersion / precision(new)),
        )

    return fit


def normal(y, mean, variance):
    return stats.norm.logpdf(y, mean, np.sqrt(variance))


def gamma(y, mean, dispersion):
    return stats.gamma.logpdf(y, 1 / dispersion, scale=mean * dispersion)


def inverse_gaussian(y, mean, dispersion):
    return stats.invgauss.logpdf(y, mean * dispersion, scale=1 / dispersion)


def poisson(link):
    def fit(frame):
        mean = _statsmodels_mean(frame["count"], frame, sm.families.Poisson(link))
        return lambda new: (mean(new), stats.poisson.logpmf(new["count"], mean(new)))

    return fit


def binomial(link):
    def fit(frame):
        counts = np.column_stack([frame["successes"], frame["trials"] - frame["successes"]])
        mean = _statsmodels_mean(counts, frame, sm.families.Binomial(link))
        return lambda new: (
            mean(new),
            stats.binom.logpmf(new["successes"], new["trials"], mean(new)),
        )

    return fit


def negative_binomial(frame):
    def predict(at, new):
        mean = np.exp(design(new) @ at[:-1])
        theta = np.exp(at[-1])
        return mean, stats.nbinom.logpmf(new["clumped"], theta, theta / (theta + mean))

    best = _best(lambda at: predict(at, frame)[1].sum(), np.zeros(5))
    return lambda new: predict(best, new)


def beta(frame):
    def predict(at, new):
        mean = special.expit(design(new) @ at[:-1])
        phi = np.exp(at[-1])
        return mean, stats.beta.logpdf(new["fraction"], mean * phi, (1 - mean) * phi)

    best = _best(lambda at: predict(at, frame)[1].sum(), np.zeros(5))
    return lambda new: predict(best, new)


def _prentice(log_sigma, q):
    sigma = np.exp(log_sigma)
    return stats.gengamma, (q**-2, q / sigma), (q * q) ** (sigma / q)


# The starting shapes, and from them a SciPy distribution, its shapes and a factor on its scale.
_LIFETIMES = {
    "exponential": ([], lambda: (stats.expon, (), 1)),
    "weibull": ([0.5], lambda s: (stats.weibull_min, (np.exp(s),), 1)),
    "gamma": ([1.0], lambda s: (stats.gamma, (np.exp(s),), np.exp(-s))),
    "lognormal": ([-0.5], lambda s: (stats.lognorm, (np.exp(s),), 1)),
    "loglogistic": ([1.0], lambda s: (stats.fisk, (np.exp(s),), 1)),
    "gengamma": ([-0.8, 0.6], _prentice),
}


def lifetime(dist, time="time", event="event"):
    start, unpack = _LIFETIMES[dist]

    @np.errstate(all="ignore")
    def predict(at, new, means=True):
        family, shapes, factor = unpack(*at[4:])
        scale = np.exp(design(new) @ at[:4]) * factor
        density = family.logpdf(new[time], *shapes, scale=scale)
        if event:
            density = np.where(new[event], density, family.logsf(new[time], *shapes, scale=scale))
        return means and family.mean(*shapes, scale=scale), density

    def fit(frame):
        line = np.linalg.lstsq(design(frame), np.log(frame[time]))[0]
        best = _best(lambda at: predict(at, frame, means=False)[1].sum(), [*line, *start])
        return lambda new: predict(best, new)

    return fit


def power_curve(frame):
    def mean(rows, a, b, c, power):
        return (
            rows["g"].map({"a": a, "b": b, "c": c}).to_numpy(float) * rows["x"].to_numpy() ** power
        )

    at = optimize.least_squares(
        lambda at: mean(frame, *at) - frame["y"],
        np.ones(4),
        "3-point",
        ftol=1e-15,
        xtol=1e-15,
        gtol=1e-15,
    ).x
    variance = np.mean((frame["y"] - mean(frame, *at)) ** 2)
    return lambda new: (mean(new, *at), normal(new["y"], mean(new, *at), variance))


def zero_inflated_poisson(frame):
    def predict(at, new):
        mean = np.exp(design(new) @ at[:-1])
        extra = special.expit(at[-1])
        mass = (1 - extra) * stats.poisson.pmf(new["clumped"], mean) + extra * (new["clumped"] == 0)
        return (1 - extra) * mean, np.log(mass)

    best = _best(lambda at: predict(at, frame)[1].sum(), np.zeros(5))
    return lambda new: predict(best, new)


def random_intercept(frame):
    """For `by_site ~ x + g + (1 | site)`, from the dense covariance. It predicts new sites."""
    same_site = frame["site"].to_numpy()[:, None] == frame["site"].to_numpy()

    def loglik(at):
        covariance = np.exp(at[4]) * np.eye(len(frame)) + np.exp(at[5]) * same_site
        return stats.multivariate_normal.logpdf(
            frame["by_site"], design(frame) @ at[:4], covariance
        )

    best = _best(loglik, np.zeros(6))
    return lambda new: (design(new) @ best[:4], np.nan)


def ridge(frame):
    """A penalty of 1 on all but the intercept."""
    matrix = design(frame)
    slopes = np.linalg.solve(matrix.T @ matrix + np.diag([0, 1, 1, 1]), matrix.T @ frame["y"])
    return lambda new: (design(new) @ slopes, np.nan)


def cross_validate(fit, frame, folds):
    """Held-out means and log densities, each shaped like `folds`."""
    means, densities = np.zeros((2, *folds.shape))
    for repeat, labels in enumerate(folds):
        for label in np.unique(labels):
            held = labels == label
            means[repeat, held], densities[repeat, held] = fit(frame[~held])(frame[held])
    return means, densities
