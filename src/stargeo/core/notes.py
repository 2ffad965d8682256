"""What a run has to tell its user: printed by a command, and raised as warnings by the API."""

import inspect
import warnings
from collections.abc import Iterable
from typing import Any

from stargeo.core.errors import Fact, StargeoWarning

# Rows that nobody expects to be used, or that the user asked to leave out.
UNREMARKABLE = (
    "no label", "CDL code in no class", "not used by the split",
    *(f"in the {half} half" for half in ("east", "west", "north", "south")),
)  # fmt: skip


def warnings_in(record: dict[str, Any]) -> list[str]:
    """Return the lines of a run's record that are more than a description of the run."""
    if "warnings" in record:  # As JSON, a `Fact` is text like any other.
        return record["warnings"]
    left_out = {why: n for why, n in record["rows_left_out"].items() if why not in UNREMARKABLE}
    notes = {about: note for about, note in record["notes"].items() if not isinstance(note, Fact)}
    return [
        *(f"left out, {reason}: {count:,}" for reason, count in left_out.items()),
        *(f"{subject}: {note}" for subject, note in notes.items()),
    ]


def warn(lines: Iterable[str]) -> None:
    """Raise each line as a warning, at the line of the user's code that called stargeo."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "stargeo":
        frame, level = frame.f_back, level + 1
    for line in lines:
        warnings.warn(line, StargeoWarning, stacklevel=level)
