"""Claude Code's interactive screen, past the questions of a first start."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

from support.terminal import Terminal

ESCAPE = "\x1b"


class Screen(Terminal):
    def __init__(self, command):
        super().__init__(command, size=(120, 50))

    def _parse(self):
        # pyte fails on the query about key modifiers that Gemini CLI sends.
        self.output[self._parsed :] = self.output[self._parsed :].replace(b"\x1b[>4;?m", b"")
        super()._parse()

    def submit(self, prompt):
        """Enter is sent apart, or it would be taken as part of a paste."""
        self.send(prompt)
        self.wait_for(prompt)
        self.send("\r")


@contextmanager
def claude_screen(*command):
    state = {
        "hasCompletedOnboarding": True,
        "theme": "dark",
        "customApiKeyResponses": {"approved": [os.environ["ANTHROPIC_API_KEY"]], "rejected": []},
        "projects": {os.getcwd(): {"hasTrustDialogAccepted": True}},
    }
    (Path.home() / ".claude.json").write_text(json.dumps(state))
    with Screen([*command, "--permission-mode=default", "--allowedTools=Bash"]) as screen:
        screen.wait_for("for shortcuts")
        yield screen
