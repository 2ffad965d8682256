#!/usr/bin/env bash
# Install the benchmark's peers, GPBoost, geospaNN and mgwr, in an environment of their own.
# geospaNN needs R and compiled PyG extensions, so this takes micromamba and conda-forge.
set -euo pipefail
peers="$(cd "$(dirname "$0")/.." && pwd)/.venv-peers"

micromamba create --yes --quiet --prefix "$peers" --override-channels --channel conda-forge \
    python=3.11 pip r-brisc rpy2 pytorch-cpu pytorch_geometric pytorch_sparse pytorch_scatter \
    pytorch_cluster scikit-learn pandas matplotlib-base seaborn-base
micromamba run --prefix "$peers" python -m pip install --quiet gpboost geospaNN mgwr
