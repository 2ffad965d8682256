"""A small table, and runs on it that draw nothing."""

import sys

import numpy as np
import pandas as pd
import pytest

from stargeo import runner

TABLE = ["dataset=table", "dataset.path=sites.csv", "dataset.target=yield"]
RIDGE = [*TABLE, "method=ridge"]


@pytest.fixture(autouse=True)
def sites(tmp_path, monkeypatch):
    """Work in a new folder that holds sites.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(runner, "write_result_maps", lambda outcome, folder: None)
    random = np.random.default_rng(0)
    x, y, a, b, noise = random.random((5, 200))
    frame = pd.DataFrame({"x": 900 * x, "y": 900 * y, "a": a, "b": b, "yield": 4 * a + b + noise})
    frame.to_csv("sites.csv", index=False)
    yield frame
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)
