"""A small table with a spatial pattern, in a folder of its own that is the current one."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stargeo import runner


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder, from which no user's module has been imported yet."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)


@pytest.fixture
def no_maps(monkeypatch):
    """Drawing is most of a tiny run's time, and most tests here never look."""
    monkeypatch.setattr(runner, "write_result_maps", lambda outcome, folder: None)


@pytest.fixture
def table(here):
    """The overrides for a quick regression on sites.csv, which also has a column of classes."""
    random = np.random.default_rng(0)
    x, y, a, b = random.random((4, 400))
    height = (
        1000 + np.where(x < 0.5, 4, -4) * a + 9 * b + np.sin(6 * y) + random.normal(0, 0.2, 400)
    )
    kind = np.array(["<script>alert(1)</script>", "=1+1", "oak & ash"])[(3 * a).astype(int)]
    columns = {"x": x, "y": y, "a": a, "b": b, "height": height, "kind": kind}
    pd.DataFrame(columns).to_csv(Path("sites.csv"), index=False)
    return [
        *("dataset=table", "dataset.path=sites.csv", "dataset.target=height"),
        *("dataset.features=[a,b]", "training.epochs=30", "model.width=8", "method=base"),
    ]
