"""Interval censoring and late entry: a new cross-validation of each."""

from benchmarks.folded import cv_race
from nbselect import aft
from tests.examples import public


def intervals():
    model = aft('Surv(lower, upper, type="interval2") ~ treat', "weibull")
    title = "Interval-censored Weibull, bcdeter"
    peers = {"survreg": "intervals"}
    yield cv_race(title, model, public("KMsurv", "bcdeter"), peers, "lifetimes.R")


def late_entry():
    model = aft("Surv(ageentry, age, death) ~ gender", "weibull")
    data = public("KMsurv", "channing").query("age > ageentry")
    title = "Weibull with late entry, channing"
    yield cv_race(title, model, data, {"flexsurv": "late_entry"}, "lifetimes.R")
