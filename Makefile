PYTHON ?= python3
RSCRIPT ?= Rscript
VENV ?= .venv
BIN := $(VENV)/bin
# Each core runs tests of its own.
PYTEST_THREADS := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: lab docs test lint test-js test-python test-lowest chromium latex bundle bench notebooks screenshots r-values

lab: $(VENV)/.lab
	$(BIN)/jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root) example_notebooks/1_quick_tour.ipynb

# The manual, in site/. A broken link or anchor fails the build.
docs: $(VENV)/.docs
	$(BIN)/mkdocs build --strict

test: lint docs test-js test-python test-lowest

lint: $(VENV)/.test js/node_modules/.package-lock.json
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	npm --prefix js run check

test-js: js/node_modules/.package-lock.json
	npm --prefix js test

test-python: $(VENV)/.test js/node_modules/.package-lock.json chromium latex
	$(PYTEST_THREADS) $(BIN)/pytest -n auto --ignore tests/browser
	$(BIN)/pytest tests/browser

# The oldest release of each direct dependency that pyproject.toml allows, without the browser.
test-lowest: $(VENV)/.test
	$(BIN)/python tests/lowest_versions.py > $(VENV)/lowest.txt
	$(PYTHON) -m venv $(VENV)/lowest
	$(VENV)/lowest/bin/pip install --quiet -r $(VENV)/lowest.txt pytest pytest-xdist polars pyarrow "dask[distributed]"
	$(PYTEST_THREADS) $(VENV)/lowest/bin/pytest -q -n auto --ignore tests/browser

chromium: $(VENV)/.test
	@if command -v chromium || command -v chromium-browser; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get; then apt-get update && apt-get install -y chromium; \
	else $(BIN)/playwright install chromium; fi

# For the test that compiles the exported LaTeX, which skips where this cannot install it.
latex:
	@if ! kpsewhich booktabs.sty 2>/dev/null && [ "$$(id -u)" = 0 ] && command -v apt-get; then \
	apt-get update && DEBIAN_FRONTEND=noninteractive \
	apt-get install -y --no-install-recommends texlive-latex-recommended; fi

bundle: js/node_modules/.package-lock.json
	npm --prefix js run build

bench: $(VENV)/.test chromium
	$(BIN)/python -m benchmarks $(ONLY)

notebooks: $(VENV)/.test
	$(BIN)/python -m tests.browser.refresh notebooks
	$(BIN)/python -m tests.project.tutorial

screenshots: $(VENV)/.test chromium
	$(BIN)/python -m tests.browser.refresh screenshots

# Needs R, and the packages that the script names. Its answers are committed, so the tests do not.
r-values: $(VENV)/.test
	mkdir -p $(VENV)/data && $(BIN)/python -m tests.r.test_mixed_against_r $(VENV)/data
	cd tests/r && $(RSCRIPT) expected.R && $(RSCRIPT) mixed.R $(abspath $(VENV))/data

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.lab: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[lab]"
	touch $@

$(VENV)/.docs: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[docs]"
	touch $@

$(VENV)/.test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[lab,test,lint]"
	touch $@

js/node_modules/.package-lock.json: js/package-lock.json
	npm --prefix js ci
