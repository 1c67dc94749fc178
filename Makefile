PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo lab test test-all redraw pins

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
	$(BIN)/pytest -q -n 2 --maxschedchunk 1 -m slow --durations=10

redraw: $(INSTALLED)  ## redraw results/cpu from its records, and store the notebooks with fresh outputs
	$(BIN)/dmon reproduce --profile cpu --no-train
	$(BIN)/dmon reproduce 00 --profile demo
	$(BIN)/python scripts/store_outputs.py

pins: $(INSTALLED)  ## write the versions in .venv to constraints.txt
	$(BIN)/pip list --format=freeze --exclude dmon-kit --exclude pip | sed 's/+cpu$$//' > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dmon_kit needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
