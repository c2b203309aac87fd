"""Curves that start themselves: one fit and a new cross-validation, beside drc and R's nls."""

from benchmarks.timing import Race, in_r, new_cv
from nbselect import ModelComparison, compare, nls
from tests.examples import fold_labels, public


def _races(title, models, data, peer, function, target, rtol):
    folds = fold_labels(len(data), 5, 25)

    def fit():
        return compare(models, data, R=0).table["loglik"][list(models)]

    def cv():
        return compare(models, data, folds=folds, loss="mse").table["cv"][list(models)]

    once = {peer: in_r(f"fit_{function}", data, script="curves.R")}
    yield Race(f"{title}, one fit", fit, fit, once, 0, 1e-4)
    folded = {peer: in_r(f"cv_{function}", data, folds, "curves.R")}
    ours = new_cv(ModelComparison(models, data, loss="mse"))
    yield Race(f"{title}, K=5, R=25, new CV", ours, cv, folded, target, rtol)


def dose_response():
    models = {name: nls(f"rootl ~ {name}(conc, b, c, d, e)") for name in ("LL4", "W14", "W24")}
    title = "Three dose-response curves, ryegrass"
    yield from _races(title, models, public("drc", "ryegrass"), "drc", "doses", 30, 1e-3)


def growth():
    calls = "SSasymp(age, a, b, c)", "SSlogis(age, a, b, c)", "SSgompertz(age, a, b, c)"
    models = {call: nls(f"height ~ {call}") for call in calls}
    title = "Three self-starting growth curves, Loblolly"
    yield from _races(title, models, public("datasets", "Loblolly"), "nls", "growth", 10, 1e-4)
