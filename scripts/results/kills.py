"""Kill commands at random moments, and check that nothing is lost.

python -m scripts.results.kills [--kills 50] [--seed 0]

Two kills in five come at a random time. The others come just before a random one of the command's
changes to its folder, since those moments are too short for a clock to find.
"""

import argparse
import hashlib
import io
import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import stargeo
from stargeo.cli import INTERRUPTED
from stargeo.core.files import recover
from stargeo.formats.table_text import markdown
from stargeo.storage.run_folder import SUPERSEDED, is_finished
from tests.rasters import two_crops, write_raster

# Runs a command, and signals itself before its Nth change to a folder. It counts them for us too.
LAUNCHER = """
import importlib, os, sys
module, folder, moment, number, *argv = sys.argv[1:]
changes = 0
def watch(event, details):
    global changes
    writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.rename", "os.remove", "os.mkdir", "shutil.rmtree"):
        if str(details[0]).startswith(folder) and (changes := changes + 1) == int(moment):
            os.kill(os.getpid(), int(number))
sys.addaudithook(watch)
sys.argv[1:] = argv
importlib.import_module(module).main()
print(changes)
"""
# These files hold dates or durations, so they differ between equal runs.
DATED = ("run.json", "report.html", "partitions.gpkg", "comparison.json")
Contents = dict[str, str]


@dataclass
class Scenario:
    """A command that writes into `folder`, which starts as a copy of `earlier`."""

    command: str  # run or predict
    argv: list[str]
    folder: Path
    earlier: Path | None = None

    def __post_init__(self) -> None:
        self.reset()
        self.before = contents(self.folder)
        start = time.perf_counter()
        output, errors = (process := self.start()).communicate()
        if process.returncode:
            raise RuntimeError(errors)
        self.seconds, self.n_changes = time.perf_counter() - start, int(output.split()[-1])
        self.after = contents(self.folder)

    def reset(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.earlier:
            shutil.copytree(self.earlier, self.folder)

    def start(self, moment: int = 0, number: int = 0) -> subprocess.Popen[str]:
        details = [f"stargeo.cli.{self.command}", self.folder, moment, int(number), *self.argv]
        command = [sys.executable, "-c", LAUNCHER, *map(str, details)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def kill(self, number: int, draw: random.Random) -> tuple[bool, str]:
        """Return whether the signal came at a change, and what the command printed as it ended."""
        while True:
            self.reset()
            at_change = draw.random() < 0.6
            process = self.start(draw.randint(1, self.n_changes) if at_change else 0, number)
            try:
                delay = None if at_change else draw.uniform(0.1, self.seconds)
                errors = process.communicate(timeout=delay)[1]
            except subprocess.TimeoutExpired:
                process.send_signal(number)
                errors = process.communicate()[1]
            if process.returncode or at_change:  # Otherwise it had finished already.
                return at_change, errors

    def is_intact(self) -> bool:
        """Return whether every result that looks complete is, and no earlier one is lost."""
        if "-m" in self.argv:
            jobs = [job for job in self.folder.glob("*/") if is_finished(job)]
            found = contents(self.folder)
            owed = [name for name in self.after if self.folder / name.split("/")[0] in jobs]
            owed = list(self.after) if "report.html" in found else owed
            return all(found.get(name) == self.after[name] for name in owed)
        marker = self.folder / ("metrics.json" if self.command == "run" else "map.tif")
        if marker.exists() and contents(self.folder) not in (self.before, self.after):
            return False
        # Checking a folder also completes it, so check a copy and leave that to the repeat.
        with tempfile.TemporaryDirectory() as scratch:
            if self.folder.exists():
                shutil.copytree(self.folder, scratch, dirs_exist_ok=True)
            is_finished(Path(scratch))
            recover(Path(scratch, marker.name))
            return contents(Path(scratch)) in (self.before, self.after)

    def repeats_alike(self) -> bool:
        """Give the command again, and compare its files with those of the unbroken one."""
        try:
            with patch("sys.argv", ["star", *self.argv]), redirect_stdout(io.StringIO()):
                import_module(f"stargeo.cli.{self.command}").main()
        except SystemExit as refusal:
            if "overwrite=true" not in str(refusal):  # That refusal means that it had finished.
                return False
        return contents(self.folder) == self.after and not any(self.folder.rglob(".partial*"))


def contents(folder: Path) -> Contents:
    """Return a checksum of each file that is not hidden, leaving out times."""
    found = {}
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        if path.is_file() and not any(p.startswith(".") or p == SUPERSEDED for p in parts):
            held = path.read_bytes()
            if path.name == "metrics.json":
                held = json.dumps(json.loads(held) | {"seconds": None}).encode()
            held = held[:16] if path.name in DATED and len(held) > 16 else held
            found["/".join(parts)] = hashlib.sha256(held).hexdigest()
    return found


def scenarios(home: Path) -> dict[str, Scenario]:
    bands, labels = two_crops(24, 300)
    labels[:, 150:] = np.where(labels[:, 150:] == 5, 212, 5)  # a second region
    image, truth = write_raster(home / "image.tif", bands), write_raster(home / "truth.tif", labels)
    data = ["dataset=raster", f"dataset.features={image}", f"dataset.labels={truth}"]
    data += ["training.epochs=3"]
    base = stargeo.run(*data, "method=base", folder=home / "base").folder
    star = stargeo.run(*data, "method=star_h", folder=home / "star").folder
    stargeo.predict(star, image, home / "maps" / "map.tif")
    work = home / "work"
    run = [*data, "method=star_m", "method.max_depth=1", f"hydra.run.dir={work}"]
    predict = [f"input={image}", f"output={work / 'map.tif'}"]
    sweep = ["-m", *data, "method=base", "seed=1,2", f"hydra.sweep.dir={work}"]
    return {
        "A new run": Scenario("run", run, work),
        "A run over a finished one": Scenario("run", [*run, "overwrite=true"], work, star),
        "A new map": Scenario("predict", [*predict, f"run={star}"], work),
        "A map over an older one": Scenario(
            "predict", [*predict, f"run={base}", "overwrite=true"], work, home / "maps"
        ),
        "A sweep": Scenario("run", sweep, work),
    }


def main() -> int:
    parser = argparse.ArgumentParser("python -m scripts.results.kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    # A background job starts with Ctrl-C ignored, and its commands would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    draw, lines, n_faults = random.Random(arguments.seed), [], 0
    with tempfile.TemporaryDirectory() as home:
        cases = list(scenarios(Path(home).resolve()).items())
        for index in range(arguments.kills):
            name, scenario = cases[index % len(cases)]
            number = (signal.SIGKILL, signal.SIGINT)[index % 2]
            at_change, errors = scenario.kill(number, draw)
            said = [line for line in errors.splitlines() if line and "To go on" not in line]
            tidy = number == signal.SIGINT and said == [INTERRUPTED]
            intact, alike = scenario.is_intact(), scenario.repeats_alike()
            print(f"{index + 1}. {name}, {number.name}", file=sys.stderr)
            if not (intact and alike and (tidy or number == signal.SIGKILL)):
                n_faults += 1
                print(f"FAULT: {intact=}, {alike=}\n{errors}", file=sys.stderr)
            lines.append(
                {
                    "Command": name,
                    "Kills": 1,
                    "At a write": at_change,
                    "Nothing lost": intact,
                    "Same result on repeating": alike,
                    "By Ctrl-C": number == signal.SIGINT,
                    "Of those, in one line": tidy,
                }
            )
    counts = pd.DataFrame(lines).groupby("Command", sort=False).sum()
    counts.loc["All"] = counts.sum()
    print(markdown(counts.astype(str).reset_index()))
    return int(n_faults > 0)


if __name__ == "__main__":
    sys.exit(main())
