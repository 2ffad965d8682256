"""How every command ends when it cannot go on."""

import _thread
import atexit
import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer
from typing import Any

from stargeo.cli import INTERRUPTED
from stargeo.core.errors import StargeoError

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
PATIENCE = 10.0  # seconds for which an interrupted command may tidy up


@contextmanager
def one_line_faults() -> Iterator[None]:
    """Exit with one line for what the user can fix. Our own bugs keep their traceback."""
    try:
        with _firm_interrupts():
            yield
    except (StargeoError, OSError) as error:
        text = " ".join(str(error).split())
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            text = f"{error.strerror}: free some space, then repeat the command"
        sys.exit(f"error: {text}")
    except MemoryError:
        sys.exit("error: out of memory: use fewer rows (split.keep) or a smaller model")
    except KeyboardInterrupt:
        print(INTERRUPTED, file=sys.stderr)
        sys.exit(130)


@contextmanager
def _firm_interrupts() -> Iterator[None]:
    """Make Ctrl-C end the block with KeyboardInterrupt, wherever it lands.

    In an import it can turn into another error, and in a callback of the compiler or a finaliser
    Python prints it and carries on.
    """
    timers: list[Timer] = []

    def later(seconds: float, action: Any) -> None:
        timers.append(Timer(seconds, action))
        timers[-1].daemon = True
        timers[-1].start()

    def interrupt(*_: Any) -> None:
        later(PATIENCE, _leave_at_once)
        raise KeyboardInterrupt

    def unraisable(report: Any) -> None:
        if report.exc_type is KeyboardInterrupt:
            later(0.01, _thread.interrupt_main)
        elif not timers:
            usual_hook(report)

    usual_hook, sys.unraisablehook = sys.unraisablehook, unraisable
    # A shell starts background jobs with Ctrl-C ignored, and so they should stay.
    if listening := signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except Exception:
        if timers:
            raise KeyboardInterrupt from None
        raise
    finally:
        for timer in timers:
            timer.cancel()
        if listening:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = usual_hook
        # The last exit handler runs first, so Ctrl-C cannot interrupt the libraries' clean-up.
        atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)


def _leave_at_once() -> None:
    """Exit without clean-up. Like a kill, this leaves finished runs intact."""
    print(INTERRUPTED, file=sys.stderr, flush=True)
    os._exit(130)
