PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint lock

demo: $(INSTALLED)
	vigilo run test --profile-file example/profile.yaml --dataset-file example/dataset.yaml \
		--start-agent "python example/agent.py"

test: lint
	pytest -n auto

lint: $(INSTALLED)
	ruff check .
	ruff format --check .
	mypy
	lint-imports

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o requirements-dev.txt

$(INSTALLED): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
