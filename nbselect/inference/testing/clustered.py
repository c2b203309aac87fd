"""Cluster-robust tests of nested models: a Wald test, in the larger, of what the smaller fixes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats
from nbselect.families.links import LINKS
from nbselect.inference.testing.wald import wald
from nbselect.models.model import LikelihoodModel, Model, clusters_of

CLUSTERED = ("F_clustered", "p_value_clustered")


class ClusteredTest(NamedTuple):
    F: float = np.nan
    p_value: float = np.nan
    note: str = ""
    """Why there is no test."""


def with_clustered_tests(tests: pd.DataFrame, models: Mapping[str, Model]) -> pd.DataFrame:
    """A pair that has no plain test has no robust one. Random effects make the plain one valid."""
    tests = tests if "note" in tests else tests.assign(note="")
    found = [
        clustered_test(models[reduced], models[full])
        if clusters_of(models[full]) is not None and not np.isnan(p_value)
        else ClusteredTest(p_value=p_value, note=note)
        for reduced, full, p_value, note in tests[["reduced", "full", "p_value", "note"]].to_numpy()
    ]
    columns = pd.DataFrame(found, columns=[*CLUSTERED, "note"]).astype(
        dict.fromkeys(CLUSTERED, float)
    )
    return tests.drop(columns="note").join(columns)


def clustered_test(reduced: Model, full: Model) -> ClusteredTest:
    if not (isinstance(reduced, LikelihoodModel) and isinstance(full, LikelihoodModel)):
        return ClusteredTest()
    if reduced.failure or full.failure:
        return ClusteredTest()
    found = (_added_coefficients if full.is_wide else _restrictions)(reduced, full)
    if found is None or len(found[0]) != full.k - reduced.k:
        return ClusteredTest(note="No test of this difference allows for the groups.")
    gaps, root, df = found
    if not len(gaps):
        return ClusteredTest()
    if not (np.linalg.norm(root, axis=1) > 0).all():
        return ClusteredTest(
            note="No test allows for the groups: one of them alone, or separation, decides it."
        )
    test = wald(gaps, root, len(gaps), df, clustered=True)
    note = "There are too few groups to test so many parameters." if np.isnan(test.p_value) else ""
    return ClusteredTest(test.statistic, test.p_value, note)


def _restrictions(
    reduced: LikelihoodModel, full: LikelihoodModel
) -> tuple[Floats, Floats, float] | None:
    """The gaps, a root of their covariance, and its degrees of freedom."""
    if (shapes := _shape_restrictions(reduced, full)) is None:
        return None
    directions, gaps = _predictor_restrictions(reduced, full)
    root = np.vstack([full.covariance.of(directions), shapes[1]])
    return np.append(gaps, shapes[0]), root, float(full.covariance.df)


def _added_coefficients(
    reduced: LikelihoodModel, full: LikelihoodModel
) -> tuple[Floats, Floats, float] | None:
    """The same by name, where there are too many levels to work with their span."""
    own, theirs = full.coefficients(), set(reduced.coefficients().names)
    added = np.array([name not in theirs for name in own.names]) & ~np.isnan(own.estimate)
    return (own.estimate[added], own.root[added], own.df) if theirs <= set(own.names) else None


def _predictor_restrictions(
    reduced: LikelihoodModel, full: LikelihoodModel
) -> tuple[Floats, Floats]:
    """The coordinates of `full` in which `reduced` cannot move, and how far apart the fits lie."""
    assert reduced.structure
    assert full.structure
    eta = reduced.fixed_eta
    tangent = reduced.basis.expand(np.eye(reduced.basis.rank))
    if reduced.structure.link != full.structure.link:
        own = LINKS[reduced.structure.link]
        other = LINKS[full.structure.link]
        eta = other.predictor(own.mean(reduced.fixed_eta))
        tangent = tangent * own.slope(reduced.fixed_eta) / other.slope(eta)
    fixed = np.linalg.svd(full.basis.project(tangent))[2][reduced.basis.rank :]
    return fixed, fixed @ full.basis.project(full.fixed_eta - eta)


def _shape_restrictions(
    reduced: LikelihoodModel, full: LikelihoodModel
) -> tuple[Floats, Floats] | None:
    """How far the shapes lie from the special case, and a root of the covariance of that."""
    assert reduced.structure
    assert full.structure
    root = full.covariance.root
    if reduced.structure.family == full.structure.family and not any(
        full.structure.shapes.values()
    ):
        return np.zeros(0), root[:0]
    if (restrictions := full.shape_restrictions(reduced.structure)) is None:
        return None
    gaps, gradient = restrictions
    return gaps, full.covariance.of(np.pad(gradient, [(0, 0), (full.basis.rank, 0)]))
