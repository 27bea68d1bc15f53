PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin

# The stages call `python`, which must be the environment's.
export PATH := $(BIN):$(PATH)

.PHONY: repro test lint benchmark gpu-check

repro: $(VENV)/requirements.installed
	"$(BIN)/dvc" repro
	"$(BIN)/dvc" metrics show

# Threads that spin while they wait would slow the other test process.
test: $(VENV)/requirements-dev.installed
	OMP_WAIT_POLICY=passive "$(BIN)/python" -m pytest --numprocesses 2 --dist worksteal

lint: $(VENV)/requirements-dev.installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

# The table comes first, since it stops with the reason where there is no usable card.
gpu-check: $(VENV)/requirements-dev.installed
	"$(BIN)/python" -m benchmarks.gpu
	"$(BIN)/python" -m pytest tests/model/test_cuda.py

# make benchmark DATA=/folder/with/the/datasets [OPTIONS='--weights yolo11n.pt']
benchmark: $(VENV)/requirements.installed $(VENV)-peer/installed
	"$(BIN)/python" -m benchmarks.suite "$(DATA)" $(OPTIONS)

# Ultralytics asks for an OpenCV that needs libGL; the headless one is the same module.
$(VENV)-peer/installed: benchmarks/requirements-peer.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -r $<
	$(@D)/bin/python -m pip uninstall --yes opencv-python
	$(@D)/bin/python -m pip install $$(grep opencv requirements.txt)
	touch $@

$(VENV)/%.installed: %.txt requirements.txt pyproject.toml | $(VENV)/pyvenv.cfg
	"$(BIN)/python" -m pip install -r $< --editable .
	touch $@

$(VENV)/pyvenv.cfg:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed")'
	$(PYTHON) -m venv $(VENV)
