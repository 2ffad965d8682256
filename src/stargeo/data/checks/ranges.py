"""The values that training saw, and the signs that new ones are in other units."""

from dataclasses import dataclass

import numpy as np

from stargeo.core.compiled import compiled

MOST_VALUES = 100_000  # of each feature, for its quantiles
LEVELS = np.array([0, 0.001, 0.05, *np.linspace(0.1, 0.9, 9), 0.95, 0.999, 1])
MEDIAN = len(LEVELS) // 2
# Distances beyond the training range, in widths of that range.
FAR, VERY_FAR, WILD = 0.6, 3, 100
FEWEST_ROWS = 5  # Any one row may be extreme, so fewer than these must lie very far out.
FEWEST_FOR_OFFSET = 30
FACTOR = 2.2  # Values that are this many times larger or smaller may be in other units.
COUNTS_AHEAD = 5  # A week or year number may go on for this many more.

Mismatch = tuple[int, str] | None  # a feature that seems to be in other units, and why


@dataclass(frozen=True)
class Ranges:
    """Each feature's values in training, over all steps. NaN for a feature that had none."""

    quantiles: np.ndarray  # (`LEVELS`, features)
    sizes: np.ndarray  # (3, features): the least, a small and a large magnitude, apart from 0
    step: np.ndarray  # the least difference between two values
    centre: np.ndarray  # the median; for imagery, of the whole scene and not just its labels

    @classmethod
    def of(cls, *parts: np.ndarray) -> "Ranges":
        """Learn from some (rows, steps, features)."""
        _, n_steps, n_features = parts[0].shape
        quantiles, sizes = np.full((len(LEVELS), n_features), np.nan), np.zeros((3, n_features))
        step, stride = np.zeros(n_features), sum(map(len, parts)) * n_steps // MOST_VALUES + 1
        some = np.concatenate([part[::stride] for part in parts])
        for feature in range(n_features):
            if len(known := np.sort(finite(some[..., feature]))):
                # Rounded outwards, so that the range of a small sample is all of it.
                places = LEVELS * (len(known) - 1)
                places = np.where(LEVELS < 0.5, np.floor(places), np.ceil(places))
                quantiles[:, feature] = known[places.astype(int)]
                if len(rises := np.diff(np.unique(known))):
                    step[feature] = rises.min()
                    sizes[:, feature] = np.quantile(np.abs(known[known != 0]), [0, 0.1, 0.9])
        quantiles[[0, -1]] = span_of(np.concatenate([span_of(part) for part in parts])[:, None])
        return cls(quantiles, sizes, step, quantiles[MEDIAN])

    @property
    def varies(self) -> np.ndarray:
        """Which features a model can have learnt from."""
        return self.quantiles[-1] > self.quantiles[0]

    def wild_bounds(self) -> np.ndarray:
        """Return the values below and above which not even a single row is believable."""
        low, high = self.quantiles[[0, -1]]
        return np.array([low - WILD * (high - low), high + WILD * (high - low)])

    def mismatch(self, values: np.ndarray, judged: np.ndarray) -> Mismatch:
        """Return the first of the `judged` features that seems to be in other units, and why."""
        features = np.flatnonzero(judged).tolist()
        for feature in features:
            if self._is_far(values[..., feature], feature) or self._is_tiny(values, feature):
                return feature, self._compared(values, feature)
        found = {f: known for f in features if len(known := finite(values[..., f]))}
        if len(found) < 2 or len(values) < FEWEST_FOR_OFFSET:
            return None
        return self._common_offset(values, found) or self._common_factor(values, found)

    def _is_far(self, series: np.ndarray, feature: int) -> bool:
        low, high = self.quantiles[[1, -2], feature]
        if low == high:  # Nearly all rows share one value, and the others make the range.
            low, high = self.quantiles[[0, -1], feature]
        beyond = np.maximum(low - series, series - high)
        beyond[beyond <= COUNTS_AHEAD * self.step[feature]] = 0
        beyond, known = beyond / (high - low), np.isfinite(series)
        if known.any(axis=1).sum() < FEWEST_ROWS:
            return bool((beyond > VERY_FAR).sum() > known.sum() / 2)
        # One date, or one part of a mosaic, can be in other units too.
        very_far = (beyond > VERY_FAR).sum(axis=0)
        in_part = (very_far >= FEWEST_ROWS) & (very_far > known.sum(axis=0) / 10)
        # Amounts cannot go below zero, so a small fraction of the least one is far too.
        is_shrunk = (series > 0) & (series < low / FACTOR) & (beyond > 0)
        return bool(((beyond > FAR) | is_shrunk).sum() > known.sum() / 2 or in_part.any())

    def _is_tiny(self, values: np.ndarray, feature: int) -> bool:
        """Reflectance can lie within the range of DN, but it takes up none of it."""
        sizes = np.abs(finite(values[..., feature]))
        if np.count_nonzero(sizes) <= len(sizes) / 2:
            return False
        least, small, large = self.sizes[:, feature]
        if len(values) < FEWEST_ROWS:
            # Of values about zero, any one may be tiny.
            one_sided = self.quantiles[2, feature] * self.quantiles[-3, feature] >= 0
            return bool(one_sided and sizes.max() < min(least / 2, small / 20, large / 50))
        return bool(np.quantile(sizes, 0.99) < min(small / 5, large / 50))

    def _common_offset(self, values: np.ndarray, found: dict[int, np.ndarray]) -> Mismatch:
        """DN + 1000 overlaps the range of DN, but no change of land cover moves all bands alike."""
        now = np.column_stack([np.quantile(known, [0.05, 0.5, 0.95]) for known in found.values()])
        low, high = self.quantiles[[2, -3]][:, list(found)]
        shifts = now - [low, self.centre[list(found)], high]
        shift = np.median(shifts[1])
        is_alike = np.abs(shifts - shift) < abs(shift) / 3
        feature = self._mostly_outside(found) if len(found) > 2 else None
        # Two features can move alike by chance, but hardly with both of their tails.
        if feature is None and is_alike.all() and abs(shift) > 0.4 * (high - low).min():
            feature = list(found)[(high - low).argmin()]
        if feature is None or is_alike[1].mean() < 0.8:
            return None
        others = f", and the other features have moved by about {shift:+.3g} too"
        return feature, self._compared(values, feature) + others

    def _common_factor(self, values: np.ndarray, found: dict[int, np.ndarray]) -> Mismatch:
        """8-bit values lie within the range of DN, but no land cover darkens all bands alike."""
        medians = np.array([np.median(known) for known in found.values()])
        centres, feature = self.centre[list(found)], self._mostly_outside(found)
        if feature is None or (medians <= 0).any() or (centres <= 0).any():
            return None
        logs = np.log(medians / centres)
        common = np.median(logs)
        if abs(common) < np.log(FACTOR) or (np.abs(logs - common) < abs(common) / 5).mean() < 0.8:
            return None
        others = f", and the other features are about {np.exp(common):.2g} times theirs too"
        return feature, self._compared(values, feature) + others

    def _mostly_outside(self, found: dict[int, np.ndarray]) -> int | None:
        """Return a feature whose values mostly lie outside the central 90% of training's."""
        for feature, known in found.items():
            low, high = self.quantiles[[2, -3], feature]
            if ((known < low) | (known > high)).mean() > 0.6:
                return feature
        return None

    def _compared(self, values: np.ndarray, feature: int) -> str:
        low, high = np.quantile(finite(values[..., feature]), [0.05, 0.95])
        usual_low, usual_high = self.quantiles[[2, -3], feature]
        return (
            f"is mostly {low:.4g} to {high:.4g}, where in training it was mostly "
            f"{usual_low:.4g} to {usual_high:.4g}"
        )


def finite(values: np.ndarray) -> np.ndarray:
    """Return the values that are present, as one row."""
    return values[np.isfinite(values)]


def span_of(values: np.ndarray) -> np.ndarray:
    """Return each feature's lowest and highest value, as two rows, or NaN if it has none."""
    ends = _ends(values)
    return np.where(np.isfinite(ends), ends, np.nan)


@compiled
def _ends(values: np.ndarray) -> np.ndarray:
    n_rows, n_steps, n_features = values.shape
    ends = np.full((2, n_features), np.inf)
    ends[1] = -np.inf
    for row in range(n_rows):
        for step in range(n_steps):
            for feature in range(n_features):
                value = values[row, step, feature]
                if np.isfinite(value):
                    ends[0, feature] = min(ends[0, feature], value)
                    ends[1, feature] = max(ends[1, feature], value)
    return ends
