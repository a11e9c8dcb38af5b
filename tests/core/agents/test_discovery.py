import os
from pathlib import Path

import pytest

from turntree.core.agents.registry import adapter
from turntree.core.model.agents import NAMES
from turntree.core.model.errors import AgentError, NotFoundError

CLAUDE = adapter("claude")


def program(path, body="echo '1.2.3 (Agent)'"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("name", NAMES)
def test_tests_find_no_agent_of_the_machines_own(name):
    with pytest.raises(AgentError, match="not installed"):
        adapter(name).find(os.environ, None)


def test_an_unknown_agent_is_refused_with_the_known_ones():
    with pytest.raises(NotFoundError) as raised:
        adapter("base")
    assert "claude" in raised.value.hint


def test_the_configured_program_comes_before_path_and_path_before_install_folders(sandbox):
    env = {name: os.environ[name] for name in ("HOME", "PATH")}
    installed = program(Path.home() / ".claude/local/claude")
    assert CLAUDE.find(env, None) == installed
    with pytest.raises(AgentError):
        CLAUDE.find(os.environ, None)
    on_path = program(sandbox / "bin/claude")
    assert CLAUDE.find(env, None) == on_path
    assert CLAUDE.find(env, "~/.claude/local/claude") == installed
    with pytest.raises(AgentError, match=r"agents\.claude\.program"):
        CLAUDE.find(env, "/missing")
    assert CLAUDE.version(installed, env) == "1.2.3"


def test_a_wrapper_that_starts_turntree_is_passed_over(sandbox):
    program(sandbox / "bin/claude", 'exec turntree claude "$@"')
    real = program(sandbox / "real/claude")
    assert CLAUDE.find({**os.environ, "TURNTREE_AGENT_PATH": str(real.parent)}, None) == real


def test_a_program_that_fails_gives_its_own_words(sandbox):
    with pytest.raises(AgentError, match="no node"):
        CLAUDE.version(program(sandbox / "bin/claude", "echo no node >&2; exit 3"), os.environ)
