"""Mixed models by the textbook: dense matrices, numerical derivatives and SciPy's searches."""

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special, stats


def clustered(n=150, groups=12, seed=1):
    """Groups g with slopes on x, crossed with h, and one response of each kind."""
    rng = np.random.default_rng(seed)
    g, h = rng.permutation(np.arange(n) % groups), rng.integers(0, 6, n)
    x, z = rng.normal(size=n), rng.uniform(0, 3, n)
    intercepts, slopes = rng.normal(size=(2, groups))[:, g]
    eta = 0.4 + 0.6 * intercepts + (0.4 + 0.3 * slopes) * x + 0.4 * rng.normal(size=6)[h]
    eta += 0.5 * np.sin(2 * z)
    mean, chance = np.exp(eta), special.expit(eta - 0.4)
    count, positive = rng.negative_binomial(3, 3 / (3 + mean)), rng.gamma(4, mean / 4)
    data = pd.DataFrame(
        {
            **{"g": g, "h": h, "x": x, "z": z, "f": rng.choice(list("abc"), n)},
            **{"sub": rng.integers(0, 3, n), "w": rng.uniform(0.5, 2, n)},
            **{"y": eta + rng.normal(0, 0.5, n), "count": count, "positive": positive},
            "yes": rng.binomial(1, chance),
            "successes": rng.binomial(8, chance),
            "share": rng.beta(8 * chance, 8 * (1 - chance)),
            "rating": np.digitize(eta + rng.logistic(0, 0.5, n), [-0.3, 0.5, 1.3]),
            "sparse": count * rng.binomial(1, 0.75, n),
            "amount": positive * (count > 0),
            "event": rng.binomial(1, 0.8, n),
            "wait": rng.wald(mean, 60),
        }
    )
    other = rng.normal(size=groups)[g]
    return data.assign(
        patchy=rng.poisson(4 * mean) * rng.binomial(1, special.expit(0.8 + other)),
        uneven=eta + rng.normal(0, 0.5 * np.exp(0.5 * other)),
        choice=rng.gumbel([0 * eta, eta - 0.4, other]).argmax(axis=0),
    )


def indicators(codes, levels):
    return (np.asarray(codes)[:, None] == np.asarray(levels)).astype(float)


def line(data):
    return np.column_stack([np.ones(len(data)), data["x"]])


def slopes_and_crossed(a, b, theta):
    """The covariance of the random effects of rows `a` with those of `b`: (x | g) + (1 | h)."""
    factor = np.array([[theta[0], 0], theta[1:3]])
    own = line(a) @ factor @ factor.T @ line(b).T
    return own * indicators(a["g"], b["g"]) + theta[3] ** 2 * indicators(a["h"], b["h"])


class Gaussian:
    """y ~ x + offset(z) + (x | g) + (1 | h), with the weights w."""

    def __init__(self, data):
        self.data, self.y = data, (data["y"] - data["z"]).to_numpy()
        found = optimize.minimize(lambda at: -self._at(at), [0.6, 0, 0.3, 0.4, 0.5], tol=1e-7)
        self.loglik = self._at(found.x)

    def _at(self, parameters):
        self.theta, self.sigma, x = parameters[:4], parameters[4], line(self.data)
        covariance = slopes_and_crossed(self.data, self.data, self.theta)
        self.root = linalg.cho_factor(covariance + np.diag(self.sigma**2 / self.data["w"]))
        weighted = linalg.cho_solve(self.root, x)
        self.vcov = np.linalg.inv(x.T @ weighted)
        self.beta = self.vcov @ weighted.T @ self.y
        residuals = self.y - x @ self.beta
        self.solved = linalg.cho_solve(self.root, residuals)
        squares = residuals @ self.solved + len(x) * np.log(2 * np.pi)
        return -squares / 2 - np.log(np.diag(self.root[0])).sum()

    def predict(self, new):
        """The mean and the log density."""
        between = slopes_and_crossed(new, self.data, self.theta)
        mean = new["z"] + line(new) @ self.beta + between @ self.solved
        known = between @ linalg.cho_solve(self.root, between.T)
        variance = np.diag(slopes_and_crossed(new, new, self.theta) - known)
        sd = np.sqrt(variance + self.sigma**2 / new["w"])
        return mean, stats.norm.logpdf(new["y"], mean, sd)


def laplace(logpdf, eta, z):
    """For the predictor eta + z u, with standard normal u."""
    u, step = np.zeros(z.shape[1]), 1e-3
    for _ in range(30):
        low, middle, high = (logpdf(eta + z @ u + by) for by in (-step, 0, step))
        hessian = np.eye(len(u)) - z.T * (low - 2 * middle + high) / step**2 @ z
        u += np.linalg.solve(hessian, z.T @ (high - low) / (2 * step) - u) / 2
    return middle.sum() - u @ u / 2 - np.linalg.slogdet(hessian)[1] / 2


def joint_laplace(logpdf, etas, zs):
    """For several predictors eta_a + z_a u: the likelihood, and the mode and covariance of u."""
    u, units = np.zeros(zs.shape[2]), 1e-3 * np.eye(len(etas))[..., None]
    for _ in range(40):
        at = etas + zs @ u
        first = np.array([logpdf(*at + a) - logpdf(*at - a) for a in units]) / 2e-3
        ends = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
        second = [
            [sum(i * j * logpdf(*at + i * a + j * b) for i, j in ends) / 4e-6 for a in units]
            for b in units
        ]
        weighted = np.einsum("abr,brq->arq", second, zs)
        hessian = np.eye(len(u)) - np.tensordot(zs, weighted, ((0, 1), (0, 1)))
        step = np.linalg.solve(hessian, np.tensordot(first, zs) - u)
        if np.abs(step).max() < 1e-8:
            break
        u += step / max(np.abs(step).max(), 1)
    loglik = logpdf(*at).sum() - u @ u / 2 - np.linalg.slogdet(hessian)[1] / 2
    return loglik, u, np.linalg.inv(hessian)


def normal_average(function, means, covariances, nodes=30):
    """Of a function of each row's predictors, by Gauss-Hermite nodes along the principal axes."""
    z, weights = special.roots_hermitenorm(nodes)
    grid = np.indices([nodes] * len(means)).reshape(len(means), -1)
    sizes, axes = np.linalg.eigh(covariances)
    moves = np.einsum("rab,rb,bk->akr", axes, np.sqrt(np.maximum(sizes, 0)), z[grid])
    return (weights / weights.sum())[grid].prod(axis=0) @ function(*means[:, None] + moves)


GRID = np.linspace(-8, 8, 801)[:, None]
LOG_MASS = stats.norm.logpdf(GRID) + np.log(0.02)


def integrated(logpdf, eta, sd, codes):
    """The exact log-likelihood of one intercept a group."""
    by_group = logpdf(eta + sd * GRID) @ indicators(codes, np.unique(codes))
    return special.logsumexp(by_group + LOG_MASS, axis=0).sum()
