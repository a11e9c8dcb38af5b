"""Guarded files come back right though ignore rules, other writers or the store have changed."""

import shutil

import pytest

from support.folders import picture, shell
from support.guarded import configure, put
from support.guarded_restores import actions
from support.recording import run, settled_log
from turntree.core.api import cleanup
from turntree.core.model.errors import RefusedError, StoreError
from turntree.core.protocol.client import stop_daemon


def held_out(project):
    return [each.path for each in cleanup.held_out(project)]


def test_a_folder_whose_ignore_rule_is_gone_comes_back_unrecorded(project, root, start, step):
    before = picture(root / "data")
    culprit = step("rm -r data")
    step("echo '*.log' > .gitignore")
    assert project.revert(culprit).warnings == ()
    assert picture(root / "data") == before and held_out(project) == ["data"]
    project.undo()
    assert not (root / "data").exists()
    project.redo()
    assert picture(root / "data") == before and held_out(project) == ["data"]


def test_a_file_whose_ignore_rule_is_gone_comes_back_with_a_warning(project, start, step):
    step("rm run.log .gitignore")
    for paths, warns in ((["run.log"], True), (["run.log", ".gitignore"], False)):
        warnings = project.restore(start, paths, dry_run=True).warnings
        assert ("no longer ignores run.log" in "".join(warnings)) is warns


def test_folders_that_were_never_ignored_come_back_recorded(home, project, root, step):
    configure(home, max_file_mb=0.1)
    put(root, {".gitignore": "data", "app/data/a": "a", "models/big": bytes(200_000)})
    put(root, {"own/.gitignore": "*", "own/a": "a"})
    start = project.checkpoint().checkpoint.id
    step("rm -r app models own")
    assert project.restore(start, ["app/data", "models/big", "own"]).warnings == ()
    assert held_out(project) == []
    project.undo()
    project.redo()
    assert held_out(project) == []


def test_a_revert_brings_back_a_busy_file_as_it_was_just_before_its_step(
    project, root, start, agent
):
    def server_writes(text):
        put(root, {"data/a": text})
        return ""

    with agent.turn("tidy up"):
        for number in range(4):
            server_writes(f"between {number}")
            agent.bash("true")
        agent.use("Bash", {"command": "ls"}, lambda: server_writes("during ls"))
        server_writes("the latest")
        agent.bash("rm data/a")
    (culprit,) = [each for each in settled_log(project) if each.losses]
    project.revert(culprit.id)
    assert (root / "data/a").read_text() == "the latest"


def test_what_went_with_an_earlier_store_is_reported_lost(home, project, start, step):
    culprit = step("rm run.log")
    state = home.folder_state(project.load(start).folder)
    stop_daemon(home)
    shutil.rmtree(state / "guarded")
    shell("echo new > new")
    project.checkpoint()
    with pytest.raises(RefusedError, match=r"run.log cannot come back"):
        project.revert(culprit)
    assert actions(project.restore(start, dry_run=True)) == {"run.log": "lost"}
    assert "Done in part" in run("restore", start, "--yes").stdout


def test_an_undo_waits_for_a_store_that_cannot_be_opened(home, project, root, start, step):
    step("echo later > run.log")
    project.restore(start, guarded=True)
    held = home.folder_state(project.load(start).folder) / "guarded/held"
    stop_daemon(home)
    held.rmdir()
    held.touch()
    with pytest.raises(StoreError, match="Nothing was changed"):
        project.undo()
    stop_daemon(home)
    held.unlink()
    project.undo()
    assert (root / "run.log").read_text() == "later\n"
