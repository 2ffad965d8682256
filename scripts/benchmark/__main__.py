"""Run the benchmarks in this folder, and print their tables."""

import argparse
import importlib
import re
import sys
import traceback
from pathlib import Path


def available() -> list[str]:
    """Return the modules that define `run`, without the cost of importing them."""
    paths = sorted(Path(__file__).parent.glob("*.py"))
    return [path.stem for path in paths if re.search(rb"^def run\(", path.read_bytes(), re.M)]


def main() -> int:
    known = available()
    parser = argparse.ArgumentParser("python -m scripts.benchmark", description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real data sets")
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(known)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no benchmark is named {min(unknown)}: choose from {', '.join(known)}")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    status = 0
    for name in arguments.names or known:
        print(f"## {name}\n", flush=True)
        try:
            module = importlib.import_module(f"{__package__}.{name}")
            print(module.run(arguments.data), end="\n\n", flush=True)
        except Exception:  # One failure should not cost the other tables.
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
