"""The root fixture keeps every test from the agents that the machine itself has."""

import os

import pytest

from support import isolation
from turntree.core.agents.registry import adapter
from turntree.core.model.agents import NAMES
from turntree.core.model.errors import AgentError


@pytest.mark.parametrize("name", NAMES)
def test_no_installed_agent_or_its_files_are_in_reach(name, sandbox, monkeypatch):
    (system := sandbox / "usr-bin").mkdir()
    (system / name).touch(0o755)
    monkeypatch.setattr(isolation, "SYSTEM_FOLDERS", [str(system)])
    monkeypatch.setattr("turntree.core.agents.discovery.SYSTEM_FOLDERS", [str(system)])
    tools = isolation.link_tools(sandbox / "tools")

    for env in (os.environ, isolation.clean_environment(sandbox, tools)):
        with pytest.raises(AgentError, match="not installed"):
            adapter(name).find(env, None)
        assert all(each.is_relative_to(sandbox) for each in adapter(name).data_folders(env))
