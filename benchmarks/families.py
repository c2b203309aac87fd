"""One fit and a new cross-validation of each family, beside its fastest peers."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from statsmodels.othermod.betareg import BetaModel

from benchmarks.timing import Race, in_python, in_r, new_cv
from benchmarks.workloads import formula, loop_cv, names
from nbselect import ModelComparison, compare, glm
from tests.examples import fold_labels, public


def _coded(data, predictors, **responses):
    """The design's columns as x0, x1, ..., standardized, since some peers need that."""
    x = pd.get_dummies(data[predictors], drop_first=True).astype(float)
    return ((x - x.mean()) / x.std()).set_axis(names(x.shape[1]), axis=1).assign(**responses)


def _races(title, family, data, r_peers, python_peers=None, left="y"):
    """A Python peer fits (x, y), and gives a function from other rows to their log densities."""
    x, y = data.filter(like="x").to_numpy(), data["y"].to_numpy()
    models, folds = [glm(formula(left, x.shape[1]), family)], fold_labels(len(y), 5, 25)

    def fit():
        return compare(models, data, R=0).table["loglik"]

    def once(peer):
        return in_python(lambda: peer(x, y)(x, y).sum())

    def folded(peer):
        def losses(train, test):
            return -peer(x[train], y[train])(x[test], y[test])

        return in_python(lambda: loop_cv(losses, folds))

    def peers(in_folds):
        prefix, wrap = ("cv", folded) if in_folds else ("fit", once)
        return {name: wrap(peer) for name, peer in (python_peers or {}).items()} | {
            name: in_r(f"{prefix}_{function}", data, folds, script="families.R")
            for name, function in r_peers.items()
        }

    title = f"{title}, {len(y):,} rows"
    yield Race(f"{title}, one fit", fit, fit, peers(False), 0, 1e-5)
    yield Race(
        f"{title}, K=5, R=25, new CV",
        new_cv(ModelComparison(models, data)),
        lambda: compare(models, data, folds=folds).table["cv"],
        peers(True),
        10,
        1e-4,
    )


def linear_negative_binomial():
    def statsmodels(x, y):
        model = sm.NegativeBinomial(y, sm.add_constant(x), loglike_method="nb1")
        *b, phi = model.fit(disp=0, maxiter=200, skip_hessian=True).params
        return lambda x, y: stats.nbinom.logpmf(y, np.exp(b[0] + x @ b[1:]) / phi, 1 / (1 + phi))

    data = public("pscl", "bioChemists")
    data = _coded(data, ["fem", "mar", "kid5", "phd", "ment"], y=data["art"])
    peers = {"glmmTMB": "nbinom1"}, {"statsmodels": statsmodels}
    yield from _races("Linear negative binomial, bioChemists", "nbinom1", data, *peers)


def beta():
    def statsmodels(x, y):
        *b, log_phi = BetaModel(y, sm.add_constant(x)).fit(disp=0, skip_hessian=True).params

        def density(x, y):
            mean = special.expit(b[0] + x @ b[1:])
            return stats.beta.logpdf(y, mean * np.exp(log_phi), (1 - mean) * np.exp(log_phi))

        return density

    data = public("AER", "CASchools")
    data = data[data["lunch"].between(0, 100, inclusive="neither")]
    data = _coded(data, ["income", "english", "expenditure"], y=data["lunch"] / 100)
    peers = {"betareg": "beta"}, {"statsmodels": statsmodels}
    yield from _races("Beta, CASchools", "beta", data, *peers)


def beta_binomial():
    data = public("lme4", "cbpp").astype({"period": str})
    data = _coded(data, ["period"], y=data["incidence"], n=data["size"])
    peers = {"glmmTMB": "betabinomial"}
    yield from _races("Beta-binomial, cbpp", "betabinomial", data, peers, left="cbind(y, n - y)")


def tweedie():
    data = public("MASS", "quine")
    data = _coded(data, ["Eth", "Sex", "Age", "Lrn"], y=data["Days"])
    yield from _races("Tweedie, quine", "tweedie", data, {"glmmTMB": "tweedie"})


def student_t():
    data = public("ISLR", "Weekly")
    data = _coded(data, ["Lag1", "Lag2", "Lag3", "Volume"], y=data["Today"])
    yield from _races("Student t, Weekly", "student_t", data, {"glmmTMB": "t"})


def ordinal():
    data = public("carData", "BEPS")
    data = _coded(data, ["vote", "age", "Europe", "gender"], y=data["economic.cond.national"])
    peers = {"ordinal::clm": "clm", "MASS::polr": "polr"}
    yield from _races("Ordinal of 5 classes, BEPS", "ordinal", data, peers)


def multinomial():
    def scikit(x, y):
        model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8).fit(x, y)
        return lambda x, y: model.predict_log_proba(x)[np.arange(len(y)), y]

    def statsmodels(x, y):
        fit = sm.MNLogit(y, sm.add_constant(x)).fit(disp=0)
        return lambda x, y: np.log(fit.predict(sm.add_constant(x))[np.arange(len(y)), y])

    data = public("carData", "BEPS")
    predictors = ["age", "Blair", "Hague", "Kennedy", "Europe", "gender"]
    data = _coded(data, predictors, y=pd.factorize(data["vote"])[0])
    peers = {"nnet::multinom": "multinom"}, {"scikit-learn": scikit, "statsmodels": statsmodels}
    yield from _races("Multinomial of 3 classes, BEPS", "multinomial", data, *peers)
