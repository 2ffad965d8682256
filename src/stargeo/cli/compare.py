"""star-compare: one table and one report across runs or sweeps."""

import re
import sys
from pathlib import Path

from stargeo.cli.faults import one_line_faults
from stargeo.cli.usage import asks_for_help, print_usage


def main() -> None:
    """Compare, and print the table."""
    with one_line_faults():
        if asks_for_help():
            return print_usage("compare")
        # A folder's name can hold an equals sign too.
        words = [w for w in sys.argv[1:] if re.match(r"\+*\w+=", w) and not Path(w).is_dir()]
        from stargeo.comparison.writing import compare_folders

        result = compare_folders([word for word in sys.argv[1:] if word not in words], words)
        print(f"{result.text}\nThe files are in {result.folder}")
