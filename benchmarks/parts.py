"""Zero inflation, hurdles and dispersion formulas: a new cross-validation of each."""

from benchmarks.timing import Race, in_r, new_cv
from nbselect import ModelComparison, compare, glm, lm
from tests.examples import biochemists, fold_labels, public

ARTICLES = "art ~ fem + ment"


def _race(title, candidate, data, peers, target=10):
    folds = fold_labels(len(data), 5, 25)
    return Race(
        f"{title}, K=5, R=25, new CV",
        new_cv(ModelComparison({"m": candidate}, data, loss="log")),
        lambda: compare({"m": candidate}, data, folds=folds, loss="log").cv_repeats.mean(),
        {name: in_r(function, data, folds, "parts.R") for name, function in peers.items()},
        target,
        1e-4,
    )


def zeros():
    for title, part, peer in (
        ("Zero-inflated", "zero_inflation", "inflated"),
        ("Hurdle", "hurdle", "with_hurdle"),
    ):
        candidate = glm(ARTICLES, "negative_binomial", **{part: "~ ment"})
        name = f"{title} negative binomial, bioChemists"
        yield _race(name, candidate, biochemists(), {"pscl": peer}, 30)


def dispersions():
    counts = glm(ARTICLES, "negative_binomial", dispersion="~ fem")
    title = "Negative binomial with a dispersion formula, bioChemists"
    yield _race(title, counts, biochemists(), {"glmmTMB": "dispersed_counts"})
    line = lm("weight ~ Time", dispersion="~ Time")
    title = "Linear model with a dispersion formula, ChickWeight"
    yield _race(title, line, public("datasets", "ChickWeight"), {"nlme": "dispersed_line"})
    shares = glm("accuracy ~ dyslexia * iq", "beta", dispersion="~ dyslexia + iq")
    title = "Beta with a dispersion formula, ReadingSkills"
    yield _race(title, shares, public("betareg", "ReadingSkills"), {"betareg": "dispersed_beta"})
