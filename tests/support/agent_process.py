"""A scripted agent in a process of its own, so that it can wait, be killed, or open the app."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.home import Home


class AgentProcess:
    """It has the methods of `ScriptedAgent` whose arguments are JSON."""

    def __init__(self, root, name="scripted", *words):
        root.mkdir(exist_ok=True)
        self.process = subprocess.Popen(
            [sys.executable, "-P", __file__, name, *words],
            cwd=root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        self._call("__enter__")
        return self

    def __exit__(self, *_):
        self.kill()

    def __getattr__(self, name):
        return partial(self._call, name)

    def _call(self, name, *arguments, **keywords):
        print(json.dumps([name, arguments, keywords]), file=self.process.stdin, flush=True)
        assert self.process.stdout.readline(), "the agent has died"

    def ask_permission(self, command):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        self.hook("PreToolUse", **call, tool_use_id=command)
        self.hook("PermissionRequest", **call)

    def kill(self):
        with self.process:
            self.process.kill()


if __name__ == "__main__":
    agent = ScriptedAgent(Path.cwd(), Home.default(), name=sys.argv[1])
    for line in sys.stdin:
        name, arguments, keywords = json.loads(line)
        getattr(agent, name)(*arguments, **keywords)
        print(flush=True)
