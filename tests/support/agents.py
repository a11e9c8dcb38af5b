"""Fixtures that install a real agent program in the sandbox, talking to a scripted model."""

import shlex
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.dialects import Anthropic
from support.scripted_model import ScriptedModel
from turntree.core.agents.base import HOOK_MARK


class Agent(ScriptedModel):
    """The scripted model, and how to ask the agent that talks to it for one turn."""

    name: str
    allow: tuple[str, ...]
    """What `send` has to allow for `shell` and `write`."""
    latest = ("--continue",)
    """The arguments that continue the latest conversation."""

    def approve_hooks(self):
        """What the user does once, where the agent asks before it runs a hook."""

    def headless(self, prompt, *resume):
        """The agent's arguments for one turn with no questions asked."""
        raise NotImplementedError

    def shell(self, command):
        """The block of a reply that runs a shell command."""
        raise NotImplementedError

    def write(self, path, content):
        """The block of a reply that makes a file with the agent's own edit tool."""
        raise NotImplementedError

    def run(self, prompt, *resume, cwd=None):
        """One turn through `turntree <agent>`."""
        return run_to_end(["turntree", self.name, *self.headless(prompt, *resume)], cwd=cwd)


class Claude(Agent):
    name = "claude"
    allow = ("Write", "Bash")

    def headless(self, prompt, *resume):
        permissions = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
        return ["-p", prompt, *resume, *permissions]

    def shell(self, command):
        return {"tool": "Bash", "input": {"command": command}}

    def write(self, path, content):
        return {"tool": "Write", "input": {"file_path": str(path), "content": content}}


def run_to_end(argv, **options):
    done = subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=150, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def logging_hook(log):
    """A hook command that appends each payload to `log`, one to a line."""
    return f"printf '%s\\n' \"$(cat)\" >> {shlex.quote(str(log))} {HOOK_MARK}"


@pytest.fixture
def claude(sandbox, monkeypatch):
    """The Claude Code that claude-agent-sdk bundles, as `claude` on PATH."""
    sdk = Path(find_spec("claude_agent_sdk").origin).parent
    (sandbox / "bin" / "claude").symlink_to(sdk / "_bundled" / "claude")
    with Claude(Anthropic()) as agent:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", agent.url)
        yield agent
