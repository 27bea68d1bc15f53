PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin

# The stages call `python`, which must be the environment's.
export PATH := $(BIN):$(PATH)

.PHONY: repro test lint

repro: $(VENV)/requirements.installed
	"$(BIN)/dvc" repro
	"$(BIN)/dvc" metrics show

test: $(VENV)/requirements-dev.installed
	"$(BIN)/python" -m pytest

lint: $(VENV)/requirements-dev.installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

$(VENV)/%.installed: %.txt requirements.txt | $(VENV)/pyvenv.cfg
	"$(BIN)/python" -m pip install -r $<
	touch $@

$(VENV)/pyvenv.cfg:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed")'
	$(PYTHON) -m venv $(VENV)
