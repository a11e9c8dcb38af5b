"""A scripted agent that keeps what its hooks would have shown to the user."""

import json

from turntree.core.demo.agent import ScriptedAgent


class ListeningAgent(ScriptedAgent):
    def __init__(self, root, home, name="claude"):
        super().__init__(root, home, name=name)
        self._lines = []

    def hook(self, event, **fields):
        printed = super().hook(event, **fields)
        if line := json.loads(printed or "{}").get("systemMessage"):
            self._lines += line.split("\n")
        return printed

    def heard(self):
        """The lines since the last call, without the notice of unprotected files."""
        lines, self._lines = self._lines, []
        return [line for line in lines if "as they can be rebuilt" not in line]

    def runs(self, *commands):
        """The lines of one turn."""
        with self.turn("work"):
            for command in commands:
                self.bash(command)
        return self.heard()
