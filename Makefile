PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# real or simulated, for the paper's tables
DATA ?= real
# The folder of public data sets that data/README.md lists, for the benchmark and the results
PUBLIC ?=

.PHONY: run test lint setup benchmark reproduce-table1 reproduce-table2

run: $(VENV)/installed
	$(BIN)/star-run method=star_m model=lstm

setup: $(VENV)/installed-dev

# One thread for each worker, as the workers already fill the cores.
test: setup
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 NUMBA_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmark: setup
	$(BIN)/python -m scripts.benchmark $(if $(PUBLIC),--data $(PUBLIC)) $(ONLY)

reproduce-table1 reproduce-table2: $(VENV)/installed
	$(BIN)/python -m scripts.$(subst -,_,$@) --data $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ $(VENV)/installed
