"""report.html stands alone, keeps text as text, and tells interpolation from transfer."""

import base64
import json
import shlex
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import stargeo
from stargeo.reporting.charts import BOTTOM, TOP, Series, chart


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def test_it_holds_its_pictures_its_users_text_and_a_command_that_repeats_the_run(table):
    Path("sites.csv").rename("my <b>sites é.csv")
    overrides = [*table, "dataset.path=my <b>sites é.csv", "dataset.target=kind"]
    run = stargeo.run(*overrides, folder="run")
    page = Page("run/report.html")
    assert {"<script>alert(1)</script>", "=1+1", "oak & ash"} <= set(page.texts)
    assert not {"script", "link", "b"} & {tag for tag, _ in page.tags}
    [source] = [attrs["src"] for _, attrs in page.tags if "src" in attrs]
    assert base64.b64decode(source.partition(",")[2]) == Path("run/predictions.png").read_bytes()
    assert f"{run.metrics['test']['f1_weighted']:.3f}" in page.texts
    [command] = [text for text in page.texts if text.startswith("star-run")]
    assert stargeo.compose(*shlex.split(command)[1:]) == stargeo.compose(*overrides)


@pytest.mark.parametrize(
    ("split", "verdict"), [("random", "of interpolation"), ("block", "away from the training rows")]
)
def test_it_says_how_far_the_test_rows_lie(table, no_maps, split, verdict):
    trial = stargeo.run(*table, f"split={split}", folder="run").outcome.trial
    gaps = cdist(*(trial.data.coords[trial.roles == role] for role in (3, 1))).min(axis=1)
    found = json.loads(Path("run/diagnostics.json").read_text())["distances"]["quantiles"]
    assert found["test"][-1] == pytest.approx(gaps.max())
    text = "".join(Page("run/report.html").texts)
    assert verdict in text
    assert f"median test row lies {np.median(gaps):.3g}\xa0units" in text


@pytest.mark.parametrize("values", [[0, 0], [1e9, 1e9 + 50], [1e-7, 3.0], [-5, 2], [2.0, 2.0]])
def test_a_charts_ticks_are_distinct_and_on_the_chart(values):
    ticks = chart("", "", "", [Series("", [1, 2], values)], log_y=True)["y_ticks"]
    assert len({text for _, text in ticks}) == len(ticks) >= 2
    assert all(TOP <= place <= BOTTOM for place, _ in ticks)
