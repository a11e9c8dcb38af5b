# Checked by actionlint (`make check-workflow`). It has not been run.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, macos-15-intel]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install as a user does, with no compiler
        run: |
          python -m venv "$RUNNER_TEMP/user"
          "$RUNNER_TEMP/user/bin/pip" install --only-binary :all: .
      - name: Record, restore and undo on this disk
        run: |
          "$RUNNER_TEMP/user/bin/turntree" doctor --self-test
      - run: make check PYTHON=python
      - name: The quick suite, and the main job on Claude Code
        run: make test PYTHON=python
