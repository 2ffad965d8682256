"""A table's target column, as values to regress on or as classes."""

import numpy as np
import pandas as pd

from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError
from stargeo.core.names import listed, natural, words
from stargeo.core.samples import Task
from stargeo.data.dataset import MOST_CLASSES
from stargeo.data.table.cells import NO_VALUE, CellReader, is_whole

MOST_LIKELY_CODES = 255  # More distinct whole numbers are amounts, unless they repeat like codes.
CODE_WORDS = {"class", "code", "label", "type", "category", "id"}


def read_target(cells: CellReader, name: str, task: Task | None) -> tuple[Task, pd.Series]:
    """Return the task, and every row's target as a number or as text, with NaN where empty."""
    if task not in (None, "regression", "classification"):
        raise StargeoError(f"dataset.task is '{task}': choose regression or classification")
    if task == "regression":
        return task, pd.Series(cells.numbers(name, ", or set dataset.task=classification"))
    top = cells.frame[name].dropna().head(100).astype("str")
    if cells.kind(name) != "number" or top.str.fullmatch("(?i)true|false").any():
        return "classification", cells.categories(name, empty=NO_VALUE)
    if task == "classification":
        return task, numbers_if_all(cells.categories(name, empty=NO_VALUE))
    values = pd.Series(cells.numbers(name, ", or set dataset.task=classification"))
    if _may_be_codes(values.dropna(), name):
        kind = "whole numbers" if is_whole(values.to_numpy()) else "few distinct numbers"
        raise StargeoError(
            f"the target '{name}' holds {kind}, which may be classes or amounts: "
            "set dataset.task=classification or dataset.task=regression"
        )
    return "regression", values


def numbers_if_all(labels: pd.Series) -> pd.Series:
    """Return labels as numbers if every one is a number, and else as the text that they are."""
    numbers = pd.to_numeric(labels, errors="coerce").astype(float)
    are_numbers = numbers.count() == labels.count() and np.isfinite(numbers.dropna()).all()
    return numbers if are_numbers else labels


def _may_be_codes(values: pd.Series, name: str) -> bool:
    n_distinct, named = values.nunique(), not CODE_WORDS.isdisjoint(words(name)[-1:])
    if not 0 < n_distinct <= MOST_CLASSES:
        return False
    if is_whole(values.to_numpy()):
        return n_distinct <= MOST_LIKELY_CODES or named or len(values) >= 2 * n_distinct
    # Some legends number their classes 1.1, 1.2, 2.1 and so on.
    return 1 < n_distinct <= min(MOST_LIKELY_CODES if named else 12, len(values) / 5)


def encode_classes(labels: pd.Series, name: str) -> tuple[np.ndarray, Classes]:
    """Return `number_classes` of a table's labelled rows, unless they cannot be classes."""
    found = labels.unique()
    if len(found) < 2:
        raise StargeoError(
            f"the target '{name}' has one class, {listed(found)}: classification needs two or more"
        )
    if len(found) > MOST_CLASSES or len(found) > max(20, 0.9 * len(labels)):
        raise StargeoError(
            f"the target '{name}' has {len(found):,} classes in {len(labels):,} rows (at most "
            f"{MOST_CLASSES:,}, and they must repeat): group them, or set dataset.task=regression"
        )
    return number_classes(labels)


def number_classes(labels: pd.Series) -> tuple[np.ndarray, Classes]:
    """Return each label's class index, -1 where it is empty, and the classes in natural order.

    Tables and shapes on imagery both come here, so that one file gives the same codes either way.
    """
    found, are_numbers = labels.dropna().unique(), labels.dtype.kind == "f"
    values = sorted(found) if are_numbers else sorted(found, key=natural)
    names = [f"{value:.15g}" for value in values] if are_numbers else values
    codes = list(range(1, len(names) + 1))
    if pd.Series(names).str.fullmatch(r"-?[0-9]{1,15}").all():
        own = [int(label) for label in names]
        codes = own if len(set(own)) == len(own) else codes
    return pd.Index(values).get_indexer(labels).astype(np.int64), Classes(names, codes)
