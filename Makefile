PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/core.stamp
	$(BIN)/pbrl-gym train CartPole-v1 --seed 0 --save out/cartpole.zip --plot out/cartpole.png

test: .venv/dev.stamp
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/dev.stamp
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core.stamp: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

# torch goes first, so that Stable-Baselines3 does not choose the build.
.venv/dev.stamp: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q torch==2.13.0
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@ .venv/core.stamp
