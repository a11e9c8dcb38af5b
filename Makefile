PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
AGENTS := tests/agents/programs

.PHONY: demo test test-agents bench check format lock dev
.PHONY: commands test-package test-crashes test-ssh snapshots screenshots keys diagrams

demo: $(UV)
	$(UV) sync --quiet --frozen --inexact --no-dev --python .tools/bin/python
	$(BIN)/turntree demo

test: dev
	$(BIN)/pytest -n auto

# One file, or some of its rows: make bench BENCH=checkpoints ROWS="step restore"
BENCH ?= *
bench: dev
	@for file in tests/bench/bench_$(BENCH).py; do PYTHONPATH=tests $(BIN)/python $$file $(ROWS) || exit; done

# Needs Node 20 or later, and 1 GB for the programs.
test-agents: dev $(AGENTS)/node_modules
	$(BIN)/pytest -n auto -m slow tests/agents

# Needs PostgreSQL's programs. The tests start a cluster of their own.
.PHONY: test-postgres
test-postgres: dev
	$(BIN)/pytest -m slow tests/core/remote/server

$(AGENTS)/node_modules: $(AGENTS)/package-lock.json
	# Not `npm ci`, which fails unless the lock names every platform's optional package.
	cd $(AGENTS) && npm install --no-save --no-audit --no-fund && touch node_modules

test-crashes: dev
	$(BIN)/pytest -n auto -m slow tests/core/daemon/test_crashes.py

test-ssh: dev
	$(BIN)/pytest -m slow tests/tui/test_ssh.py tests/core/remote/test_remotes.py

test-package: dev
	rm -rf dist
	$(UV) build --quiet
	for name in from-wheel from-git; do $(UV) venv --quiet --python $(BIN)/python dist/$$name; done
	$(UV) pip install --quiet --python dist/from-wheel dist/*.whl
	$(UV) pip install --quiet --python dist/from-git "turntree @ git+file://$(CURDIR)"
	$(BIN)/pytest -n auto -m slow tests/test_package.py

commands: dev
	PYTHONPATH=tests $(BIN)/python -m support.command_reference > docs/commands.md

snapshots: dev
	$(BIN)/pytest tests/tui --snapshot-update

screenshots: dev
	$(BIN)/python tests/screenshots.py

keys: dev
	$(BIN)/python -m turntree.tui.actions.reference > docs/keys.md

check: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: dev
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .
	$(BIN)/ruff check .

diagrams: dev
	PYTHONPATH=tests $(BIN)/python -m support.diagrams

lock: $(UV)
	$(UV) lock

dev: $(UV)
	$(UV) sync --quiet --frozen --all-extras --python .tools/bin/python

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.13.15
