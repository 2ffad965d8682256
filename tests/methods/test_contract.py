"""What every method promises, for each task that it takes. A new YAML file joins by itself."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from inputs.tiny import METHODS, classifies, quick, survey
from rasters import read_raster, write_raster

import stargeo
from stargeo import runner
from stargeo.core.quantiles import LEVELS
from stargeo.data.splits.roles import Role
from stargeo.experiment.trial import Log, load_and_fit, load_dataset, split_and_prepare
from stargeo.storage.state_files import read_state, write_state

CASES = [(method, "regression", "points") for method in METHODS]
CASES += [(method, "classification", "points") for method in METHODS if classifies(method)]
# On a few plots, a classifier ends with a second fit, to the validation rows as well.
CASES += [(method, "classification", "plots") for method in ("star_gp", "star_m")]
N_ROWS = 600
NEXT_CLASS = {"high": "low", "low": "middle", "middle": "high"}
# Enough training for STAR to find the two regions, so that its branches are tested too.
LONGER = "training.epochs=30"


@pytest.fixture(scope="module", autouse=True)
def no_pictures():
    """Drawing is most of a tiny run's time, and comes after all that is tested here."""
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            "write_result_maps",
            "write_diagnostics",
            "write_method_files",
            "write_report",
        ):
            patch.setattr(runner, name, lambda *arguments: None)
        yield


def labelled_table(task):
    frame = survey(N_ROWS).assign(part=np.resize(["train", "train", "val", "test"], N_ROWS))
    if task == "classification":
        frame["value"] = pd.qcut(frame["value"], 3, ["low", "middle", "high"]).astype(str)
    return frame


def gathered_in_plots(frame, n_plots=48):
    """Return as many rows, scattered around the first few and with their labels."""
    plot = np.arange(len(frame)) % n_plots
    frame = frame.iloc[plot].reset_index(drop=True).assign(plot=plot)
    frame[["x", "y", "a", "b"]] += np.random.default_rng(0).normal(0, 0.2, (len(frame), 4))
    return frame


def table_overrides(method, task, path, split=("split=column", "split.column=part")):
    roles = "dataset.target=value", f"dataset.task={task}", "dataset.features=[a,b]"
    fitting = quick(method, LONGER)
    if task == "classification":
        fitting = [each for each in fitting if not each.startswith("method.refits")]  # Only GLS.
    return ["dataset=table", f"dataset.path='{path}'", *roles, *split, *fitting]


@dataclass
class Case:
    """A run on a CSV file."""

    frame: pd.DataFrame
    path: Path
    overrides: list[str]

    def __post_init__(self):
        self.frame.to_csv(self.path, index=False)
        self.run = stargeo.run(*self.overrides, folder=self.path.with_name("first"))
        self.trial = self.run.outcome.trial
        self.method = self.trial.model.method
        # The same rows read again, and the same method before its fit.
        config = stargeo.compose(*self.overrides)
        self.unfitted = split_and_prepare(config, load_dataset(config))
        tested = self.frame.iloc[self.trial.rows(Role.TEST)]
        self.new_rows = self.trial.model.samples(tested[["a", "b"]], tested[["x", "y"]].to_numpy())

    def run_with_other_test_labels(self):
        frame, tested = self.frame.copy(), self.trial.rows(Role.TEST)
        labels = frame["value"][tested]
        has_classes = self.trial.data.task == "classification"
        frame.loc[tested, "value"] = labels.map(NEXT_CLASS) if has_classes else 40 - 5 * labels
        frame.to_csv(self.path, index=False)
        return stargeo.run(*self.overrides, folder=self.path.with_name("second"))


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request, tmp_path_factory):
    method, task, layout = request.param
    frame = labelled_table(task)
    frame = gathered_in_plots(frame) if layout == "plots" else frame
    path = tmp_path_factory.mktemp(method) / "survey.csv"
    return Case(frame, path, table_overrides(method, task, path))


def leaves(value):
    """Yield all that nested dicts and lists hold, and require that their keys suit JSON."""
    if isinstance(value, dict):
        assert all(isinstance(key, str) for key in value)
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def arrays(prediction):
    """Return the outputs, and then each layer."""
    return [leaf for leaf in leaves(prediction.state()) if isinstance(leaf, np.ndarray)]


def assert_answers_each_row(prediction, n_rows, n_outputs):
    outputs, *layers = arrays(prediction)
    assert outputs.shape == (n_rows, n_outputs)
    assert all(layer.shape in [(n_rows,), (n_rows, len(LEVELS))] for layer in layers)
    assert all(np.isfinite(array).all() for array in (outputs, *layers))


def assert_same_fit_and_other_scores(first, second):
    one, other = first.outcome.trial, second.outcome.trial
    np.testing.assert_array_equal(one.roles, other.roles)
    assert first.metrics["test"] != second.metrics["test"]
    # The saved model holds the method's state, and also the scaling of features and target.
    np.testing.assert_equal(*(read_state(run.folder / "model") for run in (first, second)))
    assert first.metrics["val"] == second.metrics["val"]


def assert_test_labels_change_nothing(case):
    runs = case.run, case.run_with_other_test_labels()
    assert_same_fit_and_other_scores(*runs)
    tables = [pd.read_csv(run.folder / "predictions.csv").drop(columns="value") for run in runs]
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_each_stage_answers_each_row_and_the_last_is_the_method(case):
    stages, n_outputs = case.method.stages(), case.method.setup.n_outputs
    assert stages[-1] is case.method
    assert len({stage.label for stage in stages}) == len(stages)
    for stage in stages:
        assert_answers_each_row(stage.predict(case.new_rows), len(case.new_rows), n_outputs)
        assert_answers_each_row(stage.held_out(case.trial.val), len(case.trial.val), n_outputs)


def test_a_row_is_predicted_alike_in_any_order_and_any_chunk(case):
    order = np.random.default_rng(0).permutation(len(case.new_rows))
    parts = [case.method.predict(case.new_rows.take(rows)) for rows in np.split(order, [1, 3, 70])]
    whole = arrays(case.method.predict(case.new_rows))
    for expected, *pieces in zip(whole, *map(arrays, parts), strict=True):
        np.testing.assert_allclose(np.concatenate(pieces), expected[order], atol=1e-5)


def test_predict_reads_no_target(case):
    rows = case.trial.train.join(case.trial.val)
    blind = replace(rows, target=np.zeros_like(rows.target))
    np.testing.assert_equal(arrays(case.method.predict(blind)), arrays(case.method.predict(rows)))


def test_fit_leaves_its_inputs_as_they_were(case):
    np.testing.assert_equal(vars(case.trial.train), vars(case.unfitted.train))
    np.testing.assert_equal(vars(case.trial.val), vars(case.unfitted.val))


def test_the_state_is_plain_data_that_restores_every_stage(case, tmp_path):
    state = case.method.state()
    for leaf in leaves(state):
        assert isinstance(leaf, np.ndarray | np.number | np.bool_ | str | int | float | None)
    write_state({"method": state}, tmp_path)
    restored = case.unfitted.model.method
    restored.restore(read_state(tmp_path)["method"])
    for stages in zip(restored.stages(), case.method.stages(), strict=True):
        np.testing.assert_equal(*(arrays(stage.predict(case.new_rows)) for stage in stages))
    np.testing.assert_equal(restored.state(), state)
    assert restored.summary() == case.method.summary()


def test_the_summary_is_json(case):
    summary = case.method.summary()
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary


def test_the_data_is_enough_to_use_each_part_of_the_method(case):
    """Or the tests here would never reach a branch, a class field or a second fit."""
    summary = case.method.summary()
    if "plot" in case.frame:
        assert case.method.stages()[0].refitted
    else:
        assert summary.get("n_partitions", 2) > 1 and summary.get("class_field", True)


def test_the_written_scores_are_those_of_the_reloaded_model(case):
    tested = case.frame[case.frame["part"] == "test"].iloc[::-1, ::-1]
    again = stargeo.predict(case.run.folder, tested.drop(columns="value"))
    written = pd.read_csv(case.run.folder / "predictions.csv").loc[tested.index]
    added = [name for name in again if name not in tested]
    pd.testing.assert_frame_equal(again[added], written[added], check_dtype=False, atol=2e-6)
    truth, found, scores = tested["value"], again["prediction"], case.run.metrics["test"]
    if "rmse" in scores:
        assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((found - truth) ** 2)))
    else:
        assert scores["accuracy"] == pytest.approx(np.mean(found == truth))


def test_no_test_label_leaks_and_the_same_seed_gives_the_same_fit(case):
    assert_test_labels_change_nothing(case)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_no_test_label_leaks_under_the_default_split(task, tmp_path):
    path = tmp_path / "survey.csv"
    overrides = table_overrides("star_gp", task, path, split=())
    assert_test_labels_change_nothing(Case(labelled_table(task), path, overrides))


def assert_test_pixels_change_nothing(folder, bands, labels, relabel, *fitting):
    overrides = ["dataset=raster", "split=random", *fitting]
    overrides += [f"dataset.{name}='{folder / name}.tif'" for name in ("features", "labels")]
    write_raster(folder / "features.tif", bands.astype(np.float32))
    write_raster(folder / "labels.tif", labels)
    first = stargeo.run(*overrides, folder=folder / "first")
    trial = first.outcome.trial
    tested = trial.data.pixels[trial.rows(Role.TEST)]
    labels.flat[tested] = relabel(labels.flat[tested])
    write_raster(folder / "labels.tif", labels)
    second = stargeo.run(*overrides, folder=folder / "second")
    assert_same_fit_and_other_scores(first, second)
    maps = [read_raster(run.folder / "predictions.tif", band=None) for run in (first, second)]
    np.testing.assert_array_equal(*maps)


@pytest.mark.parametrize(
    ("task", "method", "extras"),
    [
        ("regression", "star_gp", []),
        ("classification", "star_m", ["model=lstm_attention", "method.search=paper"]),
    ],
)
def test_no_test_label_leaks_from_a_raster(task, method, extras, tmp_path):
    bands = np.random.default_rng(0).normal(size=(4, 30, 30))
    labels = np.float32(np.where(np.arange(30) < 15, 3, -1) * bands[2] + bands[3])
    if task == "classification":
        labels = np.uint8(1 + (labels > 0))
    fitting = f"dataset.task={task}", "dataset.steps=2", *quick(method, LONGER, *extras)
    assert_test_pixels_change_nothing(tmp_path, bands, labels, lambda old: 3 - old, *fitting)


def test_no_test_label_leaks_through_the_patches_of_a_label_raster(tmp_path):
    """Patches of one label are the pieces of evidence by which a method makes its choices."""
    random = np.random.default_rng(0)
    labels = np.uint8(1 + np.kron(random.integers(0, 3, (6, 6)), np.ones((6, 6))))
    bands = np.stack([labels == 1, labels == 2]) + random.normal(0, 0.7, (2, 36, 36))
    fitting = quick("star_h", LONGER)
    assert_test_pixels_change_nothing(tmp_path, bands, labels, lambda old: old % 3 + 1, *fitting)


@pytest.mark.parametrize("method", ["base", "boosting", "star_gp", "star_m"])
def test_another_seed_gives_another_fit(method, tmp_path):
    labelled_table("regression").to_csv(path := tmp_path / "survey.csv", index=False)
    config = stargeo.compose(*table_overrides(method, "regression", path))
    trials = [load_and_fit(config | {"seed": seed}, Log()) for seed in (0, 1)]
    assert not np.array_equal(*(each.model.method.predict(each.val).outputs for each in trials))


@pytest.mark.parametrize("method", [method for method in METHODS if not classifies(method)])
def test_a_task_that_it_does_not_take_is_refused_in_one_line(method, tmp_path):
    labelled_table("classification").to_csv(path := tmp_path / "survey.csv", index=False)
    with pytest.raises(stargeo.StargeoError, match=r"\A.* is for regression.*another method.*\Z"):
        stargeo.run(*table_overrides(method, "classification", path), folder=tmp_path / "run")
