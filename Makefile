PYTHON ?= python3
BIN := .venv/bin
# gym-pusht asks for pygame, and runs on the pygame-ce that MiniGrid brings. These are its other needs.
PUSHT_NEEDS := opencv-python-headless pymunk shapely

LEROBOT ?= build/lerobot
DEVICE ?= cuda

.PHONY: install demo test lint docs bench gpu-check wheel lerobot-check diffusion-policy

install: .venv/installed

# vidrep without any extra, which is all that the demo needs.
.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed: .venv/core
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[all,dev]' $(PUSHT_NEEDS)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --no-deps gym-pusht
	touch $@

demo: .venv/core
	$(BIN)/vidrep demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the manual as a site in build/site. Any warning, such as a broken link, is an error.
docs: install
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . build/site

bench: install
	$(BIN)/python -m benchmarks

# Runs the device's tests, the update benchmarks, an `imitate` and an export.
gpu-check: install
	$(BIN)/python -m benchmarks.device_check $(DEVICE) build/gpu-check.json

# LeRobot needs Python 3.12 and an older PyAV, so it gets an environment of its own.
$(LEROBOT)/bin/python:
	micromamba create --quiet --yes --prefix $(abspath $(LEROBOT)) --channel conda-forge \
		python=3.12 pip pytorch-cpu 'torchvision=*=cpu*'

# LeRobot's own loader reads an exported dataset, and its factory runs an exported agent.
lerobot-check: install $(LEROBOT)/bin/python
	$(LEROBOT)/bin/python -m pip install --quiet 'lerobot[dataset]' pytest ./lerobot-plugin
	$(BIN)/python lerobot-plugin/checks/prepare.py build/lerobot-check
	EXPORTS=build/lerobot-check $(LEROBOT)/bin/python -m pytest lerobot-plugin/checks

diffusion-policy: $(LEROBOT)/bin/python
	$(LEROBOT)/bin/python -m pip install --quiet 'lerobot[diffusion]'
	$(LEROBOT)/bin/python benchmarks/diffusion_policy.py

# Builds the wheel, and runs a short demo from it in a new environment with no extras.
wheel: install
	PYTHON=$(PYTHON) .ci/wheel
