"""What labels on imagery leave in doubt: whether they are classes, and which mean unlabelled."""

import re
from collections.abc import Sequence

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.core.names import words
from stargeo.core.samples import Task
from stargeo.data.raster.declared import is_vouched_for
from stargeo.data.raster.labels import Labels
from stargeo.data.table.target import MOST_LIKELY_CODES

WHITE = 0xFFFFFF  # in a picture of labels, whose colours are read as 0xRRGGBB
BACKGROUNDS = np.array([
    0, -1, -9, -99, -128, -999, -9999, -99999, -32767, -32768, -(2**31), 99, 127, 255, 999, 9999,
    32767, 65535, WHITE, 2**31 - 1, 2**32 - 1,
])  # fmt: skip
FEW_CODES = 20
MOST_RUNS_TO_JUDGE = 1_000_000
_CLASS_COLUMN = re.compile(
    r"(class|klasse|classe|clase|label|code|category|cat|type|crop|species|land(cover|use)|lulc|lc|"
    r"cdl|nlcd|clc)+(id|no|num|number|value|int)?|m?cid"
)


def task_of_raster(labels: Labels, name: str, genuine: Sequence[str], marks_gaps: bool) -> Task:
    """Tell class codes from amounts, where there is no doubt."""
    proper = labels.where(~np.isin(labels.values, BACKGROUNDS[BACKGROUNDS != 0]))
    if task := _task_of_numbers(proper.values, proper.lengths):
        return task
    proper = proper.where(proper.values != 0)
    codes = np.unique(proper.values)
    # Legends are numbered from near 1. Amounts that were measured by field seldom are.
    is_legend = len(codes) <= FEW_CODES and (len(codes) <= 5 or 0 <= codes[0] <= 11)
    if is_legend and not (codes % 1).any() and _lie_in_patches(proper, codes):
        return "classification"
    # A background is the graver fault, and one that stands out among amounts does so anywhere.
    refuse_background(labels, "regression", name, genuine, marks_gaps)
    raise _task_in_doubt(name, labels.values)


def task_of_column(values: np.ndarray, column: str, name: str) -> Task:
    """Tell class codes from amounts among the numbers that shapes carry."""
    values = values[np.isfinite(values)]
    says_classes = _CLASS_COLUMN.fullmatch("".join(words(column))) and not (values % 1).any()
    task = "classification" if says_classes else _task_of_numbers(values, np.ones(len(values)))
    if task is None:
        raise _task_in_doubt(f"'{column}' of {name}", values)
    return task


def _task_of_numbers(values: np.ndarray, counts: np.ndarray) -> Task | None:
    fractional = values % 1 != 0
    if fractional.any():
        # Class codes that were resampled by averaging have fractions at their edges only.
        is_code = ~fractional & (values != 0)
        is_blurred = counts[is_code].sum() > counts[fractional].sum()
        return None if is_blurred and len(np.unique(values[is_code])) <= FEW_CODES else "regression"
    n_distinct = len(np.unique(values))
    if n_distinct > MOST_LIKELY_CODES:
        return "regression"
    return "classification" if n_distinct <= 2 else None


def _lie_in_patches(labels: Labels, codes: np.ndarray) -> bool:
    """Say whether codes form patches that meet in any order, unlike the contours of a surface."""
    if len(codes) <= 2:
        return True
    labels = labels.where(slice(MOST_RUNS_TO_JUDGE))
    ranks = np.searchsorted(codes, labels.values)
    touching = labels.starts[:-1] + labels.lengths[:-1] == labels.starts[1:]
    left, right = ranks[:-1][touching], ranks[1:][touching]
    n_same = len(labels) - len(ranks)
    by_chance = ((np.bincount(ranks, labels.lengths) / len(labels)) ** 2).sum()
    if n_same <= max(len(ranks) / 4, (n_same + len(left)) * (by_chance + (1 - by_chance) / 4)):
        return False
    if len(codes) <= 4 or (left != right).sum() < len(ranks) / 2:  # Fields that lie apart.
        return True
    shuffled = np.random.default_rng(0).choice(ranks, len(left))
    jumps, at_random = (np.abs(left - other)[left != other] for other in (right, shuffled))
    return bool(jumps.mean() > 0.6 * at_random.sum() / max(len(at_random), 1))


def _task_in_doubt(name: str, values: np.ndarray) -> StargeoError:
    return StargeoError(
        f"{name} holds {len(np.unique(values)):,} different numbers from {values.min():g} to "
        f"{values.max():g}, which may be classes or amounts: set dataset.task=classification or "
        "dataset.task=regression"
    )


def refuse_background(
    labels: Labels, task: Task, name: str, genuine: Sequence[str], marks_gaps: bool
) -> None:
    """Refuse a raster's values that may mean unlabelled.

    `marks_gaps` says that some pixels are unlabelled already, which speaks for a 0 being meant.
    """
    judge = _doubted_classes if task == "classification" else _doubted_values
    _refuse(judge(labels, marks_gaps), name, genuine)


def refuse_blank_colours(
    labels: Labels, name: str, genuine: Sequence[str], marks_gaps: bool
) -> None:
    """Refuse a picture's black or white. Its other codes are colours: 255 is pure blue."""
    doubted = [code for code in _doubted_classes(labels, marks_gaps) if code in (0, WHITE)]
    _refuse(doubted, name, genuine)


def refuse_gap_classes(values: np.ndarray, name: str, genuine: Sequence[str]) -> None:
    """Refuse shapes' classes that may mean unlabelled. Nobody draws a background, so 0 is meant."""
    codes = np.unique(values[np.isfinite(values)])
    doubted = codes[np.isin(codes, BACKGROUNDS) & (codes != 0)]
    if len(codes) == 2:  # -1 and 1, or 0 and 255, are ways to write no and yes.
        doubted = doubted[~np.isin(doubted, (-1, 255))]
    _refuse(doubted.tolist(), name, genuine)


def _doubted_classes(labels: Labels, marks_gaps: bool) -> list[float]:
    codes = np.unique(labels.values)
    counts = np.bincount(np.searchsorted(codes, labels.values), labels.lengths)
    doubted = np.isin(codes, BACKGROUNDS)
    if marks_gaps:
        prevails = counts > 1.5 * counts[codes != 0].max(initial=0)
        doubted &= (codes != 0) | (prevails & (len(codes) > 2))
    elif len(codes) > 2:  # Any number can be a background, if it is set apart and prevails.
        doubted[-1] |= counts[-1] > 0.6 * counts.sum() and codes[-1] > codes[-2] + 1
    return codes[doubted].tolist()


def _doubted_values(labels: Labels, marks_gaps: bool) -> list[float]:
    """Return usual backgrounds that lie apart from the other values, or are far commoner."""
    is_usual = np.isin(labels.values, BACKGROUNDS)
    rest, doubted = labels.where(~is_usual), []
    for code in np.unique(labels.values[is_usual]).tolist() if len(rest) else []:
        count = labels.lengths[labels.values == code].sum()
        gaps = np.abs(rest.values - code)
        beside = rest.lengths[gaps == gaps.min()].sum()
        is_likely_meant = rest.values.min() < code < rest.values.max() if code else marks_gaps
        least = len(labels) * ((0.25 if code else 0.5) if is_likely_meant else 0.01)
        if gaps.min() > np.ptp(rest.values) > 0 or count > max(3 * beside + 5, least):
            doubted.append(code)
    return doubted


def _refuse(doubted: list[float], name: str, genuine: Sequence[str]) -> None:
    codes = [f"{code:.0f}" for code in doubted if not is_vouched_for(code, genuine)]
    if codes:
        typed = codes[0] if len(codes) == 1 else f"[{','.join(codes)}]"
        said = " and ".join(codes).replace(str(WHITE), f"white ({WHITE})")
        raise StargeoError(
            f"{name} holds {said}, which may mean unlabelled: set dataset.label_nodata={typed} if "
            f"so, or dataset.genuine={typed} for a true class or value"
        )
