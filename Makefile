PYTHON ?= python3
BIN := .venv/bin

# The tests change folders, so they need the data's absolute path.
ifdef CROWDLAB_DATA
override CROWDLAB_DATA := $(abspath $(CROWDLAB_DATA))
export CROWDLAB_DATA
endif

.PHONY: install lab test lint bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet torch==2.13.0
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

lab: install
	$(BIN)/crowdlab lab crowdlab-work

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python benchmarks/speed.py
