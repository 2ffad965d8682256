"""Making sure that the labels which test a transfer did not train its model."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from stargeo.config import Config
from stargeo.core.errors import StargeoError
from stargeo.data.dataset import Dataset
from stargeo.data.splits.roles import Role
from stargeo.experiment.trial import Trial
from stargeo.storage.fingerprints import file_digest
from stargeo.storage.records import read_record

# With these loaders, the files and the keys below settle which labels are read.
WHOLE_FILE_LOADERS = ("stargeo.data.table.loader.load", "stargeo.data.raster.loader.load")
LABEL_KEYS = ("_target_", "target", "layer")


def require_distinct(keys_a: Config, a: Dataset, keys_b: Config, b: Dataset) -> None:
    """Refuse a region B that is region A."""
    if _has_same_labels(keys_a, map(file_digest, a.files), keys_b, b):
        raise StargeoError("transfer.to gives the same labels, so B would be A: give B's own keys")


def require_unseen(run: Path, keys_a: Config, keys_b: Config, b: Dataset, half: str | None) -> None:
    """Refuse a run on B's very data set, unless it kept all of B's labels for testing."""
    has_record = (run / "run.json").exists()  # A model may be shared without its run.json.
    record = read_record(run) if has_record else {"inputs": {}, "config": {}}
    if not _has_same_labels(keys_a, record["inputs"].values(), keys_b, b):
        return
    earlier = record["config"].get("transfer")
    is_way_back = earlier and earlier["to"] and keys_b == record["config"]["dataset"]
    if not earlier or is_way_back or earlier["share"] > 0 or earlier["half"] not in (None, half):
        raise StargeoError(
            f"{run} learnt from labels of this data set, which would now test it: set `dataset` to "
            "region B, or start from a run with transfer.share=0"
        )


def shared_places(a: Trial, b: Trial) -> int:
    """Count B's test rows that lie where A's training rows do, as is fair for another date."""
    if b.data.simulated or not a.data.space.crs or a.data.space.crs != b.data.space.crs:
        return 0
    trained, tested = a.train.coords, b.data.coords[b.rows(Role.TEST)]
    near = ((tested >= trained.min(axis=0)) & (tested <= trained.max(axis=0))).all(axis=1)
    return int(np.isin(tested[near] @ [1, 1j], trained @ [1, 1j]).sum()) if near.any() else 0


def _has_same_labels(keys_a: Config, digests_a: Iterable[str], keys_b: Config, b: Dataset) -> bool:
    """Go by the files' contents where they decide, as one file can have many paths."""
    return keys_a == keys_b or (
        keys_b["_target_"] in WHOLE_FILE_LOADERS
        and all(keys_a.get(key) == keys_b.get(key) for key in LABEL_KEYS)
        and set(map(file_digest, b.files)) <= set(digests_a)
    )
