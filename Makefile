PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench bench-quick

demo: .venv/installed
	@$(BIN)/cpe demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

bench: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks

bench-quick: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks --quick

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/installed
