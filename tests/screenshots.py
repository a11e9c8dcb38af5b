"""Regenerates screenshots/ by using the app on the demo: `make screenshots`."""

import os
import re
import tempfile
from pathlib import Path
from unittest import mock

from support.driving import SMALL, driving
from support.isolation import clean_environment, link_tools
from turntree.core.api import Project
from turntree.core.demo.story import build_demo
from turntree.core.model.home import Home
from turntree.core.protocol.client import stop_daemon

FOLDER = Path(__file__).parents[1] / "screenshots"
LARGE = (132, 40)

# Each starts on the checkpoint with this in its label, then presses keys.
SHOTS = {
    "review": ((132, 48), "", "M a"),
    "timeline": (LARGE, "Tidy up money.py", ""),
    "restore": (LARGE, "Write discounts.py", "r"),
    "conversation": (LARGE, "Print a receipt", "T c"),
    "files": (LARGE, "Write receipt.py", "v"),
    "small": (SMALL, "Tidy up money.py", ""),
}


def shoot(project, name, size, label, keys):
    with driving(project, size) as app:
        app.press("G")
        while label not in app.selected.label:
            assert app.main.timeline.cursor, f"the demo has no checkpoint '{label}'"
            app.press("k")
        app.press(*keys.split())
        picture = app.screenshot()
    # Readers' browsers should fetch no font.
    (FOLDER / f"{name}.svg").write_text(re.sub(r"@font-face \{.*?\}\s*", "", picture, flags=re.S))


def main():
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        base = Path(folder).resolve()
        environment = clean_environment(base, link_tools(base / "tools"))
        with mock.patch.dict(os.environ, environment, clear=True):
            home = Home.default()
            try:
                project = Project(build_demo(base, home))
                for name, shot in SHOTS.items():
                    shoot(project, name, *shot)
            finally:
                stop_daemon(home)


if __name__ == "__main__":
    main()
