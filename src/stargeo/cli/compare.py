"""star-compare: one table and one report across runs or sweeps."""

import re
import sys
from pathlib import Path

from stargeo.cli.faults import one_line_faults
from stargeo.config import CONFIG_DIR


def main() -> None:
    """Compare, and print the table."""
    with one_line_faults():
        if {"-h", "--help"} & set(sys.argv) or len(sys.argv) == 1:
            print((CONFIG_DIR / "compare.yaml").read_text().partition("\n_allowed_")[0], end="")
            return
        # A folder's name can hold an equals sign too.
        words = [w for w in sys.argv[1:] if re.match(r"\+*\w+=", w) and not Path(w).is_dir()]
        from stargeo.comparison.writing import compare_folders

        result = compare_folders([word for word in sys.argv[1:] if word not in words], words)
        print(f"{result.text}\nThe files are in {result.folder}")
