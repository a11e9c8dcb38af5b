"""The screens for driving an agent, wide and at 80x24."""

import time
from datetime import datetime

import msgspec
import pytest

from support.driving import SMALL, WIDE, main_screen, press, settle
from support.story import NOW, record_story
from turntree.core.api import Output, OutputKind, browsing, runs
from turntree.core.model.home import Home
from turntree.core.protocol.client import stop_daemon
from turntree.tui.base import formats
from turntree.tui.shell.app import TurntreeApp

REQUEST = Output(
    OutputKind.PERMISSION,
    "pytest -q",
    "1",
    "Bash",
    {"command": "cd tests\npytest -q", "description": "Run the tests"},
)
OUTPUT = [
    Output(OutputKind.PROMPT, "Greet in French too"),
    Output(OutputKind.TEXT, "I will add a language option, and keep English as the default. " * 2),
    Output(OutputKind.CALL, "greet.py", "a", "Edit"),
    Output(OutputKind.RESULT, "String to replace not found", "a", failed=True),
    Output(OutputKind.CALL, "bonjour", "b", "Grep", subagent=True),
    Output(OutputKind.CALL, "pytest -q", "c", "Bash"),
]
ASKING = {"state": "running", "waiting": "permission: Bash pytest -q"}
SCREENS = {
    "asking": (ASKING, ""),
    "permission": (ASKING, "i"),
    "paused": ({"state": "paused"}, ""),
    "failed": ({"state": "failed", "error": "The daemon was killed during the run."}, ""),
    "queue": ({"state": "queued", "waiting": "a free slot: limits.runs_per_project is 8"}, "Q"),
    "prompt": ({}, "s H i ctrl+j !"),
}


@pytest.fixture(scope="module")
def recordings():
    homes = {}
    yield homes
    for home in homes:
        stop_daemon(home)


@pytest.fixture
def story(recordings, sandbox, monkeypatch):
    time.tzset()
    monkeypatch.setattr(formats, "_local", lambda at: min(datetime.fromisoformat(at), NOW))
    if not recordings:
        home = Home(sandbox / "shared")
        recordings[home] = record_story(sandbox / "greeter", home)
    return next(iter(recordings.values()))


@pytest.mark.parametrize("size", [WIDE, SMALL], ids=["wide", "small"])
@pytest.mark.parametrize("screen", SCREENS)
def test_screen(snap_compare, story, monkeypatch, screen, size):
    """A live agent would change the picture, so only its session's state and output are staged."""
    (fields, keys), real = SCREENS[screen], browsing.situation

    def staged(project, viewed):
        found = real(project, viewed)
        subject = msgspec.convert(msgspec.to_builtins(found.subject) | fields, type(found.subject))
        if subject.state in ("idle", "failed"):
            return found._replace(subject=subject)
        active = (browsing.Active(subject, OUTPUT[0].text),)
        return found._replace(active=active, subject=subject, run=found.latest)

    monkeypatch.setattr(browsing, "situation", staged)
    monkeypatch.setattr(runs, "open_requests", lambda *_: [REQUEST])

    async def steps(pilot):
        await settle(pilot)
        main_screen(pilot.app).features["runs"].output.lines.add(OUTPUT)
        await press(pilot, *keys.split())
        assert not pilot.app._notifications

    assert snap_compare(TurntreeApp(story), terminal_size=size, run_before=steps)
