"""Opening the app."""

import sys
from pathlib import Path

from turntree.core.api import Project
from turntree.core.model.errors import RefusedError


def require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise RefusedError("The app needs a terminal.", "`turntree --help` lists the commands.")


def open_app(directory: Path, trouble: str = "") -> None:
    require_terminal()
    from turntree.tui.shell.app import run

    run(Project(directory), failure=trouble)
