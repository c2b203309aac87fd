"""The Python blocks of the README and the docs run, each page's in order."""

import re
from pathlib import Path

import dask.distributed
import joblib
import numpy as np
import pytest

import nbselect

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    path.name: blocks
    for path in sorted((ROOT / "docs").glob("*.md"))
    if (blocks := BLOCK.findall(path.read_text(encoding="utf-8")))
}


def run(blocks, names):
    for block in blocks:
        exec(block, names)


@pytest.fixture
def assumed(data):
    """What the pages' fragments take for granted."""
    data = data[["x", "g", "z", "count"]].set_axis(["x", "a", "b", "y"], axis=1)
    names = {name: getattr(nbselect, name) for name in nbselect.__all__}
    names.update(data=data, candidates=["y ~ x", "y ~ x + a"], display=repr)
    return names | {"np": np, "dask": dask, "joblib": joblib}


def test_the_readme_runs_by_itself():
    shown = []
    run(BLOCK.findall((ROOT / "README.md").read_text(encoding="utf-8")), {"display": shown.append})
    assert len(shown[0].table) == 4


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs(page, assumed):
    if not any("dask" in block for block in PAGES[page]):
        run(PAGES[page], assumed)
        return
    with dask.distributed.LocalCluster(
        n_workers=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        run(PAGES[page], assumed | {"address": cluster.scheduler_address})
