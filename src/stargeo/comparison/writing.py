"""A comparison's files: its table as CSV, Markdown and LaTeX, and its report."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from stargeo.comparison.report import comparison_page
from stargeo.comparison.saved_runs import FailedJob, find_failures, find_runs, read_run
from stargeo.comparison.table import Comparison, compare_runs
from stargeo.config import Config, compose
from stargeo.config.overrides import spelt
from stargeo.core.errors import StargeoError
from stargeo.core.files import atomic, write_json
from stargeo.core.notes import warn
from stargeo.formats.spreadsheet import write_csv
from stargeo.formats.table_text import latex
from stargeo.storage.run_folder import (
    COMPARISON_RECORD,
    check_comparison,
    claimed,
    failure,
    new_folder,
)


def compare(*folders: str | Path, **settings: object) -> Comparison:
    """Do what `star-compare` does. The settings are those of configs/compare.yaml."""
    result = compare_folders(folders, [f"{key}={spelt(value)}" for key, value in settings.items()])
    warn(result.warnings)
    return result


def compare_folders(folders: Sequence[str | Path], overrides: Sequence[str]) -> Comparison:
    """Compare the runs in the folders, under settings that are written key=value."""
    settings = compose(*overrides, name="compare")
    if not folders:
        raise StargeoError("there is nothing to compare: give the folders of runs or sweeps")
    runs = find_runs(folders)
    output = Path(settings["output"] or new_folder("-compare")).expanduser()
    kept = [
        override for override in overrides if not override.startswith(("output=", "overwrite="))
    ]
    with claimed(output):
        check_comparison(output)
        if (output / COMPARISON_RECORD).exists() and not settings["overwrite"]:
            raise StargeoError(f"{output} holds a table: choose another output, or overwrite=true")
        command = shlex.join(["star-compare", *map(str, folders), *kept])
        return write_comparison(runs, output, command, settings, find_failures(folders))


def write_comparison(
    runs: Sequence[Path],
    folder: Path,
    command: str,
    settings: Config | None = None,
    failed: Sequence[FailedJob] = (),
) -> Comparison:
    """Compare the runs, and write the files into `folder`."""
    settings = settings or compose(name="compare")
    failures = {job.folder.name: str(failure(job.folder)) for job in failed}
    over = [settings["over"]] if isinstance(settings["over"], str) else settings["over"]
    saved = list(map(read_run, runs))
    result = compare_runs(saved, settings["score"], over, settings["blocks"], failed)
    result.folder = folder
    n_left = list(result.shown).index("seeds")
    caption = " ".join([f"{result.title}.", *result.notes])
    caption += f" {len(failures)} more run(s) failed." * bool(failures)
    result.notes += [f"NOTE {line}" for line in result.warnings]
    page = comparison_page(result, command, failures)
    result.notes += [f"FAILED {name}: {reason}" for name, reason in failures.items()]
    with atomic(folder / "report.html") as report:
        write_csv(result.table, report.with_name("summary.csv"))
        write_csv(result.differences, report.with_name("differences.csv"))
        report.with_name("summary.md").write_text(result.text, encoding="utf-8")
        tex = latex(result.shown, caption, n_left)
        report.with_name("summary.tex").write_text(tex, encoding="utf-8")
        report.write_text(page, encoding="utf-8")
        record = {"command": command, "runs": list(map(str, runs)), "failed": failures}
        write_json(record, report.with_name(COMPARISON_RECORD))
    return result
