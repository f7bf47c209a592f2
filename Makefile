PYTHON ?= python3
BIN := .venv/bin
# One drives the stack, one starts clusters of its own, and one runs the rest. 0 runs all in one process.
WORKERS ?= 3
PINS := pyproject.toml constraints.txt

# uv is many times quicker than pip, but only pip reads pip's own settings, such as a private index.
install = $(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -c constraints.txt -e $(1) \
	|| $(BIN)/python -m pip install -q -c constraints.txt -e $(1)

.PHONY: demo quick test lint down bench drills

demo: .venv/installed
	$(BIN)/feedmill demo

quick: lint
	$(BIN)/pytest -q --store=memory -n 2 --ignore=tests/console --ignore=tests/e2e

test: lint
	$(BIN)/pytest -n $(WORKERS)

lint: .venv/installed-dev node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/node node_modules/eslint/bin/eslint.js

down: .venv/installed
	$(BIN)/feedmill down

bench: .venv/installed-dev
	$(call install,'.[bench]')
	$(BIN)/python -m benchmarks

drills: .venv/installed-dev
	$(BIN)/python -m tests.drills

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Feedmill needs Python 3.11 or later. Name one with PYTHON=")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q uv==0.14.0

.venv/installed: $(PINS) | $(BIN)/uv
	$(call install,.)
	touch $@

.venv/installed-dev: $(PINS) | $(BIN)/uv
	$(call install,'.[dev]')
	touch .venv/installed $@

node_modules/installed: package.json package-lock.json | .venv/installed-dev
	$(BIN)/npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@
