PYTHON ?= python3
BIN := .venv/bin
# With more threads, each worker's BLAS would spin against the other's.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

.PHONY: demo test slow-test lint docs versions figures bench

demo: .venv/.base
	$(BIN)/assocmem demo --out demo

test: .venv/.dev
	$(PYTEST) -m "not slow"

slow-test: .venv/.dev
	$(PYTEST) -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# From nothing each time, since Sphinx warns only of the pages that it rebuilds.
docs: .venv/.docs
	rm -rf build/site docs/generated
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/site
	@echo "Open build/site/index.html"

versions: .venv/.dev
	.ci/versions

figures: .venv/.dev
	set -e; for script in sims/[a-z]*.py; do $(BIN)/python -m sims.$$(basename $$script .py); done

# A pinned OpenBLAS kernel would slow the peers down.
bench: .venv/.peers .venv/brian/.ready
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m sims.bench $(ROWS)

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/python -m pip install --quiet --editable ".[dask,mp4,parquet,xlsx]" --group dev
	touch $@

.venv/.docs: .venv/.base
	$(BIN)/python -m pip install --quiet --group docs
	touch $@

.venv/.peers: .venv/.dev
	$(BIN)/python -m pip install --quiet --group peers
	touch $@

# Brian 2.9, the last for Python 3.11, does not import under the newest numpy.
.venv/brian/.ready:
	$(PYTHON) -m venv .venv/brian
	.venv/brian/bin/pip install --quiet "brian2>=2.9" "numpy<2.3"
	touch $@
