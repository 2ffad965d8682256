"""What `method=auto` promises, on planted data."""

import numba
import numpy as np
import pandas as pd
import pytest
from inputs.tiny import survey

import stargeo
from stargeo.data.table import from_frame
from stargeo.experiment.trial import Log, load_and_fit
from stargeo.methods.stacking import folds

SHORT = "training.epochs=30"


def fitted(frame, *overrides, **settings):
    task = "regression" if frame["value"].dtype.kind == "f" else "classification"
    config = stargeo.compose("method=auto", "split.test=0", *overrides)
    return load_and_fit(config, Log(), from_frame(frame, target="value", task=task, **settings))


def skewed(n_rows, seed):
    """Return catches that are often 0, and whose spread grows with their level."""
    frame, random = survey(n_rows, seed), np.random.default_rng(seed)
    level = frame["a"] + np.sin(frame["x"] / 150)
    catch = np.exp(level + random.normal(0, 0.4, n_rows))
    return frame.assign(value=np.where(level + random.normal(0, 0.3, n_rows) > -0.5, catch, 0))


@pytest.fixture(scope="module")
def catches():
    return fitted(skewed(250, 0), SHORT)


def test_it_beats_each_baseline_and_its_quantiles_hold_on_new_rows(catches):
    model, new = catches.model, skewed(1500, 1)
    table = stargeo.predict(model, new.drop(columns="value"), quantiles=[0.1, 0.9], exceed=0)
    assert table[["lower", "q_0.1"]].min(axis=None) == 0
    assert (new["value"] <= table["q_0.9"]).mean() == pytest.approx(0.9, abs=0.04)
    assert table["p_exceed"].mean() == pytest.approx((new["value"] > 0).mean(), abs=0.06)
    # A median, or a mean on the log scale, would fall short by a quarter or more.
    assert table["prediction"].mean() == pytest.approx(new["value"].mean(), rel=0.15)
    samples = model.samples(new[["a", "b"]], new[["x", "y"]].to_numpy())
    errors = {
        stage.label: np.abs(model.predict(samples, stage).prediction - new["value"]).mean()
        for stage in model.method.stages()
    }
    assert errors["auto"] < min(
        errors[name] for name in ("nearest label", "plain forest", "linear")
    )
    assert model.method.summary()["warp"] != "none"


def test_the_nearest_label_is_copied_as_it_is(catches):
    model, known, new = catches.model, skewed(250, 0), skewed(50, 1)
    nearest, places = model.method.stages()[0], new[["x", "y"]].to_numpy()
    closest = np.linalg.norm(places[:, None] - known[["x", "y"]].to_numpy(), axis=2).argmin(axis=1)
    found = model.predict(model.samples(new[["a", "b"]], places), nearest).prediction
    np.testing.assert_allclose(found, known["value"][closest], rtol=1e-4, atol=1e-6)
    held_out = model.answer(nearest.unseen).prediction
    assert np.abs(held_out[:, None] - known["value"].to_numpy()).min(axis=1).max() < 1e-4


def test_every_row_is_out_of_fold_once_and_the_weights_add_up(catches):
    method = catches.model.method
    assert list(method.out_of_fold.rows) == list(range(250))
    for level in method.summary()["weights_by_distance"]:
        assert sum(level["weights"].values()) == pytest.approx(1, abs=1e-3)


def test_far_from_the_labels_no_member_needs_labels_near_and_intervals_are_wider(catches):
    method, new = catches.model.method, skewed(200, 2)
    beyond = method.summary()["weights_by_distance"][-1]["weights"]
    assert beyond["spatial forest"] == beyond["residual forest"] == beyond["nearest label"] == 0
    near, far, farther = (
        stargeo.predict(catches.model, new.assign(x=new["x"] + shift), extrapolate=True)
        for shift in (0, 2e4, -4e4)
    )
    assert far["sd"].median() > 1.2 * near["sd"].median()
    np.testing.assert_allclose(far["prediction"], farther["prediction"], rtol=0.01, atol=0.01)


def test_out_of_fold_scores_of_noise_are_those_of_chance():
    """With few rows and many features, weights or kernels that saw a row would flatter it."""
    gains = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(40, 13)), columns=[*"abcdefghijxy", "value"])
        trial = fitted(frame, "method.members=[gp]")
        target = trial.train.join(trial.val).target
        gains.append(
            np.mean((trial.model.method.unseen.outputs[:, 0] - target) ** 2) / target.var()
        )
    assert np.mean(gains) > 0.98


def test_polygons_that_cluster_by_class_leave_no_blobs():
    random = np.random.default_rng(0)
    plot = np.repeat(np.arange(24), 15)
    centres = np.column_stack([np.arange(24) % 3 * 400, np.zeros(24)]) + random.random((24, 2)) * 90
    frame = pd.DataFrame(centres[plot] + random.normal(size=(360, 2)), columns=["x", "y"])
    frame[["a", "b"]] = np.eye(3)[plot % 3, :2] * 3 + random.normal(size=(360, 2))
    frame = frame.assign(plot=plot, value=np.array(list("pqr"))[plot % 3])
    model = fitted(frame, "method.members=[linear,spatial_forest]", features=["a", "b"]).model
    # Rows that look like the first class, between the polygons of the second and the third.
    new = pd.DataFrame({"x": 650.0, "y": np.linspace(300, 500, 20), "a": 3.0, "b": 0.0})
    assert set(stargeo.predict(model, new, extrapolate=True)["prediction"]) == {"p"}


@pytest.mark.parametrize("has_classes", [False, True])
def test_on_large_data_validation_rows_weigh_and_then_train(has_classes, monkeypatch):
    monkeypatch.setattr(folds, "MOST_GROUPS_TO_CROSS_FIT", 100)
    monkeypatch.setattr(folds, "AMPLE_VAL_GROUPS", 20)
    frame = survey(300)
    if has_classes:
        frame["value"] = np.random.default_rng(0).choice(list("pqr"), 300)
    trial = fitted(frame, SHORT, "method.members=[spatial_forest,boosted_trees,star_gp]")
    method = trial.model.method
    assert list(method.out_of_fold.rows) == list(range(240, 300))
    [forest] = [stage for stage in method.stages() if stage.label == "spatial forest"]
    held_out, learnt = (
        method.setup.likelihood.row_losses(each.outputs, trial.val.target).mean()
        for each in (forest.held_out(trial.val), forest.predict(trial.val))
    )
    assert learnt < 0.99 * held_out


def test_the_fit_is_the_same_on_any_number_of_threads(monkeypatch):
    frame, states = survey(60), []
    for count in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", count)
        trial = fitted(frame, SHORT, "method.members=[gp,residual_forest,boosted_trees,networks]")
        states.append([trial.model.method.state(), trial.model.method.unseen.state()])
    np.testing.assert_equal(*states)


def test_a_budget_of_nothing_leaves_the_baselines():
    summary = fitted(survey(40), "method.budget=0").model.method.summary()
    assert list(summary["weights"]) == ["nearest label", "kriging", "plain forest"]
    assert summary["dropped"]["GP"] == "over the budget"


def test_a_slow_member_that_earns_nothing_is_dropped_after_one_fold():
    frame = survey(400).assign(value=lambda f: np.sin(f["x"] / 90) + np.cos(f["y"] / 70))
    dropped = fitted(frame, SHORT, "method.budget=7").model.method.summary()["dropped"]
    assert "first fold" in dropped["networks"]


def test_percentages_stay_within_the_range_that_is_given():
    frame = survey(60).assign(value=lambda f: (40 + 15 * f["a"] + f["b"]).clip(20, 60))
    model = fitted(frame, "method.members=[linear]", "method.range=[20,60]").model
    table = stargeo.predict(model, survey(200, 1), quantiles=[0.001, 0.999])
    assert (table["q_0.001"].min(), table["q_0.999"].max()) == (20, 60)


@pytest.mark.parametrize(
    ("n_rows", "override", "message"),
    [
        (11, "seed=0", "needs 12 training and validation rows"),
        (40, "method.members=[gpp]", "did you mean 'gp'"),
        (40, "method.range=[0,null]", "beyond method.range"),
        (40, "method.range=[0]", "needs two ends"),
    ],
)
def test_a_mistake_is_refused_in_one_line(n_rows, override, message):
    with pytest.raises(stargeo.StargeoError, match=message):
        fitted(survey(n_rows), override)
