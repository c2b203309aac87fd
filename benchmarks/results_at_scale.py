"""Each call that reports a model: on a million rows, and over a search of 4,096 models."""

import time
import tracemalloc

from benchmarks.timing import duration
from benchmarks.workloads import formula, regression
from nbselect import aft, all_subsets, compare, glm, lm


def _shared(result, new):
    return {
        "predict": lambda: result.predict(new, interval="mean"),
        "prediction interval": lambda: result.predict(new, interval="prediction"),
        "quantile": lambda: result.quantile(0.1, new),
        "survival": lambda: result.survival(0.5, new),
        "effects": result.effects,
        "contrast": lambda: result.contrast(new, new.assign(x0=0.0)),
        "derive": lambda: result.derive("x0 + x1"),
        "score": lambda: result.score(new),
    }


def _times(calls):
    found = []
    for name, call in calls.items():
        start = time.perf_counter()
        call()
        found.append(f"{name} {duration(time.perf_counter() - start)}")
    return "; ".join(found)


def _kinds(p):
    return {
        "Linear": lm(formula("y", p)),
        "Logistic": glm(formula("yes", p), "binomial"),
        "Weibull": aft(formula("Surv(time, event)", p), "weibull"),
    }


def _even_search(candidate, data):
    """With the response shuffled, every model has weight."""
    outcomes = data[["y", "yes", "time", "event"]].sample(frac=1, random_state=0)
    return compare(all_subsets(candidate), data.assign(**outcomes.reset_index(drop=True)), R=0)


def million_rows():
    data = regression(1_000_000, 10)
    for name, candidate in _kinds(10).items():
        fit = compare(candidate, data, R=0).best
        calls = _shared(fit, data) | {"summary": fit.summary, "confint": fit.confint}
        yield f"{name}, 1,000,000 rows", _times(calls | {"anova": fit.anova}), ""


def many_models():
    data = regression(1000, 12)
    for name, candidate in _kinds(12).items():
        yield (
            f"{name}, 4,096 models, 1,000 rows",
            _times(_shared(_even_search(candidate, data), data)),
            "",
        )


def memory():
    result = _even_search(_kinds(12)["Linear"], regression(1000, 12))
    peaks = []
    for n in (2000, 8000):
        tracemalloc.start()
        for call in _shared(result, regression(n, 12, seed=1)).values():
            call()
        peaks.append(f"{tracemalloc.get_traced_memory()[1] / 1e9:.2f} GB")
        tracemalloc.stop()
    yield "Every call over 4,096 models: 2,000 to 8,000 new rows", " to ".join(peaks), "no growth"
