"""Scoring predictions of held-out rows a part at a time, as a scene's would not fit in memory."""

from dataclasses import dataclass

import numpy as np

from stargeo.data.dataset import Dataset, SceneData
from stargeo.inference.answer import LOWER, UPPER, Answer
from stargeo.inference.fitted import FittedModel
from stargeo.inference.laws import Shares
from stargeo.methods.interface import Method
from stargeo.methods.prediction import SD
from stargeo.scoring.auc import macro_auc, sampling_chances
from stargeo.scoring.blocks import N_BLOCKS, spatial_blocks
from stargeo.scoring.metrics import Scores, Sums, as_one_set, law_sums

MOST_LISTED = 1_000_000  # pixels of a scene, whose every layer is kept
MOST_LISTED_PROBABILITIES = 20_000_000

Listed = tuple[np.ndarray, Answer]  # labelled rows, and all of their layers


@dataclass(frozen=True)
class Scored:
    """What is kept of one stage's predictions for the validation or the test rows."""

    answer: Answer  # without its distributions
    law_sums: Sums  # of those, by block; empty if it gave none
    law_scores: Scores
    listed: Listed | None  # in the order of the rows


@dataclass(frozen=True)
class Part:
    """The same for some of the rows."""

    answer: Answer
    law_sums: Sums
    ranked: tuple[np.ndarray, np.ndarray] | None  # for the AUC: true classes, and probabilities
    listed: Listed | None


class Scorer:
    """Scores any stage of a model on the same rows."""

    def __init__(
        self, model: FittedModel, data: Dataset, rows: np.ndarray, *, by_block: bool, lists: bool
    ) -> None:
        """`rows` are all that may be scored. Without `by_block`, they count as one block.

        With `lists`, every layer of the last stage is kept for them, or for a sample of a scene's.
        """
        self.model, self.data = model, data
        self.n_blocks = N_BLOCKS if by_block else 1
        # Each of these has a value for every labelled row.
        self.blocks = np.zeros(len(data.target), np.uint8)
        self.is_ranked = np.ones(len(data.target), bool)
        self.is_listed = _listed(data, rows) if lists else None
        if by_block and len(rows):
            self.blocks[rows] = spatial_blocks(data.space, data.coords, rows)[0]
        self.chances = np.ones(len(data.classes.names) if data.classes else 0)
        if data.classes and isinstance(data, SceneData):
            truth = data.target[rows]
            self.chances = sampling_chances(truth, len(self.chances))
            self.is_ranked[rows] = np.random.default_rng(0).random(len(rows)) < self.chances[truth]

    def part(self, stage: Method, rows: np.ndarray, answer: Answer) -> Part:
        """Score a stage's answer for some of the rows."""
        truth, law, ranked = self.data.target[rows], answer.law, self.is_ranked[rows]
        is_last, listed = stage is self.model.method, None
        if is_last and self.is_listed is not None:
            listed = rows[self.is_listed[rows]], answer.without_law().take(self.is_listed[rows])
        # A stack has many stages, and only the last one's intervals are ever shown.
        unshown = [] if is_last else [SD, LOWER, UPPER]
        return Part(
            answer.lean([*self.model.request.layers, *unshown]),
            law_sums(truth, law, self.blocks[rows], self.n_blocks),
            (truth[ranked], law.table[ranked]) if isinstance(law, Shares) else None,
            listed,
        )

    def joined(self, parts: list[Part], order: np.ndarray) -> Scored:
        """Return the parts as one. `order` sorts their rows."""
        each = [part.law_sums for part in parts]
        sums = {name: np.sum([one[name] for one in each], axis=0) for name in each[0]}
        scores = as_one_set(sums) if sums else {}
        if ranked := [part.ranked for part in parts if part.ranked]:
            truth, shares = map(np.concatenate, zip(*ranked, strict=True))
            scores["auc"] = macro_auc(truth, shares, 1 / self.chances[truth])
        listed = None
        if lists := [part.listed for part in parts if part.listed]:
            rows = np.concatenate([some for some, _ in lists])
            listed = np.sort(rows), Answer.joined([one for _, one in lists]).take(np.argsort(rows))
        answer = Answer.joined([part.answer for part in parts]).take(order)
        return Scored(answer, sums, scores, listed)


def _listed(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Mark the labelled rows to list: all of `rows`, unless they are too many of a scene's."""
    n_classes = len(data.classes.names) if data.classes else 1
    most = min(MOST_LISTED, MOST_LISTED_PROBABILITIES // n_classes)
    if isinstance(data, SceneData) and len(rows) > most:
        rows = np.random.default_rng(0).choice(rows, most, replace=False)
    is_listed = np.zeros(len(data.target), bool)
    is_listed[rows] = True
    return is_listed
