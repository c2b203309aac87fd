"""The contract of a family, for those whose response is a class."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from nbselect import all_subsets, compare, glm
from nbselect.families.registry import GLM_FAMILIES
from nbselect.formula.response import Response
from tests.display.views import view
from tests.models.test_classes import graded
from tests.models.test_contract import VIEWS, assert_derivatives

KINDS = {name: kind for name, kind in GLM_FAMILIES.items() if kind.has_classes}
VALUES = (1.0, 1.5, 2.0, 4.0, 5.0)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(
    params=[(name, link) for name, kind in KINDS.items() for link in kind.links], ids=str
)
def arguments(request):
    """A family, a response of nine rows, and two members."""
    name, link = request.param
    y = Response("y", np.resize(VALUES, 9), True, classes=tuple("abcde"), class_values=VALUES)
    eta = np.linspace([0, 0.5], [2, -0.5], 9).T
    return KINDS[name].for_response(link, y), y, eta, np.array([[0.4, 1, 0.2], [0.7, 0.3, 0.9]])


@pytest.mark.parametrize("weights", [None, np.linspace(0.5, 2, 9)])
def test_derivatives_equal_numerical_ones(arguments, weights):
    family, y, eta, nuisance = arguments
    assert_derivatives(family, replace(y, weights=weights), eta, nuisance)


def test_probabilities_give_the_total_the_mean_and_both_tails(arguments):
    family, y, eta, nuisance = arguments
    every = [(replace(y, values=np.full(9, value)), eta, nuisance) for value in VALUES]
    masses = np.exp([family.logpdf(*each) for each in every])
    np.testing.assert_allclose(masses.sum(axis=0), 1)
    np.testing.assert_allclose(family.probabilities(eta, nuisance), masses)
    np.testing.assert_allclose(family.mean(eta, nuisance), np.tensordot(VALUES, masses, 1))
    below = masses.cumsum(axis=0)
    np.testing.assert_allclose([family.cdf(*each) for each in every], below)
    np.testing.assert_allclose(
        np.exp([family.logsf(*each) for each in every]), 1 - below, atol=1e-12
    )
    for value, level, mass in zip(VALUES, below, masses, strict=True):
        assert (family.quantile(y, eta, nuisance, level - mass / 2) == value).all()


def test_far_classes_keep_their_digits():
    y = Response("y", np.array([0.0, 1, 2]), True, classes=tuple("abc"))
    family = KINDS["ordinal"].for_response("probit", y)
    logs = family.log_probabilities(np.array([[-30.0, 31.0]]), np.ones((1, 1)))[:, 0]
    np.testing.assert_allclose(logs[:, 0], logs[::-1, 1])
    assert logs[1, 0] == pytest.approx(-450 - np.log(30 * np.sqrt(2 * np.pi)), abs=0.01)


def test_draws_average_to_the_mean(arguments):
    family, y, eta, nuisance = arguments
    etas, nuisances = (np.repeat(part[:1], 400, axis=0) for part in (eta, nuisance))
    errors = family.sample(y, etas, nuisances, np.random.default_rng(0))
    errors -= family.mean(etas, nuisances)
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(errors.size)


def test_parameters_may_vary_by_row(arguments):
    family, y, eta, nuisance = arguments
    family = pickle.loads(pickle.dumps(family))
    varying = nuisance[..., None] * np.linspace(0.7, 1.3, 9)

    def everything(*arguments):
        value, first, second = family.derivatives(*arguments)
        tails = [getattr(family, part)(*arguments) for part in ("logpdf", "logcdf", "logsf")]
        return np.concatenate([[value], first, *second, tails])

    for row in (0, 4, 8):
        alone = everything(y.take([row]), eta[:, [row]], varying[..., row])
        np.testing.assert_allclose(everything(y, eta, varying)[..., [row]], alone, atol=1e-12)


@pytest.mark.parametrize("name", KINDS)
def test_the_shortcut_for_many_rows_equals_the_careful_solver(name, monkeypatch):
    model, data = {"m": glm("grade ~ x + g", name)}, graded(1500)
    quick = compare(model, data, R=2).cv_repeats
    monkeypatch.setattr("nbselect.solvers.chord._FEWEST_ROWS", np.inf)
    np.testing.assert_allclose(quick, compare(model, data, R=2).cv_repeats, rtol=1e-8)


def test_the_information_of_many_classes_equals_that_by_pairs(monkeypatch):
    model, data = {"m": glm("grade ~ x + g", "multinomial", weights="w")}, graded(1500)
    by_pairs = compare(model, data, R=1)
    errors = by_pairs["m"].coefficients["se"]
    monkeypatch.setattr("nbselect.families.multinomial._FEW_CLASSES", 2)
    at_once = compare(model, data, R=1)
    np.testing.assert_allclose(at_once["m"].coefficients["se"], errors, rtol=1e-8)
    np.testing.assert_allclose(at_once.cv_repeats, by_pairs.cv_repeats, rtol=1e-8)


@pytest.mark.parametrize("name", KINDS)
def test_a_search_has_every_view(name):
    result = compare(all_subsets(glm("grade ~ x + g", name)), graded(), R=1)
    assert all(view(result, tab) for tab in VIEWS)
