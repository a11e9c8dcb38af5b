"""Every screen, reached by its keys, wide and at 80x24. `make snapshots` accepts new pictures."""

import time
from datetime import datetime

import pytest

from support.accidents import record_accident
from support.driving import SMALL, WIDE, press, settle, text_of, until
from support.story import NOW, record_story
from turntree.core.api import cleanup, doctor
from turntree.core.model.config import MEGABYTE
from turntree.core.model.findings import Diagnosis, Finding, Verdict
from turntree.core.model.home import Home
from turntree.core.model.reports import GcResult
from turntree.core.protocol.client import stop_daemon
from turntree.tui.base import formats
from turntree.tui.shell.app import TurntreeApp

sizes = pytest.mark.parametrize("size", [WIDE, SMALL], ids=["wide", "small"])

SCREENS = {
    "timeline": "",
    "sessions": "1",
    "folded": "z c",
    "comparing": "m k k k k k k",
    "restore": "^ r",
    "revert": "k k x",
    "undo": "u",
    "operations": "o",
    "help": "?",
    "palette": ": b r a n",
    "label": "L o k",
    "delete": "1 D",
    "usage": "$",
    "export": "E",
    "export-preview": "E ~ / s . m d enter",
    "gc": ": ( g c enter",
    "doctor": ": d o c t o r enter",
}

ACCIDENT = {"rows": "k k k", "folded": "z", "restore": "g r", "revert": "k k x g"}


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    time.tzset()
    monkeypatch.setattr(formats, "_local", lambda at: min(datetime.fromisoformat(at), NOW))


@pytest.fixture(autouse=True)
def same_figures(monkeypatch):
    """The real ones hold sizes, paths and process ids that differ from run to run."""
    collection = GcResult(
        bytes_before=2300 * MEGABYTE,
        bytes_after=None,
        budget_bytes=2048 * MEGABYTE,
        steps_folded=412,
    )
    stale = "The hooks in /home/user/.claude/settings.json name an installation that is gone."
    findings = [
        Finding("database", Verdict.OK, "Sound, at schema version 8."),
        Finding("store", Verdict.REPAIRED, "Removed 2 unfinished files."),
        Finding("recording", Verdict.NOTE, "1 gap.", "Its changes are in the next checkpoint."),
        Finding("claude", Verdict.PROBLEM, stale, fix="Do as `turntree setup claude` does."),
    ]
    monkeypatch.setattr(cleanup, "collect", lambda *_, **__: collection)
    monkeypatch.setattr(doctor, "diagnose", lambda *_: Diagnosis.of(findings))


@pytest.fixture(scope="module")
def recordings():
    """Holds the stories that these tests share, as they change nothing."""
    homes, projects = [], {}

    def recorded(record, sandbox):
        if record not in projects:
            homes.append(Home(sandbox / "shared"))
            projects[record] = record(sandbox / "greeter", homes[-1])
        return projects[record]

    yield recorded
    for home in homes:
        stop_daemon(home)


@pytest.fixture
def story(recordings, sandbox):
    return recordings(record_story, sandbox)


@pytest.fixture
def looks_right(snap_compare):
    def compare(project, size, keys="", in_top_bar=""):
        async def steps(pilot):
            await settle(pilot)
            await until(pilot, lambda: in_top_bar in text_of(pilot.app).split("\n")[0], in_top_bar)
            await press(pilot, *keys.split())
            assert not pilot.app._notifications

        return snap_compare(TurntreeApp(project), terminal_size=size, run_before=steps)

    return compare


@sizes
@pytest.mark.parametrize("screen", SCREENS)
def test_screen(looks_right, story, screen, size):
    assert looks_right(story, size, SCREENS[screen])


@sizes
@pytest.mark.parametrize("screen", ACCIDENT)
def test_accident(looks_right, recordings, sandbox, screen, size):
    project = recordings(record_accident, sandbox)
    assert looks_right(project, size, ACCIDENT[screen], "rebuildable")


@sizes
def test_nothing_recorded(looks_right, project, size):
    assert looks_right(project, size)


@sizes
def test_restored(looks_right, root, home, size):
    assert looks_right(record_story(root, home), size, "^ J enter r y")


def test_light_theme(looks_right, story):
    assert looks_right(story, WIDE, "T")
