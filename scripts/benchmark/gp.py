"""NN-GLS beside geospaNN and GPBoost, which scripts/setup_peers.sh installs."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

import stargeo
from scripts import public_data
from scripts.benchmark.harness import NO_PEERS, SCRIPTS, ask_peer, measure, table
from stargeo.data.splits.roles import Role
from stargeo.experiment.trial import Trial, load_dataset
from stargeo.gp.effect import EffectSettings, SpatialEffect
from stargeo.gp.estimation import Family
from stargeo.runner import Run

GP_PEERS = SCRIPTS / "gp_peers.py"
Row = tuple[str, str, str]  # the work, our result, and the comparison


def run(data: Path | None) -> str:
    """Return the table. Without the real data or the peers, their rows say so."""
    _run("dataset.size=500")  # compiles, or loads what was compiled
    _run("dataset.size=2000", "model=trees")
    rows = [*ten_thousand(), *covariance_fit(), *million(), *modis(data), *far_from_the_data()]
    return table(("Work", "stargeo", "Beside it"), rows)


def ten_thousand() -> list[Row]:
    """The default simulation, on the same rows for all."""
    ours = _run()
    trial, scores = ours.outcome.trial, ours.metrics["test"]
    seconds = ours.metrics["seconds"]["fit"] + ours.metrics["seconds"]["predict"]
    best = true_model_rmse(trial)
    result = f"{seconds:.2f} s, {_scores(scores)}, mean error {scores['mean_error_variance']:.4f}"
    ceiling = f"the true model: RMSE {best:.4f}; ours is {scores['rmse'] / best:.3f} times that"
    rows = [("10,000 simulated points, fit and predict", result, ceiling)]
    data, arrays = trial.data, {}
    for role in Role.TRAIN, Role.VAL, Role.TEST:
        columns = {"x": data.features.to_numpy(), "y": data.target, "coords": data.coords}
        arrays |= {f"{role.name.lower()}_{k}": v[trial.rows(role)] for k, v in columns.items()}
    trees = _run("model=trees").metrics
    taken, found = trees["seconds"]["fit"] + trees["seconds"]["predict"], trees["test"]
    with_trees = f"{taken:.2f} s, {_scores(found)}, mean error {found['mean_error_variance']:.4f}"
    for name, job, work, own, own_seconds in (
        ("geospaNN", "geospann", "", "", seconds),
        ("GPBoost trees", "gpboost_trees", "The same with model=trees", with_trees, taken),
    ):
        beside = NO_PEERS
        if peer := ask_peer(GP_PEERS, job, arrays):
            rmse = _rmse(peer["prediction"] - arrays["test_y"])
            error = np.var(peer["mean"] - data.true_mean[trial.rows(Role.TEST)])
            beside = f"{_slower(peer, own_seconds)}, RMSE {rmse:.4f}, mean error {error:.4f}"
        rows.append((work, own, f"{name}: {beside}"))
    return rows


def true_model_rmse(trial: Trial) -> float:
    """Dense kriging with the true mean and covariance, from training and validation rows."""
    truth, data = stargeo.compose("dataset=sim_gp")["dataset"], trial.data
    test, residuals = trial.roles == Role.TEST, data.target - data.true_mean
    matrix = truth["variance"] * np.exp(-cdist(data.coords, data.coords[~test]) / truth["range"])
    known = matrix[~test]
    known[np.diag_indices_from(known)] += truth["nugget"]
    weights = cho_solve(cho_factor(known, overwrite_a=True), residuals[~test])
    return _rmse(residuals[test] - matrix[test] @ weights)


def covariance_fit() -> list[Row]:
    """Ordering, neighbours and maximum likelihood, for residuals from the true mean."""
    data = load_dataset(stargeo.compose("dataset=sim_gp", "dataset.size=60000"))
    residuals = data.target - data.true_mean
    start = time.perf_counter()
    effect = SpatialEffect(
        data.space, EffectSettings(20, 20, Family("exponential", False, 1), False)
    )
    effect.locate(data.coords, len(residuals))
    effect.fit(residuals)
    seconds, found = time.perf_counter() - start, effect.summary(1.0)
    parameters = [found["nugget"], found["terms"][0]["variance"], found["terms"][0]["range"]]
    arrays = {"coords": data.coords, "residuals": residuals - effect.located_trend()}
    result, beside = f"{seconds:.2f} s", NO_PEERS
    arrays["parameters"] = np.array(parameters)
    if peer := ask_peer(GP_PEERS, "gpboost_covariance", arrays):
        entries = effect.decorrelation()
        white = (entries[1] * arrays["residuals"][entries[0]]).sum(axis=1)
        own = np.sum(np.log(entries[1][:, 0], dtype=float) - (white**2 + np.log(2 * np.pi)) / 2)
        theirs, at_ours = peer["likelihoods"]
        result += f", log likelihood {own:.1f}"
        beside = f"{_slower(peer, seconds)}, {theirs:.1f} ({at_ours:.1f} at our parameters)"
    return [("Covariance fit, 60,000 simulated points", result, f"GPBoost: {beside}")]


def million() -> list[Row]:
    """The whole command, from start-up and simulation to the last file."""
    return [("1,000,000 simulated points, whole run", _command("dataset.size=1000000"), "")]


def modis(data: Path | None) -> list[Row]:
    """The competition data of Heaton et al. (2019)."""
    result = "not run: give the folder of real data"
    if data:
        result = _command(*public_data.modis(data.resolve()))
    return [("MODIS temperature, whole run", result, "")]


def far_from_the_data(repeats: int = 5) -> list[Row]:
    """Blocks held out, with features that are smooth in space. Each repeat has new data."""
    ratios, coverages = [], []
    for seed in range(repeats):
        seeds = f"seed={seed}", f"dataset.seed={seed}", f"split.seed={seed}"
        outcome = _run("dataset.feature_range=2", "split=block", "split.size=1", *seeds).outcome
        base, ours = outcome.scores(Role.TEST).values()
        ratios.append(ours["rmse"] / base["rmse"])
        coverages.append(ours["coverage_95"])
    work = f"Block split, smooth features, {repeats} simulations"
    beside = f"RMSE is {min(ratios):.2f} to {max(ratios):.2f} times that of base"
    return [(work, f"mean coverage {np.mean(coverages):.3f}", beside)]


def _run(*overrides: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        return stargeo.run("method=nn_gls", "dataset=sim_gp", *overrides, folder=folder)


def _command(*overrides: str) -> str:
    """Run star-run in a process of its own, and describe its time, peak memory and scores."""
    with tempfile.TemporaryDirectory() as folder:
        usage = measure(["star-run", "method=nn_gls", *overrides, f"hydra.run.dir='{folder}'"])
        scores = json.loads(Path(folder, "metrics.json").read_text())["test"]
    return f"{usage.seconds:.1f} s, {usage.peak_mb / 1000:.2f} GB, {_scores(scores)}"


def _slower(peer: dict[str, np.ndarray], seconds: float) -> str:
    return f"{peer['seconds']:.1f} s, {peer['seconds'] / seconds:.0f} times as long"


def _scores(scores: dict[str, float]) -> str:
    return f"RMSE {scores['rmse']:.4f}, coverage {scores['coverage_95']:.3f}"


def _rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))
