PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
LLAMA_SERVER ?= llama-server
LLAMA_MODEL ?= -hf Qwen/Qwen2.5-0.5B-Instruct-GGUF:Q4_K_M
# There is one more than there are cores, since many tests wait on a server.
TEST_WORKERS ?= $(shell expr $$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN) + 1)
PYTEST = $(BIN)/pytest -n $(TEST_WORKERS) --dist worksteal
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Tests start Vigilo hundreds of times, and without cached bytecode each start would compile it afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-cluster demo-llama test quick test-peers lint bench lock

demo: $(INSTALLED)
	$(BIN)/vigilo run test --profile-file example/profile.yaml --dataset-file example/dataset.yaml \
		--start-agent "python example/agent.py"

demo-cluster: $(INSTALLED)
	$(BIN)/python -m example.cluster_demo

demo-llama: $(INSTALLED)
	$(BIN)/vigilo run test --profile-file example/profile.llama-cpp.yaml --dataset-file example/reviews.csv \
		--start-agent "$(LLAMA_SERVER) $(LLAMA_MODEL) --host 127.0.0.1 --port 8080 -c 2048"

test: lint
	$(BIN)/python -m tests.helpers.programs
	$(PYTEST)

# Needs neither Temporal nor a browser.
quick: lint
	$(BIN)/python -m tests.helpers.programs postgres actionlint
	$(PYTEST) -m "not (cluster or browser or real_guest)"

# Downloads LangGraph, ADK, llama.cpp and a model.
test-peers: $(INSTALLED)
	$(BIN)/python -m tests.helpers.programs langgraph adk llama-server
	LLAMA_MODEL='$(LLAMA_MODEL)' $(BIN)/pytest tests/peers

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs Linux and micromamba. The peers get loopback and no other network.
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.harnesses
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/python -m benchmarks.speed $(PARTS)'

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o requirements-dev.txt

$(INSTALLED): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
