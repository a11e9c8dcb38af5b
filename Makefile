PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
AGENTS := tests/agents/programs

.PHONY: demo test test-agents bench check format lock dev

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

$(AGENTS)/node_modules: $(AGENTS)/package-lock.json
	cd $(AGENTS) && npm ci

check: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: dev
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .
	$(BIN)/ruff check .

lock: $(UV)
	$(UV) lock

dev: $(UV)
	$(UV) sync --quiet --frozen --all-extras --python .tools/bin/python

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.13.15
