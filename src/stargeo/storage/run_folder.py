"""A run's folder is finished once it holds metrics.json, which is the last file to arrive."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import Timeout

from stargeo.core.errors import StargeoError
from stargeo.core.files import PLAN, publish, read_json, recover, scratch_folder

MARKER = "metrics.json"
SCRATCH = ".partial"
STAGES = ".stages"  # fitted stages: of a run until it is finished, and of a sweep for good
SUPERSEDED = "superseded"  # in a sweep: earlier runs whose config, inputs or code then changed
ERROR_LOG, FAILED_JOB = "error.log", "failed.json"  # why a job of a sweep failed, and its config
OUT_OF_FOLD = "out_of_fold.csv"
FOLD_ROWS = "test_rows.parquet"  # one fold's part of the out_of_fold.csv that its sweep writes
# What a sweep or a comparison writes, and the file which shows that they are ours.
COMPARISON_FILES = ("summary.csv", "summary.md", "summary.tex", "differences.csv", "report.html")
COMPARISON_RECORD = "comparison.json"


def is_finished(folder: Path) -> bool:
    """Return whether the folder holds a whole run. An interrupted final move is completed."""
    if (folder / SCRATCH / PLAN).exists():
        with suppress(StargeoError, OSError), claimed(folder):
            pass
    return (folder / MARKER).is_file()


def failure(folder: Path) -> str | None:
    """Return why a job that has been launched is not finished, or None if it is."""
    if (folder / ERROR_LOG).is_file():
        reason = (folder / ERROR_LOG).read_text(encoding="utf-8").partition("\n")[0]
        return reason or "no reason was logged, as when the disk is full"
    return None if is_finished(folder) else "it was killed, perhaps for want of memory or time"


def new_folder(suffix: str = "") -> Path:
    """Name a folder under outputs/ that nothing else has, as configs/runner/default.yaml does."""
    return Path(datetime.now().strftime("outputs/%Y-%m-%d/%H-%M-%S-%f") + suffix)


@contextmanager
def provisional(folder: Path) -> Iterator[None]:
    """Make the folder, and afterwards remove what was made if it is empty, as after a refusal."""
    if folder.is_file():
        raise StargeoError(f"{folder} is a file: choose a folder for the results")
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for path in missing:
                path.rmdir()


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep every other run and sweep out of the folder."""
    with provisional(folder), ExitStack() as stack:
        try:
            stack.enter_context(scratch_folder(folder / SCRATCH, folder / ".lock", wait=False))
        except Timeout:
            raise StargeoError(f"another run is writing to {folder}: choose another") from None
        yield


@contextmanager
def run_folder(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` only if the block succeeds."""
    with claimed(folder):
        if is_finished(folder) and not overwrite:
            raise StargeoError(
                f"{folder} holds a finished run: choose another folder, or add overwrite=true"
            )
        (scratch := folder / SCRATCH).mkdir()
        yield scratch
        earlier = _earlier_files(folder)
        _check_replaceable(folder, scratch, earlier, overwrite)
        publish(scratch, folder, last=MARKER, obsolete=earlier)


def check_comparison(folder: Path) -> None:
    """Refuse a folder in which a table would replace anything but an earlier table."""
    if is_finished(folder):
        raise StargeoError(f"{folder} holds a single run: choose another folder")
    recover(folder / "report.html")
    for name in COMPARISON_FILES:
        if (folder / name).exists() and not (folder / COMPARISON_RECORD).exists():
            raise StargeoError(f"the table would replace {folder / name}: choose another folder")


def clear_comparison(folder: Path) -> None:
    """Remove an earlier table's files, which could be mistaken for those of the new one."""
    check_comparison(folder)
    for name in (*COMPARISON_FILES, COMPARISON_RECORD):
        (folder / name).unlink(missing_ok=True)


def _earlier_files(folder: Path) -> set[str]:
    """Return the names in the folder that an earlier run recorded as its own."""
    try:
        listed = set(read_json(folder / "run.json")["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return set()
    return listed & {entry.name for entry in folder.iterdir()}


def _check_replaceable(folder: Path, scratch: Path, earlier: set[str], overwrite: bool) -> None:
    """Refuse to replace an input or a folder of the user's, and unless asked, any other file."""
    inputs = [Path(path).resolve() for path in read_json(scratch / "run.json")["inputs"]]
    for name in {entry.name for entry in scratch.iterdir()} | earlier:
        path = (folder / name).resolve()
        ours = name in earlier or (overwrite and (path / "model.json").is_file())
        foreign = path.exists() and not ours and (path.is_dir() or not overwrite)
        if foreign or any(source.is_relative_to(path) for source in inputs):
            raise StargeoError(f"the run would replace {folder / name}: choose another folder")
