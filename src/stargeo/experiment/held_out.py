"""Scoring predictions of held-out rows a part at a time, as a scene's would not fit in memory."""

from dataclasses import dataclass

import numpy as np

from stargeo.data.dataset import Dataset
from stargeo.inference.answer import LOWER, UPPER, Answer
from stargeo.inference.fitted import FittedModel
from stargeo.methods.interface import Method
from stargeo.methods.prediction import SD
from stargeo.scoring.blocks import N_BLOCKS, spatial_blocks
from stargeo.scoring.metrics import Scores, Sums, as_one_set, law_sums


@dataclass(frozen=True)
class Scored:
    """What is kept of one stage's predictions for some held-out rows."""

    answer: Answer  # without its distributions
    law_sums: Sums  # all that is left of the distributions, by block; empty if it gave none

    @property
    def law_scores(self) -> Scores:
        """The scores of the distributions."""
        return as_one_set(self.law_sums) if self.law_sums else {}


class Scorer:
    """Scores any stage of a model on the same rows."""

    def __init__(self, model: FittedModel, data: Dataset, rows: np.ndarray, by_block: bool) -> None:
        """`rows` are all that may be scored. Without `by_block`, they count as one block."""
        self.model, self.data = model, data
        self.n_blocks = N_BLOCKS if by_block else 1
        self.blocks = np.zeros(len(data.target), np.uint8)  # of each labelled row
        if by_block and len(rows):
            self.blocks[rows] = spatial_blocks(data.space, data.coords, rows)[0]

    def part(self, stage: Method, rows: np.ndarray, answer: Answer) -> Scored:
        """Score a stage's answer for some of the rows."""
        sums = law_sums(self.data.target[rows], answer.law, self.blocks[rows], self.n_blocks)
        # A stack has many stages, and only the last one's intervals are ever shown.
        unshown = [] if stage is self.model.method else [SD, LOWER, UPPER]
        return Scored(answer.lean([*self.model.request.layers, *unshown]), sums)

    def joined(self, parts: list[Scored], order: np.ndarray) -> Scored:
        """Return the parts as one. `order` sorts their rows."""
        each = [part.law_sums for part in parts]
        sums = {name: np.sum([one[name] for one in each], axis=0) for name in each[0]}
        return Scored(Answer.joined([part.answer for part in parts]).take(order), sums)
