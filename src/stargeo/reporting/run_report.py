"""report.html for one run: a single file, made of what the run's folder holds."""

import base64
import csv
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from stargeo.core.files import read_json
from stargeo.formats.table_text import cell_text
from stargeo.reporting.captions import HELD_OUT, SECTIONS, distance_verdict
from stargeo.reporting.charts import Series, chart
from stargeo.reporting.stack_table import STACK_FACTS
from stargeo.storage.run_folder import OUT_OF_FOLD

DIAGNOSTICS_FILE = "diagnostics.json"
MOST_TABLE_ROWS = 200
MOST_CURVES = 6
MOST_CURVE_POINTS = 300
ROLE_NAMES = {"train": "between training sites"} | {k: f"{v} rows" for k, v in HELD_OUT.items()}


def write_report(folder: Path, metrics: dict[str, Any], record: dict[str, Any]) -> None:
    """Write the report of a run that has yet to write its metrics.json and run.json."""
    page = render("run.html", run=run_contents(folder, metrics, record, folder.iterdir()))
    (folder / "report.html").write_text(page, encoding="utf-8")


def render(template: str, **values: Any) -> str:
    """Fill a template. Every value is escaped, so users' text stays text."""
    return _templates().get_template(template).render(**values)


def run_contents(
    folder: Path, metrics: dict[str, Any], record: dict[str, Any], files: Iterable[Path]
) -> dict[str, Any]:
    """Return all that the templates show of a run."""
    found = read_json(folder / DIAGNOSTICS_FILE)
    shown = _SHOWN_ELSEWHERE + (STACK_FACTS if found["table"][0][0] == "member" else ())
    return {
        "metrics": metrics,
        "record": record,
        "target": found["target"],
        "scored_on": found["scored_on"],
        "tables": [found["table"], *found.get("more_tables", [])],
        "remarks": found.get("remarks", {}),
        "limits": found.get("limits", {}),
        "confusion": found.get("confusion"),
        "residuals": _residual_charts(found["target"], *found["dots"]) if "dots" in found else [],
        "verdict": distance_verdict(found["distances"]),
        "distances": found["distances"] and _distance_chart(found["distances"]),
        "sections": _sections({file.name: file for file in files if not file.is_symlink()}),
        "curves": _curve_charts(record["learning_curves"]),
        "fitted": _flattened({k: v for k, v in metrics.items() if k not in shown}),
        "settings": _flattened(record["config"], exact=True),
    }


_SHOWN_ELSEWHERE = (
    "dataset",
    "simulated",
    "method",
    "test",
    "val",
    "val_rows",
    "stages",
    "seconds",
)


@cache
def _templates() -> Environment:
    loader = PackageLoader("stargeo.reporting")
    return Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _sections(files: dict[str, Path]) -> dict[str, list[dict[str, Any]]]:
    """Return the pictures and tables that have a caption, then any other method's own."""
    captioned = {name for section in SECTIONS.values() for name in section}
    others = [
        name
        for name, file in sorted(files.items())
        if name not in {*captioned, "metrics.csv", "predictions.csv", OUT_OF_FOLD}
        and (file.suffix == ".png" or (file.suffix == ".csv" and f"{file.stem}.png" not in files))
    ]
    sections = SECTIONS | {"More from the method": dict.fromkeys(others, "")}
    items = {
        title: [_item(files[name], caption) for name, caption in captions.items() if name in files]
        for title, captions in sections.items()
    }
    return {title: found for title, found in items.items() if found}


def _item(file: Path, caption: str) -> dict[str, Any]:
    item = {"name": file.name, "caption": caption}
    if file.suffix == ".png":
        picture = file.read_bytes()
        width, height = (int.from_bytes(picture[at : at + 4]) for at in (16, 20))
        return item | {"png": base64.b64encode(picture).decode(), "width": width, "height": height}
    with file.open(encoding="utf-8", newline="") as stream:
        rows = [
            list(map(_shortened, row)) for row in islice(csv.reader(stream), MOST_TABLE_ROWS + 2)
        ]
    return item | {"rows": rows[: MOST_TABLE_ROWS + 1], "cut": len(rows) > MOST_TABLE_ROWS + 1}


def _shortened(cell: str) -> str:
    """Round what is clearly a computed number. A short one may be a name, such as region 1.2."""
    with suppress(ValueError):
        return cell_text(float(cell)) if len(cell) > 7 and "." in cell else cell
    return cell


def _residual_charts(target: str, truth: list[float], predicted: list[float]) -> list[Any]:
    both = [min(truth + predicted), max(truth + predicted)]
    across = [min(predicted), max(predicted)]
    errors = np.subtract(predicted, truth).tolist()
    agreement = [Series("", truth, predicted, "dots"), Series("", both, both, "guide")]
    residuals = [Series("", predicted, errors, "dots"), Series("", across, [0, 0], "guide")]
    return [
        chart(f"Predicted against true {target}", "true", "predicted", agreement),
        chart("Residuals", "predicted", "predicted minus true", residuals),
    ]


def _distance_chart(distances: dict[str, Any]) -> dict[str, Any]:
    series = [
        # The farthest row is left off, as one stray site would squeeze all the rest.
        Series(ROLE_NAMES[role], gaps[:-1], np.linspace(0, 100, len(gaps))[:-1].tolist())
        for role, gaps in distances["quantiles"].items()
    ]
    axis = f"distance ({distances['unit']})"
    return chart("Distance to the nearest training row", axis, "% of rows within it", series)


def _curve_charts(curves: dict[str, dict[str, list[float]]]) -> list[dict[str, Any]]:
    charts = []
    drawn = [(label, curve) for label, curve in curves.items() if curve["epoch"]]
    for label, curve in drawn[:MOST_CURVES]:
        thin = slice(None, None, len(curve["epoch"]) // MOST_CURVE_POINTS + 1)
        series = [
            Series(name, curve["epoch"][thin], curve[key][thin])
            for name, key in (("training", "train_loss"), ("validation", "val_loss"))
            if len(curve[key]) == len(curve["epoch"])
        ]
        charts.append(chart(label, "epoch", "loss", series, log_y=True))
    return charts


def _flattened(value: Any, key: str = "", exact: bool = False) -> list[tuple[str, str]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value, start=1))
    if isinstance(value, dict):
        named = ((f"{key}.{name}".lstrip("."), item) for name, item in value.items())
        return [pair for name, item in named for pair in _flattened(item, name, exact)]
    return [(key, str(value) if exact or isinstance(value, list) else cell_text(value))]
