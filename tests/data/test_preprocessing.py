import numpy as np
import pandas as pd
import pytest

from stargeo.data.preprocessing import Preprocessor


@pytest.mark.parametrize("seed", range(3))
def test_gaps_are_bridged_as_numpy_interpolates(seed):
    random = np.random.default_rng(seed)
    series = random.normal(500, 40, (60, 7, 3)).astype(np.float32)
    series[random.random(series.shape) < 0.5] = np.nan
    series[0, :, 1] = np.nan
    fitted = Preprocessor.fit(series, list("abc"), 7)
    np.testing.assert_allclose(fitted.scale, np.nanstd(series, axis=(0, 1)), rtol=1e-5)
    filled = fitted.transform(series.copy()) * fitted.scale + fitted.offset
    for row, band in np.ndindex(60, 3):
        seen = np.flatnonzero(np.isfinite(series[row, :, band]))
        wanted = (
            np.interp(range(7), seen, series[row, seen, band])
            if len(seen)
            else np.nanmean(series[..., band])
        )
        np.testing.assert_allclose(filled[row, :, band], wanted, rtol=1e-5)


def test_text_empty_cells_and_constants():
    train = pd.DataFrame(
        {
            "flat": 7.0,
            "soil": ["clay", "sand", "sand", "sand"],
            "time": 1e12 + np.array([0, 0, 2, 2]),
        }
    )
    new = pd.DataFrame({"flat": [9.0, 7.0], "soil": ["peat", "clay"], "time": [1e12 + 3, np.nan]})
    fitted = Preprocessor.fit(train, list(train), 1)
    assert fitted.names == ["flat", "time", "soil=clay", "soil=sand"]
    assert fitted.transform(new).tolist() == [[0, 2, 0, 0], [0, 0, 0.75, -0.75]]
    assert fitted.repairs(new) == {"empty_cells": {"time": 1}, "unseen_categories": {"soil": 1}}
