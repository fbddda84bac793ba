PYTHON ?= python3
BIN := .venv/bin

# The tests change folders, so they need the data's absolute path.
ifdef CROWDLAB_DATA
override CROWDLAB_DATA := $(abspath $(CROWDLAB_DATA))
export CROWDLAB_DATA
endif

.PHONY: install lab test lint bench peers trust fuzz soak annotators oldest

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet torch==2.13.0
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

lab: install
	$(BIN)/crowdlab lab crowdlab-work

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/review.py speed
	PYTHONPATH=$(CURDIR):tests $(BIN)/python benchmarks/annotate.py

peers: install
	$(BIN)/python -m pip install --quiet skweak
	$(BIN)/python benchmarks/peers.py

fuzz: install
	$(BIN)/python -m pip install --quiet atheris
	for parser in conll tables json layout join xml brat webanno pubtator mqm refi-qda xmi potato \
		spacy inline quotes; do \
		$(BIN)/python tests/fuzz.py $$parser build/fuzz -max_total_time=600 || exit 1; done

soak: install
	PYTHONPATH=$(CURDIR):tests $(BIN)/python benchmarks/soak.py $(SOAK)

annotators: install
	PYTHONPATH=$(CURDIR):tests $(BIN)/python benchmarks/annotators.py

trust: install
	$(BIN)/python benchmarks/trust.py

oldest: install
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/oldest
	$(BIN)/uv pip install --quiet --python build/oldest --resolution lowest-direct --editable ".[collect,dask,encoder,spacy]"
	$(BIN)/uv pip install --quiet --python build/oldest pytest hypothesis nbval playwright seqeval
	build/oldest/bin/python -m pytest tests/core tests/inference tests/io tests/review tests/workers \
		tests/aggregate/test_methods.py tests/ui/test_kit.py tests/ui/test_panels.py \
		tests/ui/test_report.py tests/encoder tests/taggers/test_taggers.py -m "not browser"
