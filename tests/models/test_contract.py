"""What every link, family, wrapper and adapter must do.

A new family needs one line in `KINDS`. From that line it is tested under each of its links.
"""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats
from sklearn.linear_model import Ridge

from nbselect import aft, all_subsets, compare, estimator, glm, lm, nls
from nbselect.families.dispersion import with_log_dispersion
from nbselect.families.domains import REAL_NUMBERS
from nbselect.families.family import Family, Parameter, unstack
from nbselect.families.links import LINKS
from nbselect.families.registry import GLM_FAMILIES, LIFETIMES
from nbselect.families.relinked import Relinked
from nbselect.families.wrappers import Censored
from nbselect.families.zeros import Hurdle, ZeroInflated
from nbselect.models.candidates.parts import takes
from tests import plain
from tests.display.views import view
from tests.examples import DISTRIBUTIONS, fold_labels, simulated
from tests.models import more_kinds, part_kinds

links, families = sm.families.links, sm.families
GROUPED = "cbind(successes, trials - successes) ~ x + g"
BINOMIAL_LINKS = {
    "logit": links.Logit,
    "probit": links.Probit,
    "cloglog": links.CLogLog,
    "cauchit": links.Cauchy,
    "identity": links.Identity,
}


def positive(name, family, density, link, weights=None):
    return (
        glm("positive ~ x + g", name, link[0], weights),
        plain.dispersed("positive", family(link[1]()), density, weights),
        5,
    )


LOG, INVERSE, IDENTITY = (
    ("log", links.Log),
    ("inverse", links.InversePower),
    ("identity", links.Identity),
)
KINDS = {
    "lm": (lm("y ~ x + g"), plain.dispersed("y", families.Gaussian(), plain.normal), 5),
    "weighted lm": (
        lm("y ~ x + g", "w"),
        plain.dispersed("y", families.Gaussian(), plain.normal, "w"),
        5,
    ),
    "gaussian log": positive("gaussian", families.Gaussian, plain.normal, LOG, "w"),
    "gaussian inverse": positive("gaussian", families.Gaussian, plain.normal, INVERSE),
    "gamma": positive("gamma", families.Gamma, plain.gamma, INVERSE),
    "weighted gamma": positive("gamma", families.Gamma, plain.gamma, LOG, "w"),
    "gamma identity": positive("gamma", families.Gamma, plain.gamma, IDENTITY),
    "inverse gaussian": positive(
        "inverse_gaussian", families.InverseGaussian, plain.inverse_gaussian, LOG, "w"
    ),
    "poisson": (glm("count ~ x + g", "poisson"), plain.poisson(links.Log()), 4),
    "poisson sqrt": (glm("count ~ x + g", "poisson", "sqrt"), plain.poisson(links.Sqrt()), 4),
    "negative binomial": (glm("clumped ~ x + g", "negative_binomial"), plain.negative_binomial, 5),
    "beta": (glm("fraction ~ x + g", "beta"), plain.beta, 5),
    **{
        name: (glm(GROUPED, "binomial", name), plain.binomial(link()), 4)
        for name, link in BINOMIAL_LINKS.items()
    },
    **{
        f"{kind} {dist}": (
            aft(f"Surv({', '.join(filter(None, columns))}) ~ x + g", dist),
            plain.lifetime(dist, *columns),
            {"exponential": 4, "gengamma": 6}.get(dist, 5),
        )
        for dist in DISTRIBUTIONS
        for kind, columns in (("censored", ("time", "event")), ("uncensored", ("positive", None)))
    },
    "nls": (nls("y ~ a[g] * x^b", {"a": 1, "b": 1}), plain.power_curve, 5),
    "self-starting nls": (nls("y ~ a[g] * x^b", ["a", "b"]), plain.power_curve, 5),
    **more_kinds.KINDS,
    **part_kinds.KINDS,
}
every_kind = pytest.mark.parametrize(("candidate", "refit", "k"), KINDS.values(), ids=KINDS)
REGISTERED = {name: kind for name, kind in GLM_FAMILIES.items() if not kind.has_classes} | {
    f"aft {name}": kind for name, kind in LIFETIMES.items()
}
FAMILIES = [(name, link) for name, kind in REGISTERED.items() for link in kind.links]
WRAPPERS = {
    "zero_inflation": ZeroInflated,
    "hurdle": lambda family: Hurdle(family, trials=6),
    "dispersion": with_log_dispersion,
    "probit inflation": lambda family: Relinked(ZeroInflated(family), -1, "probit"),
}
FAMILIES += [
    (f"{name} with {part}", link)
    for name, kind in REGISTERED.items()
    for part in WRAPPERS
    if (name == "negative_binomial" if part.startswith("probit") else takes(kind, part))
    for link in kind.links[:2]
]
every_family = pytest.mark.parametrize(("name", "link"), FAMILIES)
every_candidate = pytest.mark.parametrize("name", [*REGISTERED, *part_kinds.KINDS])
VIEWS = ("curves", "model", "pair", "tests", "validation", "across", "export")
# For each, what makes it from data, and its plain refit.
ADAPTERS = {
    "OLS": (lambda d: smf.ols("y ~ x + g", d).fit(), KINDS["lm"][1]),
    "WLS": (lambda d: smf.wls("y ~ x + g", d, weights=d["w"]).fit(), KINDS["weighted lm"][1]),
    "GLM": (
        lambda d: smf.glm("count ~ x + g", d, family=families.Poisson()).fit(),
        KINDS["poisson"][1],
    ),
    "NegativeBinomial": (
        lambda d: smf.negativebinomial("clumped ~ x + g", d).fit(disp=0),
        plain.negative_binomial,
    ),
    "ZeroInflatedPoisson": (
        lambda d: sm.ZeroInflatedPoisson.from_formula("clumped ~ x + g", d).fit(disp=0),
        plain.zero_inflated_poisson,
    ),
    "MixedLM": (
        lambda d: smf.mixedlm("by_site ~ x + g", d, groups="site").fit(),
        plain.random_intercept,
    ),
    "estimator": (lambda d: estimator(Ridge(), "y ~ x + g"), plain.ridge),
}


def candidate_of(name):
    """The first line of a registered family. That of a lifetime is censored."""
    if name in part_kinds.KINDS:
        return KINDS[name][0]
    for candidate, _, _ in KINDS.values():
        if getattr(candidate, "family", None) is REGISTERED[name]:
            return candidate
    pytest.fail(f"The {name} family has no line in KINDS.")


@cache
def near_a_fit(name, link):
    """The uncensored family, and its arguments for two members and nine rows."""
    if " with " in name:
        name, part = name.split(" with ")
        return wrapped(part, *near_a_fit(name, link))
    model = compare({"m": candidate_of(name)}, simulated(), R=0)["m"].model
    family = REGISTERED[name].for_response(link, model.response)
    y = replace(model.response.take(slice(9)), events=None)
    if family.takes_weights and not y.discrete:
        y = replace(y, weights=np.linspace(0.5, 2, 9))
    means = model.family.link_function.mean(model.eta[:9]) * [[1], [0.9]]
    return family, y, LINKS[link].predictor(means), model.nuisance * [[1], [1.2]]


def wrapped(part, base, y, eta, nuisance):
    family = WRAPPERS[part](base)
    if part == "dispersion":
        first = np.log(base.nuisance_parameters[0].link.mean(nuisance[:, :1]))
        return family, y, eta, np.hstack([first, nuisance[:, 1:]])
    y = replace(y, values=y.values * (np.arange(9) % 3 > 0))
    return family, y, eta, np.hstack([nuisance, [[-0.8], [0.4]]])


def censored(family, y, eta, nuisance):
    return Censored(family), replace(y, events=np.arange(9) % 3 > 0), eta, nuisance


def assert_derivatives(family, y, eta, nuisance):
    """Against differences of `logpdf`. A dispersion is a factor that the derivatives leave out."""
    moves = np.eye(1 + len(family.shapes), 1 + family.nuisance_count)
    moves[:, 0] *= np.abs(eta).min() if family.link_function.power else 1
    sizes = moves.sum(axis=1)
    factor = nuisance if family.has_dispersion else 1

    def at(move):
        return family.logpdf(y, eta + 1e-4 * move[0], nuisance + 1e-4 * move[1:]) * factor

    _, first, second = family.derivatives(y, eta, nuisance)
    assert len(first) == len(second) == len(moves)
    np.testing.assert_allclose(family.scores(y, eta.copy(), nuisance), first, atol=1e-12)
    alone = family.by_predictor(y, eta, nuisance)
    np.testing.assert_allclose([*alone.first, *alone.second[0]], [first[0], second[0][0]], 1e-9)
    again, third = family.laplace_derivatives(y, eta, nuisance)
    np.testing.assert_allclose(again.first, first, rtol=1e-9)
    np.testing.assert_allclose(np.concatenate(again.second), np.concatenate(second), rtol=1e-9)
    for i, one in enumerate(moves):
        above, below = (
            family.by_predictor(y, eta + step * one[0], nuisance + step * one[1:])
            for step in (3e-5, -3e-5)
        )
        twist = (above.second[0][0] - below.second[0][0]) / 6e-5
        np.testing.assert_allclose(third[i] * sizes[i], twist, rtol=1e-5, atol=1e-6)
        rise = (above.value - below.value) / 6e-5
        np.testing.assert_allclose(first[i] * sizes[i], rise, rtol=1e-6, atol=1e-6)
        slope = (at(one) - at(-one)) / 2e-4
        np.testing.assert_allclose(first[i] * sizes[i], slope, rtol=1e-6, atol=1e-6)
        for j, other in enumerate(moves[: i + 1]):
            bend = (at(one + other) - at(one - other) - at(other - one) + at(-one - other)) / 4e-8
            np.testing.assert_allclose(second[i][j] * sizes[i] * sizes[j], bend, 1e-4, 1e-5)


def above_any_mass(family, y, eta, nuisance, logits):
    """Levels within the continuous part of the first member's distribution."""
    zero = replace(y, values=np.zeros(9))
    mass = family.cdf(zero, eta[:1], nuisance[:1]) if y.mass_at_zero else 0
    return mass + (1 - mass) * special.expit(logits)


def support(family, y, eta, nuisance):
    """Values that cover one member's distribution, shaped (values, rows), and their masses."""
    if y.discrete:
        trials = 1 if y.trials is None else y.trials
        values = np.arange(400.0)[:, None] / trials * np.ones(9)
        values, widths = np.minimum(values, family.mean_range[1]), values <= family.mean_range[1]
    else:
        # Gauss-Legendre between quantiles, which only place the nodes.
        levels = above_any_mass(family, y, eta, nuisance, np.linspace(-22, 22, 45)[:, None])
        edges = family.quantile(y, eta[:1], nuisance[:1], levels)
        nodes, weights = (part[:, None, None] for part in special.roots_legendre(12))
        halves = np.diff(edges, axis=0) / 2
        values = (edges[:-1] + halves * (1 + nodes)).reshape(-1, 9)
        widths = (halves * weights).reshape(-1, 9)
        if y.mass_at_zero:
            values, widths = np.vstack([np.zeros(9), values]), np.vstack([np.ones(9), widths])
    etas, nuisances = (np.repeat(part[:1], len(values), axis=0) for part in (eta, nuisance))
    return values, np.exp(family.logpdf(replace(y, values=values), etas, nuisances)) * widths


@pytest.mark.parametrize("name", LINKS)
def test_a_link_is_one_to_one_within_its_range(name):
    link = LINKS[name]
    means = np.array([0.01, 0.3, 0.5, 0.9])
    eta = link.predictor(means)
    np.testing.assert_allclose(link.mean(eta), means)
    slope = (link.mean(eta * (1 + 1e-6) + 1e-9) - link.mean(eta)) / (eta * 1e-6 + 1e-9)
    np.testing.assert_allclose(link.slope(eta), slope, rtol=1e-4)
    with np.errstate(divide="ignore"):
        assert tuple(link.mean(np.array(link.predictors))[:: link.direction]) == link.means
    if link.logs:
        logs = link.logs(eta)
        np.testing.assert_allclose(np.exp(logs[:3]), [means, 1 - means, link.slope(eta)])


@every_family
def test_derivatives_equal_numerical_ones(name, link):
    assert_derivatives(*near_a_fit(name, link))


@pytest.mark.parametrize("name", [f"negative_binomial with {part}" for part in WRAPPERS])
def test_a_weight_multiplies_a_wrapped_likelihood(name):
    family, y, eta, nuisance = near_a_fit(name, "log")
    heavy = replace(y, weights=np.linspace(0.5, 2, 9))
    expected = family.logpdf(y, eta, nuisance) * heavy.weights
    np.testing.assert_allclose(family.logpdf(heavy, eta, nuisance), expected)
    assert_derivatives(family, heavy, eta, nuisance)


@every_family
def test_a_free_dispersion_gives_the_same_distribution(name, link):
    family, y, eta, nuisance = near_a_fit(name, link)
    free = family.with_free_dispersion()
    if not family.has_dispersion:
        assert free is family
        return
    shapes = np.log(family.nuisance_parameters[0].link.mean(nuisance))
    assert free.named(shapes[0]) == pytest.approx(family.named(nuisance[0]))
    np.testing.assert_allclose(free.logpdf(y, eta, shapes), family.logpdf(y, eta, nuisance))
    assert_derivatives(pickle.loads(pickle.dumps(free)), y, eta, shapes)


def test_the_negative_binomial_has_exact_slopes_at_the_poisson_limit():
    family, y, eta, _ = near_a_fit("negative_binomial", "log")
    _, first, second = family.derivatives(y, eta, np.zeros((2, 1)))
    rate = family.nuisance_parameters[0].link.mean(np.log(2)) ** -1  # d alpha / d shape
    count, mean = y.values, np.exp(eta)
    slope = ((count - mean) ** 2 - count) / 2
    bend = count * mean**2 - 2 * mean**3 / 3 - count * (count - 1) * (2 * count - 1) / 6
    np.testing.assert_allclose(first[1], slope * rate, rtol=1e-11)
    np.testing.assert_allclose(second[1][1], slope * rate + bend * rate**2, rtol=1e-10)


@every_family
def test_the_density_gives_the_total_the_mean_and_both_tails(name, link):
    family, y, eta, nuisance = arguments = near_a_fit(name, link)
    values, masses = support(*arguments)
    np.testing.assert_allclose(masses.sum(axis=0), 1, rtol=1e-8)
    mean = family.mean_of(y, eta, nuisance)[0]
    np.testing.assert_allclose((values * masses).sum(axis=0), mean, rtol=1e-5)
    # For a density this is an edge of the quadrature.
    cut = replace(y, values=family.quantile(y, eta, nuisance, above_any_mass(*arguments, 1))[0])
    below = (masses * (values <= cut.values)).sum(axis=0)
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(np.exp(family.logcdf(cut, eta, nuisance)[0]), below, rtol=1e-8)
        above = np.exp(family.logsf(cut, eta, nuisance)[0])
    np.testing.assert_allclose(above, 1 - below, atol=1e-8)


@every_family
@pytest.mark.parametrize("p", [1e-9, 0.3, 0.999])
def test_the_quantile_inverts_the_distribution_function(name, link, p):
    family, y, eta, nuisance = near_a_fit(name, link)
    found = family.quantile(y, eta, nuisance, p)
    reached = family.cdf(replace(y, values=found), eta, nuisance)
    if y.discrete:
        before = replace(y, values=found - 1 / (1 if y.trials is None else y.trials))
        assert ((family.cdf(before, eta, nuisance) < p) & (p <= reached)).all()
    else:
        np.testing.assert_allclose(np.where((found == 0) & (reached > p), p, reached), p, rtol=1e-8)


@pytest.mark.parametrize("name", LIFETIMES)
def test_a_lifetime_runs_from_zero_to_infinity(name):
    family, y, eta, nuisance = near_a_fit(f"aft {name}", "log")
    ends = replace(y, values=np.array([0, np.inf]))
    with np.errstate(all="ignore"):
        found = family.cdf(ends, eta[:, :2], nuisance * [[1], [0]])
    np.testing.assert_array_equal(found, [[0, 1], [0, 1]])


@every_family
def test_draws_average_to_the_mean(name, link):
    family, y, eta, nuisance = near_a_fit(name, link)
    etas, nuisances = (np.repeat(part[:1], 400, axis=0) for part in (eta, nuisance))
    errors = family.sample(y, etas, nuisances, np.random.default_rng(0))
    errors -= family.mean_of(y, etas, nuisances)
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(errors.size)


@every_family
@pytest.mark.parametrize(
    "wrap", [lambda *arguments: arguments, censored], ids=["whole", "censored"]
)
def test_parameters_may_vary_by_row(name, link, wrap):
    family, y, eta, nuisance = wrap(*near_a_fit(name, link))
    varying = nuisance[..., None] * np.linspace(0.7, 1.3, 9)

    def everything(y, eta, nuisance):
        value, first, second = family.derivatives(y, eta, nuisance)
        tails = [getattr(family, part)(y, eta, nuisance) for part in ("logpdf", "logcdf", "logsf")]
        centres = [family.mean(eta, nuisance), family.quantile(y, eta, nuisance, 0.5)]
        return np.array([value, *first, *tails, *centres]), np.concatenate(second)

    with np.errstate(divide="ignore", invalid="ignore"):
        exact, bends = everything(y, eta, varying)
        for row in (0, 4, 8):
            alone = everything(y.take([row]), eta[:, [row]], varying[..., row])
            np.testing.assert_allclose(exact[..., [row]], alone[0], rtol=1e-9, atol=1e-9)
            np.testing.assert_allclose(bends[..., [row]], alone[1], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "name", [n for n, kind in REGISTERED.items() if not kind.domain.has_trials]
)
def test_a_censored_row_gives_its_survival(name):
    family, y, eta, nuisance = arguments = near_a_fit(name, REGISTERED[name].links[0])
    outer, cut, *_ = censored(*arguments)
    parts = family.logpdf(y, eta, nuisance), family.logsf(y, eta, nuisance)
    np.testing.assert_allclose(outer.logpdf(cut, eta, nuisance), np.where(cut.events, *parts))
    if family.is_lifetime:
        assert_derivatives(outer, cut, eta, nuisance)
    # Held-out rows differ from member to member.
    rows = np.array([[0, 1, 2], [4, 3, 6]])
    found = outer.logpdf(cut.take(rows), np.take_along_axis(eta, rows, 1), nuisance)
    np.testing.assert_allclose(found, np.take_along_axis(np.where(cut.events, *parts), rows, 1))


@every_family
def test_parameters_have_names_and_links(name, link):
    family, _, _, nuisance = near_a_fit(name, link)
    for parameter, at in zip(family.nuisance_parameters, nuisance.T, strict=True):
        own = parameter.link
        np.testing.assert_allclose(own.predictor(own.mean(at)), at)
        slope = (own.mean(at + 1e-7) - own.mean(at - 1e-7)) / 2e-7
        np.testing.assert_allclose(own.slope(at), slope, rtol=1e-6)
    assert pickle.loads(pickle.dumps(Censored(family))).named(nuisance[0]) == family.named(
        nuisance[0]
    )


@every_candidate
def test_a_family_gets_searches_tests_intervals_the_bootstrap_and_views(name, data):
    model = candidate_of(name)
    result = compare(all_subsets(model), data, R=1)
    assert len(result.table) == 4
    assert np.isfinite(result.table[["AICc", "cv"]]).all(axis=None)
    assert len(result.tests.dropna(subset="p_value")) == 5
    alone = compare([model], data, R=0)[model.formula]
    assert result[model.formula].loglik == pytest.approx(alone.loglik, abs=1e-6)
    limits = result.predict(data.head())
    assert ((limits["lower"] < limits["mean"]) & (limits["mean"] < limits["upper"])).all()
    assert result.bootstrap(B=10).failed == 0
    for tab in VIEWS:
        view(result, tab)


@every_candidate
def test_declared_groups_get_the_jackknife(name, data):
    model = candidate_of(name)
    data["site"] %= 6

    def coefficients(rows, **settings):
        return compare({"m": model}, rows, R=0, **settings)["m"].coefficients

    full = coefficients(data, groups="site")
    shifts = [coefficients(data[data["site"] != site])["estimate"] for site in range(6)]
    squares = ((np.array(shifts) - full["estimate"].to_numpy()) ** 2).sum(axis=0)
    np.testing.assert_allclose(full["se"], np.sqrt(squares * 5 / 6), rtol=1e-4)


class Logistic(Family):
    """No more than a family must have."""

    name = title = "logistic"
    domain = REAL_NUMBERS
    links = ("identity",)
    nuisance_parameters = (Parameter("scale", LINKS["log"]),)

    def logpdf(self, y, eta, nuisance):
        return stats.logistic.logpdf(y.values, eta, np.exp(unstack(nuisance)[0]))

    def logcdf(self, y, eta, nuisance):
        return stats.logistic.logcdf(y.values, eta, np.exp(unstack(nuisance)[0]))


def test_the_defaults_are_enough_to_fit_a_family(data, monkeypatch):
    monkeypatch.setitem(GLM_FAMILIES, "logistic", Logistic)
    result = compare([glm(f"y ~ {right}", "logistic") for right in "1x"], data, R=1)
    location, scale = stats.logistic.fit(data["y"])
    fit = result["y ~ 1"]
    assert fit.loglik == pytest.approx(stats.logistic.logpdf(data["y"], location, scale).sum())
    assert fit.model.parameters() == pytest.approx({"scale": scale}, rel=1e-5)
    assert np.isfinite(result.table["cv"]).all()
    assert np.isfinite(result["y ~ x"].diagnostics).all(axis=None)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("make", "refit"), ADAPTERS.values(), ids=ADAPTERS)
def test_an_adapters_cross_validation_equals_refitting(make, refit):
    data = simulated(100, seed=1)
    data["by_site"] = data["y"] + data["z"].to_numpy()[data["site"]]
    folds = data["site"].to_numpy()[None] % 3
    means, densities = plain.cross_validate(refit, data, folds)
    result = compare({"m": make(data)}, data, folds=folds, loss="mae")
    errors = np.abs(means - result["m"].model.response.values)
    assert result.table.loc["m", "cv"] == pytest.approx(errors.mean(), rel=1e-5)
    if np.isfinite(densities).all():
        found = result.replace(loss="log").table.loc["m", "cv"]
        assert found == pytest.approx(-densities.mean(), rel=1e-5)


@every_kind
def test_fit_is_the_maximum(candidate, refit, k, data):
    fit = compare({"m": candidate}, data, R=0)["m"]
    means, densities = refit(data)(data)
    assert fit.k == k
    assert fit.loglik == pytest.approx(np.sum(densities), abs=1e-6)
    np.testing.assert_allclose(fit.fitted, means, rtol=1e-5)
    np.testing.assert_allclose(fit.predict(data.tail(7)), fit.fitted.tail(7), rtol=1e-10)


@every_kind
def test_cross_validation_equals_refitting(candidate, refit, k):
    data = simulated(100, seed=1)
    folds = fold_labels(len(data), K=3, R=1)
    means, densities = plain.cross_validate(refit, data, folds)
    result = compare({"m": candidate}, data, folds=folds, loss="log")
    np.testing.assert_allclose(result.cv_repeats["m"], -densities.mean(axis=1), rtol=1e-6)
    if "event" not in candidate.formula:
        observed = result["m"].model.response.values
        expected = np.abs(means - observed).mean(axis=1)
        np.testing.assert_allclose(result.replace(loss="mae").cv_repeats["m"], expected, rtol=1e-5)


@every_kind
def test_a_resample_is_a_row_of_weights(candidate, refit, k, data):
    counts = np.random.default_rng(2).multinomial(len(data), np.full(len(data), 1 / len(data)), 2)
    with np.errstate(all="ignore"):
        refits = compare({"m": candidate}, data, R=0)["m"].model.refit(counts.astype(float))
    for drawn, loglik in zip(counts, refits.loglik, strict=True):
        repeated = data.loc[data.index.repeat(drawn)]
        assert loglik == pytest.approx(
            compare({"m": candidate}, repeated, R=0)["m"].loglik, abs=1e-6
        )


@pytest.mark.parametrize(
    "name",
    [
        "lm",
        "poisson",
        "negative binomial",
        "logit",
        "beta",
        "uncensored gamma",
        "censored gengamma",
        "nls",
        "inflated negative binomial",
        "inflated binomial",
        "dispersed hurdle",
        "dispersed lm",
    ],
)
def test_residuals_of_a_sound_model_are_normal_and_unrelated_to_predictors(name):
    data = simulated(1500)
    residuals = compare({"m": KINDS[name][0]}, data, R=0)["m"].diagnostics["standardized"]
    assert stats.kstest(residuals, "norm").pvalue > 0.01
    assert abs(np.corrcoef(residuals, data["x"])[0, 1]) < 0.08


@pytest.mark.parametrize("name", ["lm", "weighted lm", "poisson", "weighted gamma", "nls"])
def test_leave_one_out_equals_refitting(name):
    data = simulated(24)
    candidate, refit, _ = KINDS[name]
    densities = plain.cross_validate(refit, data, np.arange(24)[None])[1]
    found = compare({"m": candidate}, data, K="loo", loss="log").table.loc["m", "cv"]
    assert found == pytest.approx(-densities.mean(), rel=1e-6)


@every_kind
def test_the_shortcut_for_many_rows_equals_the_careful_solver(candidate, refit, k, monkeypatch):
    data = simulated(1200)
    quick = compare({"m": candidate}, data, R=2, loss="log").cv_repeats
    monkeypatch.setattr("nbselect.solvers.chord._FEWEST_ROWS", np.inf)
    np.testing.assert_allclose(
        quick, compare({"m": candidate}, data, R=2, loss="log").cv_repeats, rtol=1e-8
    )
