"""What training promises, whichever engine does it."""

import _thread
import copy
import signal
import threading
from dataclasses import dataclass, replace

import numba
import numpy as np
import pytest
import torch
from torch import nn

from stargeo.core.errors import StargeoError
from stargeo.models import networks
from stargeo.models.building import seeded, weights_of
from stargeo.training import (
    CrossEntropy,
    Examples,
    Gls,
    History,
    Job,
    Mixture,
    SquaredError,
    TrainingSettings,
    forward,
    train_networks,
)
from stargeo.training.schedule import Shuffler

DEFAULT = TrainingSettings()
NOISE = 0.1


def truth(features: np.ndarray) -> np.ndarray:
    return np.sin(2 * features[:, 0]) + features[:, 1] * features[:, 2]


def regression(n_rows: int, network: nn.Module | None = None, seed: int = 0) -> Job:
    random = np.random.default_rng(seed)
    features = random.uniform(-1.7, 1.7, (n_rows, 3)).astype(np.float32)
    loss = SquaredError((truth(features) + random.normal(0, NOISE, n_rows)).astype(np.float32))
    with seeded(seed):
        network = network or networks.dnn(3, 1, 1, 3, 32)
    train, val = np.split(np.arange(n_rows), [n_rows * 4 // 5])
    return Job(network, Examples(features, loss, train), Examples(features, loss, val), seed)


def train(job: Job, **settings) -> History:
    return train_networks([job], TrainingSettings(**settings), "the test")[0]


def val_loss(job: Job) -> float:
    outputs = forward(job.network, job.val.features, DEFAULT, job.val.rows)[:, 0]
    return float(np.mean((outputs - job.val.loss.target[job.val.rows]) ** 2))


def flat_weights(job: Job) -> np.ndarray:
    return np.concatenate([array.ravel() for array in weights_of(job.network).values()])


def user_module() -> nn.Module:
    with seeded(0):
        hidden = nn.Linear(3, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1)
        return nn.Sequential(*hidden, nn.Linear(16, 1))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("depth", "width"), [(3, 32), (7, 10)])
def test_defaults_reach_the_noise_floor(depth, width, seed):
    with seeded(seed):
        job = regression(3000, networks.dnn(3, 1, 1, depth, width), seed)
    train(job)
    assert val_loss(job) ** 0.5 < 1.3 * NOISE


def test_an_lstm_remembers_the_first_step():
    features = np.random.default_rng(0).normal(size=(2000, 8, 2)).astype(np.float32)
    labels = (features[:, 0, 0] > 0).astype(np.int64)
    with seeded(0):
        network = networks.lstm(2, 8, 2, 7, 10)
    train(
        Job(network, Examples(features, CrossEntropy(labels), np.arange(1500)), None, 0), epochs=30
    )
    assert np.mean(forward(network, features[1500:], DEFAULT).argmax(1) == labels[1500:]) > 0.95


@pytest.mark.parametrize("engine", ["fused", "autograd"])
def test_ends_with_the_best_weights(engine):
    job = regression(50)
    history = train(job, engine=engine, epochs=100, patience=0)
    assert val_loss(job) == pytest.approx(min(history.val_loss), rel=1e-4)
    assert history.epoch[-1] == pytest.approx(100)


def test_starting_weights_stay_if_training_only_harms():
    job = regression(500)
    train(job)
    before = flat_weights(job)
    flipped = replace(job.train, loss=SquaredError(-job.train.loss.target))
    train(replace(job, train=flipped, fine_tunes=True))
    np.testing.assert_array_equal(flat_weights(job), before)


def test_fine_tuning_finds_a_small_shift():
    job = regression(3000)
    train(job)
    job.train.loss.target[:] += 0.05 * job.train.features[:, 0]
    before = val_loss(job)
    train(job)
    assert val_loss(job) < before - 0.001


def test_stops_early_on_noise_unless_told_not_to():
    job = regression(500)
    job.train.loss.target[:] = np.random.default_rng(1).normal(size=500)
    assert train(copy.deepcopy(job), epochs=500).epoch[-1] < 200
    assert train(job, epochs=500, patience=0).epoch[-1] == pytest.approx(500)


def test_threads_and_siblings_change_no_bit(monkeypatch):
    results = []
    for threads, n_jobs in (1, 1), (2, 1), (5, 1), (2, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        jobs = [regression(20_000, seed=seed) for seed in range(n_jobs)]
        histories = train_networks(jobs, TrainingSettings(epochs=20, batch_size=2000), "the test")
        results.append((flat_weights(jobs[0]).tobytes(), histories[0]))
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("engine", ["fused", "autograd"])
def test_recovers_from_a_rate_that_is_far_too_high(engine):
    job = regression(1000)
    history = train(job, engine=engine, learning_rate=1e4, epochs=20)
    assert np.isfinite(history.train_loss + history.val_loss).all()
    assert val_loss(job) < 0.3


@pytest.mark.parametrize("engine", ["fused", "autograd"])
def test_names_the_cause_of_a_nan(engine):
    job = regression(100)
    job.train.features[3, 1] = np.nan
    with pytest.raises(StargeoError, match="a feature is NaN"):
        train(job, engine=engine)


def test_a_users_module_is_repeatable_and_leaves_torch_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    jobs = [replace(regression(82, user_module()), seed=seed) for seed in (1, 1, 2)]
    train_networks(jobs, TrainingSettings(epochs=5, batch_size=32), "the test")  # 65 rows
    first, again, other = map(flat_weights, jobs)
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_batch_norm_survives_a_single_row():
    job = regression(2, user_module())
    history = train(replace(job, val=None), epochs=20)
    assert history.val_loss[-1] < history.val_loss[0]


def test_the_fused_engine_refuses_a_users_module():
    with pytest.raises(StargeoError, match=r"set training\.engine=auto"):
        train(regression(10, user_module()), engine="fused")


def test_frozen_weights_stay():
    job = regression(100)
    job.network[0].requires_grad_(False)
    before = weights_of(job.network)
    train(job, epochs=3)
    after = weights_of(job.network)
    assert [name for name in before if (before[name] == after[name]).all()] == [
        "0.weight",
        "0.bias",
    ]


@pytest.mark.parametrize("engine", ["fused", "autograd"])
def test_no_rows(engine):
    job = regression(10)
    none = replace(job.train, rows=np.arange(0))
    assert train(replace(job, train=none), engine=engine) == History()
    assert train(replace(job, val=none), engine=engine, epochs=2).epoch == [1, 2]
    settings = TrainingSettings(engine=engine)
    assert forward(job.network, job.train.features[:0], settings).shape == (0, 1)


ZEROS = np.zeros(10, np.float32)


@pytest.mark.parametrize(
    "change",
    [
        {"rows": np.array([10])},
        {"rows": np.array([-1])},
        {"rows": np.ones(10, bool)},
        {"loss": SquaredError(ZEROS[:9])},
        {"loss": CrossEntropy(np.ones(10, np.int64))},
        {"loss": Gls(ZEROS, np.full((10, 1), 10, np.int32), ZEROS[:, None])},
        {"loss": Mixture(np.zeros((10, 2, 1), np.float32), SquaredError(ZEROS))},
        {"features": np.zeros((10, 2), np.float32)},
    ],
)
def test_nothing_out_of_bounds_reaches_the_kernels(change):
    job = regression(10)
    with pytest.raises(ValueError, match=r"must be|should have|cannot weight"):
        train(replace(job, val=replace(job.val, **change)))


@dataclass(frozen=True)
class Poisson:
    target: np.ndarray


class AbsoluteError(SquaredError):
    """It has the fields of a known loss, and means something else."""


GLS = Gls(ZEROS, np.zeros((10, 1), np.int32), ZEROS[:, None])


@pytest.mark.parametrize("engine", ["fused", "autograd"])
@pytest.mark.parametrize("part", ["train", "val"])
@pytest.mark.parametrize(
    ("loss", "name"),
    [
        (Poisson(ZEROS), "Poisson"),
        (AbsoluteError(ZEROS), "AbsoluteError"),
        (Mixture(np.zeros((10, 1, 1), np.float32), Poisson(ZEROS)), "Poisson"),
        (Mixture(np.zeros((10, 1, 1), np.float32), GLS), "Gls"),
    ],
)
def test_an_unknown_loss_is_refused_and_not_taken_for_another(engine, part, loss, name):
    job = regression(10)
    job = replace(job, **{part: replace(getattr(job, part), loss=loss)})
    with pytest.raises(ValueError, match=f"no engine can train under the loss {name}"):
        train(job, engine=engine)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_ends_an_endless_run(n_jobs, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    train(regression(10), epochs=1)  # compiles
    jobs = [regression(100_000) for _ in range(n_jobs)]
    # A shell starts background jobs with Ctrl-C ignored, and then this run would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        train_networks(jobs, TrainingSettings(epochs=10**6, patience=0), "the test")


@pytest.mark.parametrize(("n_rows", "run"), [(1, 1), (96, 1), (96, 8), (101, 8)])
def test_each_epoch_has_every_row(n_rows, run):
    rows = np.arange(n_rows) * 3
    shuffler = Shuffler(rows, run, np.random.default_rng(0))
    length = -(-n_rows // run) * run
    epochs = np.concatenate([shuffler.take(3 * run) for _ in range(length)]).reshape(-1, length)
    assert all(set(epoch) == set(rows) for epoch in epochs)
    assert n_rows == 1 or (epochs[0] != epochs[1]).any()


def test_a_mask_of_minus_infinity_survives_averaging():
    class Masked(nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs * self.mask.exp())

    with seeded(0):
        network = Masked(3, 1)
    network.register_buffer("mask", torch.tensor([0, -torch.inf, 0]))
    job = regression(200, network)
    before = val_loss(job)
    train(job, epochs=10)
    assert val_loss(job) < before


def test_one_failure_stops_its_siblings(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    jobs = [regression(1000), regression(500)]
    jobs[1].train.features[0] = np.inf
    with pytest.raises(StargeoError, match="NaN or infinite"):
        train_networks(jobs, TrainingSettings(epochs=10**9, patience=0), "the test")
