"""What is not protected shows before any harm: in `status`, `doctor`, health and at launch."""

import json
import subprocess

import pytest

from support.guarded import configure, put
from support.recording import run, run_json
from support.waiting import wait_for
from turntree.core.api import timeline
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.events import ProtectionChanged
from turntree.core.protocol.client import daemon_pid

PARTLY = "is safe only from deletion and replacement"


@pytest.fixture(autouse=True)
def files(root, home):
    configure(home, max_file_mb=0.01, guarded_mb=1)
    subprocess.run(["git", "init", "-qb", "topic"], check=True)
    ignored = {"data/a.csv": "a", "node_modules/x/i.js": "x"}
    caches = {f"{place}/__pycache__/m.pyc": "m" for place in "abcde"}
    put(root, {".gitignore": "data/\nnode_modules/\n__pycache__/\n"} | ignored | caches)


def at_risk(protection):
    lines = (each for each in protection["unprotected"] if not each["rebuildable"])
    return {each["path"]: (each["reason"], each["safe_from_deletion"]) for each in lines}


def launch():
    said = run("watch", "--", "true").stderr.splitlines()
    return [line for line in said if line.startswith("turntree: ")]  # the rest is progress


def test_rebuildable_folders_are_a_calm_note():
    run("checkpoint")
    report = run("doctor").stdout
    assert "Not saved, as they can be rebuilt: **/__pycache__/, node_modules/." in report
    assert "Guarded: 1 ignored or large file (1 B)." in report
    assert report.endswith("All is well.\n")


def test_a_folder_that_was_never_recorded_is_surveyed_as_recording_then_finds_it(root, home):
    put(root, {"film.bin": b"f" * 20_000, "lib/.hg/store": "commits", "lib/a": "a"})
    put(root, {f"data/many/{n}": bytes([n]) * (9000 + n) for n in range(100)})
    report = run("doctor").stdout
    assert f"film.bin (19.5 KB) {PARTLY}: larger than 0.01 MB." in report
    assert "All is well" not in report
    surveyed = run_json("status")["protection"]
    assert not list(home.path.glob("folders/*")) + list(home.path.glob("tmp*"))
    assert at_risk(surveyed) == {
        "lib/.hg/": ("of version control folders, only git's are saved", False),
        "film.bin": ("larger than 0.01 MB", True),
        "data/many/": ("there is no room in storage.guarded_mb", True),
    }
    run("checkpoint")
    recorded = run_json("status")["protection"]
    assert recorded | {"stored_bytes": 0} == surveyed


def test_status_names_the_agents_and_the_branch(root, home, request):
    assert run("status", "--line").stdout == "no agent open | on topic\n"
    assert daemon_pid(home) is None
    put(root, {"film\x1b.bin": b"f" * 20_000})
    agent = request.getfixturevalue("agent")
    with agent.turn("work"):
        status = run_json("status")
        line = "recording scripted working | on topic | partly protected: film\\x1b.bin\n"
        assert run("status", "--line").stdout == line
    assert (status["recording"], status["git_branch"]) == (True, "topic")
    assert [each["activity"] for each in run_json("status")["agents"]] == ["open"]


def test_health_has_the_protection_and_an_event_follows_a_change(root, project):
    project.checkpoint()
    assert not timeline.health(project).protection.at_risk
    with project.subscribe() as events:
        put(root, {"film.bin": b"f" * 20_000})
        project.checkpoint()
        next(each for each in events if isinstance(each, ProtectionChanged))
    assert [each.path for each in timeline.health(project).protection.at_risk] == ["film.bin"]


def test_a_launch_says_it_once_and_again_only_when_there_is_more(root):
    put(root, {"film.bin": b"f" * 20_000})
    first = launch()
    assert len(first) == 2 and "film.bin" in first[0] and "node_modules/" in first[1]
    put(root, {"film.bin": b"f" * 30_000, "f/__pycache__/m.pyc": "m"})
    assert launch() == []
    put(root, {"new.bin": b"n" * 20_000})
    (again,) = launch()
    assert again.startswith(f"turntree: new.bin (19.5 KB) {PARTLY}")


def test_checkpoint_says_what_it_guarded_and_what_it_could_not(root):
    put(root, {"film.bin": b"f" * 20_000})
    assert run("checkpoint").stdout.splitlines()[1:] == [
        "Guarded: 1 ignored or large file (1 B).",
        f"film.bin (19.5 KB) {PARTLY}: larger than 0.01 MB.",
    ]


def test_after_setup_a_hook_shows_it_to_the_user_once(root, home):
    put(root, {"film.bin": b"f" * 20_000})
    with ScriptedAgent(root, home, name="claude") as claude:
        reply = json.loads(wait_for(lambda: claude.begin("hello"), "the notice"))
        assert list(reply) == ["systemMessage"] and PARTLY in reply["systemMessage"]
        assert claude.begin("again") == ""
    wait_for(lambda: list(home.path.glob("folders/*/told.json")), "the note that it was shown")
    assert launch() == []
