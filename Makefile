# Needs only Python 3.11 or later, git and make. Everything is installed inside this folder.
PYTHON ?= python3
BIN := .venv/bin
UV_LOCK := $(BIN)/uv pip compile pyproject.toml --system-certs --quiet --universal \
	--python-version 3.11 --generate-hashes --no-header --no-annotate
export VIDEO

.PHONY: demo serve sam2 test test-quick test-bounds kernels lint wheel-check openapi lock secrets install install-dev tools

demo: install  ## Segment a sample, or VIDEO=path, through the HTTP service.
	@$(BIN)/python scripts/demo.py

serve: install  ## Keep the service running on http://127.0.0.1:8000.
	@exec $(BIN)/segcore serve

sam2: .venv/.sam2  ## Add the learned tracker: torch, transformers and SAM 2.1's weights.

test: tools kernels  ## Run the tests. ARGS goes to pytest.
	$(BIN)/python scripts/tools.py browser
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

test-quick: kernels  ## Run the tests that need no server, browser or model.
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

# numba's cache does not tell checked kernels from unchecked ones, so these have their own.
test-bounds: install-dev  ## Run the engine's quick tests with bounds checks in the kernels.
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/checked-kernels $(MAKE) test-quick \
		ARGS="--ignore=tests/app --ignore=tests/worker $(ARGS)"

kernels: install-dev  # Compiled once, rather than in every process that the tests start.
	$(BIN)/python -c "from segcore.warm import warm_up; warm_up()"

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: install-dev  ## Build the wheel and try it in a clean environment.
	$(BIN)/python scripts/check_wheel.py

openapi: install
	$(BIN)/python -m app.api.openapi openapi/openapi.json

lock: install-dev  ## Lock what pyproject.toml asks for. ARGS=--upgrade moves every version on.
	$(UV_LOCK) --group dev $(ARGS) -o requirements/dev.txt
	$(UV_LOCK) --constraints requirements/dev.txt -o requirements/runtime.txt

secrets:  ## Write fresh secrets for docker-compose.yml to .env.
	@$(PYTHON) scripts/write_secrets.py .env

install: .venv/.runtime
install-dev: .venv/.dev
tools: .tools/.installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "segcore needs Python 3.11 or later: set PYTHON=")'
	$(PYTHON) -m venv .venv

.venv/.runtime .venv/.dev: .venv/.%: requirements/%.txt pyproject.toml | $(BIN)/pip
	@echo "Installing the locked dependencies into .venv"
	$(BIN)/pip install --quiet --require-hashes --no-deps -r $<
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q app segcore worker
	@touch $@

# Not locked by hash, since torch has a build for each kind of GPU.
.venv/.sam2: requirements/sam2.txt | install
	$(BIN)/pip install --quiet -r $<
	$(BIN)/python -m segcore.objects.sam2.weights
	@touch $@

.tools/.installed: scripts/tools.py .venv/.dev
	$(BIN)/python scripts/tools.py servers
	@touch $@
