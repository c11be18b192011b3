PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
LLAMA_SERVER ?= llama-server
LLAMA_MODEL ?= -hf Qwen/Qwen2.5-0.5B-Instruct-GGUF:Q4_K_M
# There is one more than there are cores, since many tests wait on a server.
TEST_WORKERS ?= $(shell expr $$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN) + 1)
PYTEST = $(BIN)/pytest -n $(TEST_WORKERS) --dist worksteal
OLDEST ?= .cache/oldest
# The rest of the development group would force newer libraries into that environment.
OLDEST_TOOLS := componentize-py|pytest.*|hypothesis|inline-snapshot|junitparser|playwright|ruamel-yaml|trustme|yaml-rs
# These are the tests that lean most on the libraries.
OLDEST_TESTS ?= tests/loading tests/support tests/store tests/cli/test_output.py tests/test_api.py tests/compatibility \
	tests/evaluators/builtins tests/evaluators/judge tests/evaluators/wasm/test_outputs.py \
	tests/targets/replies tests/targets/http/test_transport.py tests/targets/http/test_streams.py \
	tests/targets/http/test_requests.py tests/targets/http/test_url_templates.py tests/targets/python/test_calling.py \
	tests/attempt/traces/test_receiving.py tests/runner/engine/test_start_agent.py \
	tests/report/formats tests/report/terminal tests/viewer/test_server.py tests/cluster/test_runs.py
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Tests start Vigilo hundreds of times, and without cached bytecode each start would compile it afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-cluster demo-llama test quick test-peers test-oldest lint bench lock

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

# Tests the lower bounds in pyproject.toml.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --all-extras \
		--requirements pyproject.toml --editable . $$(grep -E '^($(OLDEST_TOOLS))==' requirements-dev.txt)
	$(OLDEST)/bin/python -m tests.helpers.programs postgres temporal
	PATH="$(abspath $(OLDEST))/bin:$$PATH" $(OLDEST)/bin/pytest -n $(TEST_WORKERS) --dist worksteal $(OLDEST_TESTS)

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
