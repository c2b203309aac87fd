"""Reference values from R and NIST. They live beside the checkout, so they may be absent."""

import json
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).parents[2] / "shared" / "reference"

needs_reference = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="no reference folder beside the checkout"
)


def load(name):
    return json.loads((FOLDER / name).read_text()) if FOLDER.is_dir() else {}


def data(name):
    return pd.read_csv(FOLDER / "data" / name)
