"""Single figures from R for the calls that report a model."""

import numpy as np
import pytest

from nbselect import compare
from tests.reference import data, load, needs_reference
from tests.test_reference_mixed import candidate

pytestmark = needs_reference

PROBES = load("probes.json").get("reporting", {})


@pytest.mark.parametrize("probe", PROBES.values(), ids=PROBES)
def test_probes(probe):
    candidates = {name: candidate(spec) for name, spec in probe["candidates"].items()}
    r = compare(candidates, data(probe["data"]), R=0, **dict(probe["options"]))
    found = eval(probe["read"], {"r": r, "np": np})
    np.testing.assert_allclose(np.ravel(found).astype(float), probe["want"], rtol=probe["rtol"])
