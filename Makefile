PYTHON ?= python3
TORCH ?=
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo lab test test-all test-lowest redraw ready pins

demo: $(INSTALLED)  ## run every notebook on the sample
	$(BIN)/dmon reproduce --profile demo

lab: $(INSTALLED)  ## open the notebooks in JupyterLab
	$(BIN)/dmon lab

test: $(INSTALLED)  ## the quick checks
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 -m "not slow"

test-all: $(INSTALLED)  ## the slow checks: every notebook, the manual, the browser, the wheel
	$(BIN)/pytest -q -n 2 --dist loadgroup -m slow --durations=10

redraw: $(INSTALLED)  ## redraw results/cpu from its records, and store the notebooks with fresh outputs
	$(BIN)/python scripts/reserve_names.py
	$(BIN)/dmon reproduce --profile cpu --no-train
	$(BIN)/dmon reproduce 00 --profile demo
	$(BIN)/python scripts/store_outputs.py

ready: $(INSTALLED)  ## train the shipped model, and measure it for its card
	$(BIN)/python scripts/ready/build.py
	$(BIN)/python scripts/ready/card.py

pins: $(INSTALLED)  ## resolve constraints.txt for every platform, from the oldest Python 3.11 on
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11.0 \
		--no-annotate --no-header --quiet --output-file constraints.txt

test-lowest: $(INSTALLED)  ## the quick tests, at the lowest version of each dependency
	$(BIN)/uv venv --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --python build/lowest --resolution lowest-direct -e ".[excel,inception,openai,slurm]"
	$(BIN)/uv pip install --python build/lowest beautifulsoup4 hypothesis playwright pytest pytest-xdist
	build/lowest/bin/pytest -q -n 2 -m "not slow"

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dmon_kit needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
ifeq ($(TORCH),cpu)  # on Linux this leaves out 3 GB of CUDA libraries
	$(BIN)/pip install -c constraints.txt torch --index-url https://download.pytorch.org/whl/cpu
endif
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@
