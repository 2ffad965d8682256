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
        arguments = sys.argv[1:]
        # A folder's name can hold an equals sign too.
        overrides = [a for a in arguments if re.match(r"\+*\w+=", a) and not Path(a).is_dir()]
        from stargeo.comparison.writing import compare_folders

        result = compare_folders([a for a in arguments if a not in overrides], overrides)
        print(f"{result.text}\nThe files are in {result.folder}")
