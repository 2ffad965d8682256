"""Data with next to nothing in it gives every method a sane answer, or a clear refusal."""

import numpy as np
import pytest
from inputs.tiny import GP_METHODS, METHODS, as_classes, classifies, fit, survey

import stargeo
from stargeo import StargeoError
from stargeo.data.splits.roles import Role
from stargeo.experiment.evaluation import evaluate
from stargeo.reporting.score_table import score_table

FRAME = survey(60)
NEED_FEATURES = ("base", "covid_gan", "maml", "ridge", "star_h", "star_m", "svann")
LAYOUTS = {
    "one site": FRAME.assign(x=5.0, y=5.0),
    "fifteen rows on a line": FRAME[:15].assign(y=0.0),
    "no features": FRAME[["x", "y", "value"]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("method", METHODS)
def test_values_stay_near_the_data(method, layout):
    frame = LAYOUTS[layout]
    if layout == "no features" and method in NEED_FEATURES:
        with pytest.raises(StargeoError, match=r"no features.*method=star_gp"):
            fit(method, frame)
        return
    table = stargeo.predict(fit(method, frame).model, frame)
    values = frame["value"]
    assert (table["prediction"] - values.mean()).abs().max(skipna=False) < 2 * np.ptp(values)
    if method in GP_METHODS:
        assert table["sd"].between(0, 10 * np.ptp(values), inclusive="neither").all()


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_target_is_predicted_in_any_units(method):
    for constant in (0.1, 3e-9):
        table = stargeo.predict(fit(method, FRAME.assign(value=constant)).model, FRAME)
        np.testing.assert_allclose(table["prediction"], constant, rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_classes_with_one_row_or_none_in_training(method, tmp_path):
    frame = as_classes(FRAME.assign(y=0.0))
    if not classifies(method):
        with pytest.raises(StargeoError, match=r"is for regression.*choose another method"):
            fit(method, frame)
        return
    frame.loc[:9, "value"] = [f"rare {number}" for number in range(10)]
    trial = fit(method, frame)
    assert len(np.unique(trial.train.target)) < 12
    shares = stargeo.predict(trial.model, frame).filter(like="p_")
    assert shares.shape == (60, 12)
    np.testing.assert_allclose(shares.sum(axis=1, skipna=False), 1, atol=1e-4)
    table = score_table(evaluate(trial), Role.TEST).set_index("class")
    tested = frame["value"][trial.rows(Role.TEST)].value_counts()
    for name in frame["value"].unique():
        assert table.loc[name, "support"] == tested.get(name, 0)


@pytest.mark.parametrize("method", METHODS)
def test_an_overflowing_loss_ends_in_finite_scores_or_its_cause(method, tmp_path):
    frame = FRAME.copy()
    frame.loc[fit("ridge", FRAME).rows(Role.VAL)[0], "a"] = 1e25
    try:
        scores = evaluate(fit(method, frame)).scores(Role.TEST)
    except StargeoError as error:
        assert "look for extreme" in str(error)
    else:
        assert all(stage["rmse"] < 10 for stage in scores.values())
