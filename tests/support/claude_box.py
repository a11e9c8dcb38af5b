"""Claude Code's turns and prompt box, as seen in a tmux pane."""

import re

from support.runs import outcomes


def script(claude, *names):
    claude.script = {
        name: [[claude.shell(f"touch {name.lower()}")], [{"text": f"{name.lower()}-done"}]]
        for name in names
    }


def box(pane):
    """The text in the prompt box."""
    parts = re.split(r"^─{20,}.*$", pane.text, flags=re.MULTILINE)
    return " ".join(parts[-2].replace("❯", "").split()) if len(parts) > 2 else None


def finished(pane, project, runs):
    pane.wait_until(lambda: outcomes(project) == ["done"] * runs, f"{runs} turns to end")
    pane.wait_until(lambda: "esc to interrupt" not in pane.text, "the screen to be idle")


def shows(pane, text, gone=None):
    def is_so():
        return box(pane) == text and not (gone and gone in pane.text)

    pane.wait_until(is_so, f"{text!r} in the box, and no {gone}")
