"""Training speed and test F1 beside a plain PyTorch loop on the same network and rows."""

import itertools
import math
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import nn

import stargeo
from scripts import public_data
from scripts.benchmark.harness import table
from scripts.held_out import tested_samples
from scripts.public_data import PAPER_SIZE
from stargeo.core import targets
from stargeo.core.compiled import n_threads
from stargeo.core.samples import Samples
from stargeo.experiment.trial import load_dataset, prepare
from stargeo.methods.interface import Setup
from stargeo.training import Job, forward, train_networks

TORCH_BATCHES = 256, 1024, 4096, 16384
PROBE_SECONDS = 0.2
F1_BATCH = 512  # The fastest batch takes too few steps to learn as well.
HEADER = [
    "Model",
    "Data",
    "stargeo, million rows/s",
    "PyTorch at its best (batch, threads)",
    "Ratio",
    "Test F1, stargeo",
    "Test F1, PyTorch",
]


@dataclass(frozen=True)
class Problem:
    """A configured model and its rows."""

    name: str
    setup: Setup
    train: Samples
    val: Samples
    test: Samples

    def new_network(self) -> nn.Module:
        return self.setup.new_learner().module

    def logits(self, network: nn.Module, samples: Samples) -> np.ndarray:
        return forward(network, samples.features, self.setup.training)

    def f1(self, network: nn.Module) -> float:
        predicted = self.logits(network, self.test).argmax(axis=1)
        return f1_score(self.test.target, predicted, average="weighted")


def run(data: Path | None) -> str:
    """Return the table. Without real data it has the simulated rows only."""
    rows = []
    for data_name, overrides in cases(data):
        problem = load(overrides)
        ours, epochs, f1 = fused(problem)
        theirs, batch_size, threads = best_plain_speed(problem)
        speeds = f"{ours / 1e6:.3g}", f"{theirs / 1e6:.3g} ({batch_size}, {threads})"
        scores = f"{f1:.3f}", f"{plain_f1(problem, epochs):.3f}"
        rows.append([problem.name, data_name, *speeds, f"{ours / theirs:.1f}", *scores])
    return table(HEADER, rows)


def cases(data: Path | None) -> Iterator[tuple[str, list[str]]]:
    for size in PAPER_SIZE, []:
        if data:
            landsat = public_data.landsat(data)
            yield "landsat_cdl", [*landsat, "split=random", "split.test=0.6", "model=dnn", *size]
        for model in "dnn", "lstm", "lstm_attention":
            yield "sim_crops (simulated)", ["dataset=sim_crops", f"model={model}", *size]


def load(overrides: list[str]) -> Problem:
    config = stargeo.compose("method=base", "device=cpu", *overrides)
    data = load_dataset(config)
    trial = prepare(config, data, targets.call(config["split"], data))
    test = tested_samples(trial)
    model = config["model"]
    name = f"`{model['_target_'].rpartition('.')[2]}` {model['depth']} x {model['width']}"
    return Problem(name, trial.model.method.setup, trial.train, trial.val, test)


def fused(problem: Problem) -> tuple[float, float, float]:
    """Train with the defaults. Return rows a second, shuffling and checks included; epochs; F1."""
    setup, seconds = problem.setup, []
    problem.f1(problem.new_network())  # compiles, or loads what was compiled
    while sum(seconds) < 1:
        job = Job(problem.new_network(), *map(setup.examples, (problem.train, problem.val)), 0)
        start = time.perf_counter()
        [history] = train_networks([job], setup.training, problem.name)
        seconds.append(time.perf_counter() - start)
    epochs = history.epoch[-1]
    return epochs * len(problem.train) / statistics.median(seconds), epochs, problem.f1(job.network)


def plain_steps(
    network: nn.Module, optimiser: torch.optim.Optimizer, rows: Samples, batch_size: int
) -> Iterator[int]:
    """The plain loop, with the data in memory and no loader. Yield each step's number of rows."""
    features, labels = torch.from_numpy(rows.features), torch.from_numpy(rows.target)
    generator = torch.Generator().manual_seed(0)
    while True:
        for batch in torch.randperm(len(rows), generator=generator).split(batch_size):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(features[batch]), labels[batch]).backward()
            optimiser.step()
            yield len(batch)


def best_plain_speed(problem: Problem) -> tuple[float, int, int]:
    """Return the most rows a second, with no checks, and the batch and threads that give them."""
    results, threads_before = [], torch.get_num_threads()
    for batch_size, threads in itertools.product(TORCH_BATCHES, sorted({1, n_threads()})):
        torch.set_num_threads(threads)
        network = problem.new_network()
        optimiser = torch.optim.AdamW(network.parameters(), fused=True)
        steps = plain_steps(network, optimiser, problem.train, batch_size)
        next(steps), next(steps)
        start, n_rows = time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < PROBE_SECONDS:
            n_rows += next(steps)
        results.append((n_rows / seconds, batch_size, threads))
    torch.set_num_threads(threads_before)
    return max(results)


def plain_f1(problem: Problem, epochs: float) -> float:
    """Train as many epochs on a cosine schedule, and score the one that did best on validation."""
    network, n_epochs = problem.new_network(), math.ceil(epochs)
    rate, epoch = problem.setup.training.learning_rate, math.ceil(len(problem.train) / F1_BATCH)
    optimiser = torch.optim.AdamW(network.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, n_epochs * epoch)
    steps, checks = plain_steps(network, optimiser, problem.train, F1_BATCH), []
    for _ in range(n_epochs):
        for _ in itertools.islice(steps, epoch):
            schedule.step()
        logits = torch.from_numpy(problem.logits(network, problem.val))
        loss = nn.functional.cross_entropy(logits, torch.from_numpy(problem.val.target))
        checks.append((loss.item(), {k: v.clone() for k, v in network.state_dict().items()}))
    network.load_state_dict(checks[np.argmin([loss for loss, _ in checks])][1])
    return problem.f1(network)
