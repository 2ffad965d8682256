"""The commands. Each reads its arguments, calls the Python API and prints."""

import atexit
import gc
import sys
from typing import Any

INTERRUPTED = "interrupted: finished runs are untouched"


def _report(kind: type[BaseException], *details: Any) -> None:
    """Keep Ctrl-C to one line while a command's own imports are still running."""
    if issubclass(kind, KeyboardInterrupt):
        print(INTERRUPTED, file=sys.stderr)
    else:
        _usual_report(kind, *details)


_usual_report, sys.excepthook = sys.excepthook, _report
# Importing the libraries creates many objects that never become garbage. Collecting less often,
# and not at all at exit, saves the time that it takes to scan them.
gc.set_threshold(20_000, 10, 100)
atexit.register(gc.freeze)
