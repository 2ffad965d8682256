"""Every `sh` block of a walk-through runs as printed, in order, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("page", "products"),
    [
        ("tables", ["my_run/report.html", "new_yields.csv"]),
        ("imagery", ["my_run/predictions.tif", "crops.tif", "crops_probabilities.tif"]),
        ("extending", ["cnn_run/metrics.json", "outputs/*/*/metrics.json", "api_run/metrics.json"]),
        ("sweeps", ["**/summary.csv", "folds/out_of_fold.csv"]),
    ],
)
def test_the_commands_work(page, products, tmp_path):
    blocks = re.findall(
        r"^```sh\n(.*?)^```", (ROOT / "docs" / f"{page}.md").read_text(), re.M | re.S
    )
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command, environment = ["bash", "-ec", "".join(blocks)], os.environ | {"PATH": path}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [product for product in products if not list(tmp_path.glob(product))] == []


def test_links_between_pages_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("d*/*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
