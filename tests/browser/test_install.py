"""Installed as a user would, outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.browser.harness import ROOT, jupyter
from tests.browser.reading import enter

CELL = """import nbselect
assert "site-packages" in nbselect.__file__
nbselect.ModelComparison(["y ~ x", "y ~ 1"], {"x": range(12), "y": [x * x for x in range(12)]})"""


def call(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user") / "venv"
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin/python", "-m", "pip", "install", "--quiet", "jupyterlab")
    return folder / "bin/python"


def wheel(folder):
    call(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def repository(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, repository])
def test_an_install_without_node_gives_a_working_widget(source, python, page, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    without_node = os.environ | {"PATH": str(tmp_path / "bin"), "PYTHONPATH": ""}
    for arguments in (["uninstall", "--yes", "nbselect"], ["install", source(tmp_path / "dist")]):
        call(python, "-m", "pip", "--quiet", *arguments, env=without_node, cwd=tmp_path)
    with jupyter(tmp_path, python=python, checkout=False) as server:
        widget = server.open(page, CELL).widget
        widget.wait_for()
        enter(widget, "Folds (K)", 3)
        expect(widget).to_contain_text("3-fold")
        page.goto("about:blank")
