"""A fit has learnt something, or the run stops."""

import numpy as np
import pandas as pd
import pytest

import stargeo
from stargeo import StargeoError
from stargeo.data.table import from_frame
from stargeo.experiment.trial import Log, load_and_fit
from stargeo.models.building import seeded
from stargeo.models.networks import dnn
from stargeo.training import CrossEntropy, Examples, Job, TrainingSettings, forward, train_networks


def survey(n=300):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((n, 3)), columns=["x", "y", "a"])
    return frame.assign(z=np.sin(5 * frame.x) + frame.a + random.normal(0, 0.1, n))


def fit(frame, *words):
    return load_and_fit(stargeo.compose(*words), Log(), from_frame(frame, target="z"))


@pytest.mark.parametrize("engine", ["fused", "autograd"])
def test_a_new_network_learns_even_if_validation_rows_disagree(engine):
    features = np.random.default_rng(0).normal(size=(600, 2)).astype(np.float32)
    labels = (features[:, 0] > 0) != (np.arange(600) >= 500)
    loss = CrossEntropy(labels.astype(np.int64))
    train, val = (Examples(features, loss, rows) for rows in np.split(np.arange(600), [500]))
    with seeded(0):
        network = dnn(2, 1, 2, depth=2, width=8)
    settings = TrainingSettings(engine=engine, epochs=40)
    train_networks([Job(network, train, val, 0)], settings, "test")
    assert np.mean(forward(network, features, settings).argmax(axis=1)[:500] == labels[:500]) > 0.7


@pytest.mark.parametrize("method", ["star_h", "star_m", "star_gp", "boosting"])
def test_one_mislabelled_validation_polygon_does_not_stop_the_learning(method):
    random, polygon = np.random.default_rng(0), np.arange(24).repeat(30)
    truth = polygon % 6
    frame = pd.DataFrame(np.eye(6)[truth] + random.normal(0, 0.2, (720, 6))).add_prefix("band_")
    frame[["x", "y"]] = 1000 * random.random((24, 2))[polygon] + random.random((720, 2))
    # Half of the validation polygons look like another class.
    frame["z"] = np.array(list("abcdef"))[np.where(polygon >= 21, truth - 3, truth)]
    frame["split"] = np.where(polygon < 18, "train", "val")
    trial = fit(frame, f"method={method}", "split=column")
    table = stargeo.predict(trial.model, frame[polygon < 18])
    assert np.mean(table.prediction == table.z) > 0.9
    assert table.confidence.median() > 0.6


@pytest.mark.parametrize("method", ["base", "star_h", "star_m", "svann"])
def test_a_fit_that_never_moved_is_refused(method):
    frame = survey().assign(z=lambda frame: np.cos(4 * np.pi * frame.a))
    with pytest.raises(StargeoError, match=r"no better than a constant.*training\.learning_rate"):
        fit(frame, f"method={method}", "training.learning_rate=1e-12")


@pytest.mark.parametrize("method", ["base", "boosting", "ridge", "star_h"])
def test_features_that_never_vary_are_refused(method):
    with pytest.raises(StargeoError, match=r"no better than a constant.*no feature varies"):
        fit(survey().assign(a=0.5, x=1.0, y=2.0), f"method={method}", "split=random")


def test_without_features_the_default_names_a_method_that_works():
    frame = survey().assign(z=lambda frame: frame.z - frame.a).drop(columns="a")
    with pytest.raises(StargeoError, match=r"no features.*method=star_gp"):
        fit(frame)
    table = stargeo.predict(fit(frame, "method=star_gp").model, frame)
    assert np.std(table.prediction - np.sin(5 * table.x)) < 0.1


def test_untrained_folds_make_no_table(tmp_path):
    survey().assign(z=lambda frame: np.cos(4 * np.pi * frame.a)).to_csv(tmp_path / "t.csv")
    words = ["dataset=table", f"dataset.path={tmp_path / 't.csv'}", "dataset.target=z"]
    words += ["method=base", "split=kfold", "split.folds=2", "training.learning_rate=1e-12"]
    with pytest.raises(StargeoError, match=r"2 of 2 jobs failed.*no better than a constant"):
        stargeo.sweep(*words, folder=tmp_path / "sweep")
    assert not (tmp_path / "sweep" / "summary.csv").exists()
