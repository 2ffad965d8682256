"""How a stack is shown: a row for each member, and a few lines on what it chose."""

from typing import Any

import pandas as pd

from stargeo.formats.table_text import SHORT_NAMES
from stargeo.methods.interface import Method
from stargeo.reporting.captions import length
from stargeo.scoring.metrics import Scores

# The keys of a stack's summary that are shown here.
STACK_FACTS = ("weights", "weights_by_distance", "distance_unit", "dropped", "warp", "bounds")
LEAST_WEIGHT_NAMED = 0.005


def member_weights(method: Method) -> dict[str, float]:
    """Return the weight of each earlier stage if the method is a stack of them, or else nothing."""
    weights, members = method.summary().get("weights"), [s.label for s in method.stages()[:-1]]
    if not isinstance(weights, dict) or not weights or not weights.keys() <= set(members):
        return {}
    return {label: weights.get(label, 0.0) for label in members}


def member_table(scores: dict[str, Scores], weights: dict[str, float]) -> pd.DataFrame:
    """Return a row for each member, then one for the stack."""
    table = pd.DataFrame(scores, dtype=float).T
    table = table[[name for name in SHORT_NAMES if name in table]].rename(columns=SHORT_NAMES)
    table.insert(0, "weight", pd.Series(weights, dtype=float).round(3))
    return table.rename_axis("member").reset_index()


def stack_remarks(summary: dict[str, Any]) -> dict[str, str]:
    """Return, by subject, how the weights change with distance and what else was decided."""
    remarks = {}
    steps, unit, last = (
        summary.get("weights_by_distance", []),
        summary.get("distance_unit", ""),
        0.0,
    )
    for step in steps if len(steps) > 1 else []:
        if (distance := step["distance"]) is None:
            where = f"beyond {length(summary.get('reach', last), unit)}"
        else:
            where, last = f"at {length(distance, unit)} from a label", distance
        remarks[f"weights {where}"] = _heaviest_first(step["weights"])
    if dropped := summary.get("dropped"):
        remarks["dropped"] = "; ".join(f"{label} ({reason})" for label, reason in dropped.items())
    if (warp := summary.get("warp", "none")) != "none":
        remarks["warp of the target"] = warp
    if possible := _range_text(*summary.get("bounds", (None, None))):
        remarks["possible range"] = possible
    return remarks


def _heaviest_first(weights: dict[str, float]) -> str:
    named = sorted(weights.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{label} {w:.2f}" for label, w in named if w >= LEAST_WEIGHT_NAMED)


def _range_text(low: float | None, high: float | None) -> str:
    if low is None:
        return "" if high is None else f"{high:g} or less"
    return f"{low:g} or more" if high is None else f"{low:g} to {high:g}"
