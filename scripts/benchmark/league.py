"""The league: small real surveys and maps, each scored beside what its field would use instead.

    python -m scripts.benchmark.league FOLDER [--methods auto] [--jobs value series sids]

FOLDER holds jobs.csv. A ratio is our loss over that of the job's best peer, so below 1 wins.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from scripts.benchmark.harness import NO_PEERS, PEERS, table
from scripts.benchmark.league_jobs import Job, read_jobs
from scripts.benchmark.league_ours import INTERVALS, our_scores
from scripts.benchmark.league_peers import peer_answers

METHODS = ("auto", "star_gp")


def run(data: Path | None) -> str:
    if not (data and (data / "surveys" / "jobs.csv").is_file()):
        return "not run: give the folder of real data, with surveys/ in it"
    return league(read_jobs(data / "surveys"), METHODS)


def league(jobs: Sequence[Job], methods: Sequence[str]) -> str:
    """Return a row for each job, then one for each kind. Its coverages are plain means."""
    ratios = [f"`{method}`" for method in methods]
    coverages = [f"{name} coverage, `{method}`" for method in methods for name in INTERVALS]
    header = ["Job", "Kind", "Training rows", "Best peer", "Its loss", *ratios, *coverages]
    results = pd.DataFrame([_result(job, methods) for job in jobs], columns=header)
    kinds = [
        {"Job": "Geometric mean", "Kind": kind, **np.exp(np.log(part[ratios]).mean())}
        | dict(part[coverages].mean())
        for kind, part in results.groupby("Kind", sort=False)
    ]
    results = pd.concat([results, pd.DataFrame(kinds)])
    text = table(header, results.map(_cell).to_numpy())
    if not PEERS.exists() and any(job.kind in ("presence", "count") for job in jobs):
        text += f"\n\nGPBoost is left out of the peers, as it was {NO_PEERS}."
    return text


def peer_losses(job: Job) -> pd.Series:
    """Return each peer's mean loss over the job's splits."""
    losses = [
        {peer: case.loss(answer) for peer, answer in peer_answers(case).items()}
        for case in job.cases()
    ]
    return pd.DataFrame(losses).mean()


def _result(job: Job, methods: Sequence[str]) -> list[object]:
    peers, cases = peer_losses(job), list(job.cases())
    ours = [pd.DataFrame([our_scores(case, method) for case in cases]).mean() for method in methods]
    n_train = round(np.mean([case.n_train for case in cases]))
    best = peers.idxmin(), f"{float(f'{peers.min():.4g}'):,g}"
    ratios = [scores["loss"] / peers.min() for scores in ours]
    coverages = [scores.get(name, np.nan) for scores in ours for name in INTERVALS]
    return [job.name, job.kind, f"{n_train:,}", *best, *ratios, *coverages]


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return "" if np.isnan(value) else f"{value:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.benchmark.league")
    parser.add_argument("folder", type=Path, help="the folder that holds jobs.csv")
    parser.add_argument("--methods", nargs="*", default=METHODS, help="none scores only the peers")
    parser.add_argument("--jobs", nargs="+", default=[], help="names or kinds (default: all)")
    arguments = parser.parse_args()
    if not (arguments.folder / "jobs.csv").is_file():
        parser.error(f"{arguments.folder} holds no jobs.csv")
    jobs, wanted = read_jobs(arguments.folder), set(arguments.jobs)
    known = {word for job in jobs for word in (job.name, job.kind)}
    if unknown := wanted - known:
        parser.error(f"no job is named {min(unknown)}: choose from {', '.join(sorted(known))}")
    chosen = [job for job in jobs if not wanted or wanted & {job.name, job.kind}]
    print(league(chosen, arguments.methods))


if __name__ == "__main__":
    main()
