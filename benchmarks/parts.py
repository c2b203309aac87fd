"""Zero inflation, hurdles and dispersion formulas: a new cross-validation of each."""

from functools import partial

from benchmarks.folded import cv_race
from nbselect import glm, lm
from tests.examples import biochemists, public

ARTICLES = "art ~ fem + ment"
_race = partial(cv_race, script="parts.R")


def zeros():
    for title, part, peer in (
        ("Zero-inflated", "zero_inflation", "inflated"),
        ("Hurdle", "hurdle", "with_hurdle"),
    ):
        candidate = glm(ARTICLES, "negative_binomial", **{part: "~ ment"})
        name = f"{title} negative binomial, bioChemists"
        yield _race(name, candidate, biochemists(), {"pscl": peer}, target=30)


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
