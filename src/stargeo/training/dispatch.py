"""Choosing an engine for each network, and running jobs side by side."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from torch import nn
from tqdm import tqdm

from stargeo.core.compiled import n_threads
from stargeo.core.errors import StargeoError
from stargeo.training import autograd, fused
from stargeo.training.checks import check_examples, check_indices, check_loss
from stargeo.training.jobs import History, Job, TrainingSettings
from stargeo.training.kernels.simd import LANES
from stargeo.training.loop import Engine, run_job
from stargeo.training.losses import Gls
from stargeo.training.plan import Plan, plan_for
from stargeo.training.schedule import schedule_for

FUSED_STEPS = 8000  # The number of steps to aim at: an autograd step has a fixed cost far higher.
AUTOGRAD_STEPS = 2000
MOST_FUSED_COST = 10_000_000  # multiply-adds a row. Beyond, torch uses the caches better.
MOST_FUSED_BYTES = 2**30  # for each thread


def train_networks(jobs: Sequence[Job], settings: TrainingSettings, label: str) -> list[History]:
    """Train independent networks, each in place. `label` names the progress bar."""
    jobs = [job if job.val and len(job.val.rows) else replace(job, val=None) for job in jobs]
    plans = {
        i: _training_plan(job, settings)
        for i, job in enumerate(jobs)
        if len(job.train.rows) and any(p.requires_grad for p in job.network.parameters())
    }
    histories, shares = [History() for _ in jobs], dict.fromkeys(plans, 0.0)
    # The largest go first, so that the threads end together.
    waiting = sorted((i for i in plans if plans[i]), key=lambda i: -len(jobs[i].train.rows))
    abandoned = threading.Event()

    def threads_each() -> int:
        return max(n_threads() // max(sum(shares[i] < 1 for i in waiting), 1), 1)

    def train(i: int) -> None:
        job, plan = jobs[i], plans[i]
        cost = _cost(job, plan)
        n_steps = FUSED_STEPS if plan else AUTOGRAD_STEPS
        schedule = schedule_for(len(job.train.rows), cost, n_steps, settings)
        scope = autograd.repeatable(job.seed, cost * schedule.batch_size, settings.device)
        with nullcontext() if plan else scope:
            engine: Engine = (
                fused.FusedEngine(plan, job, schedule.weight_decay, threads_each)
                if plan
                else autograd.AutogradEngine(job, schedule.weight_decay, settings.device)
            )
            for share in run_job(job, engine, schedule, settings.patience, histories[i], label):
                shares[i] = share
                if abandoned.is_set():
                    return
                bar.update(max(sum(shares.values()) - bar.n, 0))

    style = "{l_bar}{bar}| {elapsed}"
    with (
        tqdm(total=len(plans), desc=label, leave=False, disable=None, bar_format=style) as bar,
        ThreadPoolExecutor(n_threads()) as pool,
    ):
        try:
            side_by_side = waiting if len(waiting) > 1 and n_threads() > 1 else []
            running = {pool.submit(train, i) for i in side_by_side}
            while running:  # A wait without a timeout is deaf to Ctrl-C on some systems.
                done, running = wait(running, timeout=0.1)
                for future in done:
                    future.result()
            for i in plans:  # Autograd's jobs take turns, as they share torch's generator.
                if i not in side_by_side:
                    train(i)
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)
    return histories


def forward(
    network: nn.Module,
    features: np.ndarray,
    settings: TrainingSettings,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """Return the outputs of a network, or of any run of its layers, for all or some rows."""
    rows = np.arange(len(features)) if rows is None else rows
    check_indices(rows, len(features), "rows")
    plan = plan_for(network, features.shape[1:])
    if plan and _wants_fused(plan, settings):
        return fused.forward(plan, features, rows)
    return autograd.forward(network, features, rows, settings.device)


def _wants_fused(plan: Plan, settings: TrainingSettings, n_neighbours: int = 0) -> bool:
    if settings.engine != "auto":
        return settings.engine == "fused"
    n_bytes = plan.lay_out(n_neighbours)[0].size * LANES * 4
    is_small = plan.cost() <= MOST_FUSED_COST and n_bytes <= MOST_FUSED_BYTES
    return settings.device == "cpu" and is_small


def _training_plan(job: Job, settings: TrainingSettings) -> Plan | None:
    """Return the plan if the job is to run fused."""
    for examples in filter(None, (job.train, job.val)):
        check_loss(examples.loss)
    plan = plan_for(job.network, job.train.features.shape[1:])
    if plan and len({id(t) for t in plan.tensors if t.requires_grad}) < len(plan.tensors):
        plan = None  # The kernels would train frozen weights, and untie tied ones.
    if plan is None:
        if settings.engine == "fused":
            raise StargeoError(
                "training.engine=fused runs only the built-in models: set training.engine=auto"
            )
        return None
    for examples in filter(None, (job.train, job.val)):
        check_examples(examples, job.train.features.shape[1:], plan.output_shape)
    return plan if _wants_fused(plan, settings, _n_neighbours(job)) else None


def _n_neighbours(job: Job) -> int:
    return job.train.loss.neighbours.shape[1] if isinstance(job.train.loss, Gls) else 0


def _cost(job: Job, plan: Plan | None) -> int:
    """Return roughly the multiply-adds of a row's forward pass."""
    features = job.train.features
    if plan := plan or plan_for(job.network, features.shape[1:]):
        return plan.cost(_n_neighbours(job))
    is_recurrent = any(isinstance(part, nn.RNNBase) for part in job.network.modules())
    n_weights = sum(tensor.numel() for tensor in job.network.parameters())
    return n_weights * (features.shape[1] if is_recurrent else 1)
