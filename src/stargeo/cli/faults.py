"""How every command ends when it cannot go on."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from stargeo.errors import StargeoError


@contextmanager
def one_line_faults() -> Iterator[None]:
    """Exit with one line for what the user can mend. Our own bugs keep their traceback."""
    try:
        yield
    except (StargeoError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
    except MemoryError:
        sys.exit("error: out of memory: use fewer rows (split.keep) or a smaller model")
    except KeyboardInterrupt:
        print("interrupted: finished runs are untouched", file=sys.stderr)
        sys.exit(130)
