"""What users stored with a released version opens, whole, in this one."""

import json
import os
import sqlite3
import subprocess
import tarfile
from pathlib import Path

import pytest

from support.recording import run, run_json
from support.released import observe, observe_review
from turntree.core.api import Project, review
from turntree.core.db import schema
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.features.sharing.records import FORMAT
from turntree.core.protocol.client import stop_daemon

HERE = Path(__file__).parent
WITH_GUARDED_FILES = [p for p in sorted(HERE.glob("schema-*")) if int(p.name.split("-")[1]) >= 10]
BEFORE_REVIEWS = [p for p in sorted(HERE.glob("schema-*")) if int(p.name.split("-")[1]) <= 10]


@pytest.fixture(params=sorted(HERE.glob("schema-*")), ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


def test_this_version_has_its_fixture():
    assert (HERE / f"schema-{schema.VERSION}-format-{FORMAT}").is_dir(), "run make.py"


def test_a_store_opens_and_its_undo_still_works(release, expected, root, home):
    with tarfile.open(release / "store.tar.xz") as archive:
        archive.extractall(home.path, filter="data")
    run("moved", expected["root"])
    assert observe(Project()) == expected["checkpoints"]
    assert run_json("context", expected["session"]) == expected["context"]
    assert "receipt" in run("search", "receipt").stdout

    resume = run_json("undo", "--yes")["resume"]
    prompts = ScriptedAgent(root, home, resume=resume[-1]).prompts()
    assert len(prompts) == expected.get("prompts", 4)
    assert (root / "money.py").stat().st_mode & 0o777 == 0o600
    assert {".env", "empty", "link", os.fsdecode(b"caf\xe9")} <= set(os.listdir(root))
    assert observe_review(Project()) == expected.get("review", {"hunks": [], "comments": []})
    assert run_json("doctor")["ok"]


@pytest.mark.parametrize("release", WITH_GUARDED_FILES, ids=lambda path: path.name)
def test_a_store_gives_back_its_guarded_files_and_its_repository(release, expected, root, home):
    with tarfile.open(release / "store.tar.xz") as archive:
        archive.extractall(home.path, filter="data")
    run("moved", expected["root"])
    run("restore", expected["checkpoints"][3]["id"], "--guarded", "--git", "--yes")
    found = {f"data/{each.name}": each.read_text() for each in (root / "data").iterdir()}
    assert found and found == expected["guarded"]
    subprocess.run(["git", "fsck", "--strict"], cwd=root, check=True)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=root, text=True)
    assert head.strip() == expected["git_head"]


@pytest.mark.parametrize("release", BEFORE_REVIEWS, ids=lambda path: path.name)
def test_work_from_before_reviews_is_no_backlog(release, expected, root, home):
    with tarfile.open(release / "store.tar.xz") as archive:
        archive.extractall(home.path, filter="data")
    run("moved", expected["root"])
    run("undo", "--yes")
    assert review.read(Project()).files == ()
    with ScriptedAgent(root, home) as agent, agent.turn("new work"):
        agent.bash("echo more >> money.py")
    ((hunk,),) = (file.hunks for file in review.read(Project()).files)
    assert (hunk.added, hunk.removed, hunk.prompts) == (1, 0, ("new work",))


def test_a_bundle_imports(release, expected, root):
    run("import", release / "session.bundle")
    assert not any(each.to_review for each in Project().log())
    own = [each for each in expected["checkpoints"] if each["session"] == expected["session"]]
    arrived = observe(Project())
    assert len(arrived) > 20
    assert arrived == [each | {"files": each["shared_files"]} for each in own[: len(arrived)]]


def test_the_first_schema_migrates_with_its_rows(root, home):
    home.create()
    with sqlite3.connect(home.database) as database:
        database.executescript(schema.MIGRATIONS[1].read_text() + "PRAGMA user_version = 1;")
        database.execute("INSERT INTO folders VALUES ('f', 'p', ?, 0, NULL)", [str(root)])
    database.close()
    assert run_json("checkpoint")["project"] == "p"
    stop_daemon(home)
    with sqlite3.connect(home.database) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (schema.VERSION,)
    database.close()
