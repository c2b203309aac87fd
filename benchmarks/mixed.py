"""Mixed models and smooths, beside glmm (in Rust), lme4, glmmTMB and mgcv."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd

from benchmarks.timing import Race, Unavailable, in_python, in_r, new_cv
from benchmarks.workloads import grouped
from nbselect import ModelComparison, all_subsets, compare, glm
from tests import reference
from tests.examples import fold_labels, public, sleepstudy

_FAMILIES = {"negative_binomial": "negativebinomial"}


def _glmm(data, formula, family="gaussian", **options):
    """On its fastest settings."""
    if not find_spec("glmm"):
        raise Unavailable("not installed")
    import glmm

    fastest = {"satterthwaite": False, "reml": False, "wald_se": "rx", "anova_test": "Wald"}
    return glmm.fit(data, formula, _FAMILIES.get(family, family), **fastest, **options)


def _glmm_cv(data, models, folds):
    """The squared error in new groups, from arrays that are cut once for all the models."""
    columns = {name: column.to_numpy() for name, column in data.items()}
    indicators = pd.get_dummies(data.assign(one=1), prefix_sep="", dtype=float)
    indicators = indicators.rename(columns={"one": "(Intercept)"})

    def run():
        errors = np.zeros(len(models))
        for at, (formula, family) in enumerate(models):
            y, matrix = columns[formula.split()[0]], None
            for held in (fold == k for fold in folds for k in range(5)):
                fit = _glmm({name: own[~held] for name, own in columns.items()}, formula, family)
                matrix = indicators[fit.names].to_numpy() if matrix is None else matrix
                eta = matrix[held] @ fit.beta
                mean = eta if family == "gaussian" else np.exp(eta + fit.tau2[0] / 2)
                errors[at] += np.square(y[held] - mean).sum()
        return errors / folds.size

    return in_python(run)


def _mean_squared_error(candidates, data, folds):
    return compare(candidates, data, folds=folds, loss="mse", quadrature=1).cv_repeats.mean()


def _new_groups(title, data, group, models, in_r_peers, target):
    codes = pd.factorize(data[group])[0]
    folds = fold_labels(codes.max() + 1, 5, 25)[:, codes]
    candidates = {f"m{at}": glm(*model) for at, model in enumerate(models)}
    peers = {name: in_r(function, data, folds, "mixed.R") for name, function in in_r_peers.items()}
    peers["glmm"] = _glmm_cv(data, models, folds)
    return Race(
        f"{title}, K=5, R=25, new CV by {group.lower()}",
        new_cv(ModelComparison(candidates, data, quadrature=1)),
        partial(_mean_squared_error, candidates, data, folds),
        peers,
        target,
        1e-3,
    )


def sleep():
    terms = ("1 + (1 | Subject)", "Days + (1 | Subject)", "Days + (Days | Subject)")
    models = [(f"Reaction ~ {own}", "gaussian") for own in terms]
    data = sleepstudy().astype({"Subject": str})
    yield _new_groups("sleepstudy, 3 mixed models", data, "Subject", models, {"lme4": "sleep"}, 3)


def salamanders():
    if not reference.FOLDER.is_dir():
        return
    data = reference.data("salamanders.csv")
    formula = "count ~ spp + mined + (1 | site)"
    models = [(formula, "poisson"), (formula, "negative_binomial")]
    title = "Salamanders, Poisson and negative binomial"
    counts = data[["count", "spp", "mined", "site"]]
    yield _new_groups(title, counts, "site", models, {"glmmTMB": "salamanders"}, 4)

    codes = pd.factorize(data["site"])[0]
    folds = fold_labels(codes.max() + 1, 5, 25)[:, codes]
    for title, zeros, peer in (
        ("zero-inflated Poisson", "~ mined", "inflated_salamanders"),
        ("zero-inflated Poisson with sites in both parts", "~ .", "patchy_salamanders"),
    ):
        inflated = {"m": glm(formula, "poisson", zero_inflation=zeros)}
        yield Race(
            f"Salamanders, {title}, K=5, R=25, new CV by site",
            new_cv(ModelComparison(inflated, data, quadrature=1)),
            partial(_mean_squared_error, inflated, data, folds),
            {"glmmTMB": in_r(peer, data, folds, "mixed.R")},
            30,
            1e-3,
        )

    whole = "count ~ spp + mined * cover + DOY + I(DOY^2) + (1 | site)"

    def search():
        result = compare(all_subsets(glm(whole, "negative_binomial")), data, R=0, quadrature=1)
        return result.table["AICc"].to_numpy(), result.importance

    yield Race(
        "Salamanders, all 40 negative binomial subsets",
        search,
        lambda: search()[0],
        {"`dredge` with glmmTMB": in_r("dredge_salamanders", data, script="mixed.R")},
        20,
    )


def _one_fit(title, data, formula, family="gaussian", nodes=1, target=1.5, **peers):
    def ours():
        return compare({"m": glm(formula, family)}, data, R=0, quadrature=nodes).table["loglik"]

    # Each side gets the groups in the type that it reads fastest.
    groups = [name for name in data if f"| {name})" in formula]
    levels = data.astype(dict.fromkeys(groups, "category"))
    theirs = in_python(lambda: _glmm(levels, formula, family, nagq=nodes).loglik)
    return Race(f"{title}, one fit", ours, ours, {"glmm": theirs, **peers}, target, 1e-6)


def lecturers():
    data = public("lme4", "InstEval")[["y", "service", "s", "d", "dept"]]
    formula = "y ~ service + (1 | s) + (1 | d) + (1 | dept)"
    lme4 = in_r("lecturers", data, script="mixed.R")
    yield _one_fit("InstEval, 73,421 rows, 3 crossed groupings", data, formula, lme4=lme4)


def other_structures():
    for n in (2_000, 200_000):
        data = grouped(n, n // 20)
        for title, formula, family, nodes in (
            ("Linear, 2 random slopes", "y ~ x + z + (x + z | g)", "gaussian", 1),
            ("Poisson, a random slope", "count ~ x + z + (x | g)", "poisson", 1),
            ("Logistic, crossed", "yes ~ x + z + (1 | g) + (1 | h)", "binomial", 1),
            ("Logistic, 15 nodes", "yes ~ x + z + (1 | g)", "binomial", 15),
        ):
            yield _one_fit(f"{title}, n={n:,}", data, formula, family, nodes, 2)


def smooth():
    data, candidates = public("MASS", "mcycle"), {"m": "accel ~ s(times, k = 20)"}
    folds = fold_labels(len(data), 5, 25)
    yield Race(
        "mcycle, `s(times, k = 20)`, K=5, R=25, new CV",
        new_cv(ModelComparison(candidates, data)),
        lambda: compare(candidates, data, folds=folds, loss="mse").cv_repeats.mean(),
        {"mgcv": in_r("motorcycle", data, folds, "mixed.R")},
        20,
        1e-2,
    )
