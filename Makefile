PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs notebooks bench

demo: .venv/.base
	$(BIN)/symcount gof "X[t] = thin(alpha, X[t-1]) + Poisson(lam)" symcount/data/strikes.csv --method yw

test: .venv/.test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

# NOTEBOOK_FLAGS=--inplace stores the new outputs.
notebooks: .venv/.dev
	ls notebooks/*.ipynb | PATH="$(CURDIR)/$(BIN):$$PATH" OPENBLAS_NUM_THREADS=1 xargs -P 2 -n 1 $(BIN)/jupyter-execute $(NOTEBOOK_FLAGS)

bench: .venv/.bench
	OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/speed.py
	OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/features.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
