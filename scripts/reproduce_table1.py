"""Reproduce the STAR paper's Table I: land cover in region A, and transfer to region B.

python -m scripts.reproduce_table1 --data real|simulated [overrides for every run]
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from scripts.table1.runs import collect, require_data
from scripts.table1.tables import Table, tables
from stargeo.cli.faults import one_line_faults

REGIONS = {
    "real": {"A": ["experiment=table1"], "B": ["experiment=table1_region_b"]},
    "simulated": {
        "A": ["experiment=table1_simulated"],
        "B": ["experiment=table1_simulated", "dataset.seed=1"],
    },
}
# The rehearsal shortens every schedule. In full, boosting would take longer than all the rest.
SHORT_BOOSTING = ["method.rounds=60", "method.learning_rate=0.2", "method.leaves=15"]


def reproduce(
    data: str,
    out: Path,
    overrides: Sequence[str] = (),
    in_b: Sequence[str] = (),
    say: Callable[[str], object] = print,
) -> list[Table]:
    """Do the runs that `out` lacks, and write the tables there."""
    regions = {
        "A": [*REGIONS[data]["A"], *overrides],
        "B": [*REGIONS[data]["B"], *overrides, *in_b],
    }
    require_data(regions)
    scores = collect(regions, SHORT_BOOSTING if data == "simulated" else [], out, say)
    changes = " ".join([*overrides, *(f"(in B) {override}" for override in in_b)])
    remark = f"Changed settings: {changes}." if changes else ""
    results = tables(scores, data == "simulated", remark)
    for table in results:
        table.write(out)
    return results


def main() -> None:
    """Read the command line, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", choices=list(REGIONS), default="real")
    parser.add_argument("--out", type=Path, help="default: outputs/table1-DATA")
    parser.add_argument("--in-b", action="append", default=[], help="an override for region B")
    parser.add_argument("overrides", nargs="*", help="such as training.epochs=100")
    arguments = parser.parse_intermixed_args()
    out = arguments.out or Path("outputs", f"table1-{arguments.data}")
    with one_line_faults():
        for table in reproduce(arguments.data, out, arguments.overrides, arguments.in_b):
            print(f"\n{table.markdown()}")
    print(f"The tables and the runs are in {out}")


if __name__ == "__main__":
    main()
