"""What a restore, a revert and an undo do to guarded files."""

import os
from pathlib import Path

import pytest

from support.folders import picture, shell
from support.guarded import configure, put
from support.guarded_restores import actions
from support.recording import run, run_json, settled_log
from turntree.core.api import Project, Scope
from turntree.core.api.access import access
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.features.restore.requests import Restore
from turntree.core.model.errors import RefusedError
from turntree.core.model.guarded import GuardedAction, GuardedChange
from turntree.core.model.guarded_groups import by_folder
from turntree.core.model.reports import Extent


@pytest.mark.parametrize("how", ["restore", "revert"])
@pytest.mark.parametrize(
    "command",
    ["rm -r data run.log", "rm -r app", "rm -r data .gitignore", "rm data/deep/b data/link"],
)
def test_deleted_files_come_back_and_undo_and_redo_are_exact(
    project, root, start, step, command, how
):
    before = picture(root)
    culprit, after = step(command), picture(root)
    done = project.restore(start) if how == "restore" else project.revert(culprit)
    assert picture(root) == before and set(actions(done).values()) == {"create"}
    for _ in range(2):
        assert set(actions(project.undo()).values()) == {"delete"}
        assert picture(root) == after
        project.redo()
        assert picture(root) == before
    assert project.restore(start).guarded == ()
    assert [each.id for each in settled_log(project) if each.losses] == [culprit]


def test_a_plain_restore_only_adds_what_an_agent_took(project, root, start, step):
    shell("echo edited > data/a; echo mine > data/mine; rm app/data/c")
    step("echo own > data/own; echo stays > data/stays; echo x > run.log; mv data/deep/b data/b")
    step("echo worse > data/a; rm data/own")
    step("rm data/a data/mine")
    expected = picture(root)
    done = project.restore(start)
    assert actions(done) == {
        **dict.fromkeys(["data/a", "data/deep/b", "data/mine"], "create"),
        **dict.fromkeys(["app/data/c", "data/own", "run.log"], "keep"),
    }
    assert {path: picture(root)[path] for path in expected} == expected
    assert (root / "data/a").read_text() == "edited\n" and not (root / "data/own").exists()
    assert actions(project.restore(start, guarded=True)) == {
        "app/data/c": "create",
        "data/own": "keep",
        "run.log": "overwrite",
    }
    assert (root / "run.log").read_text() == "log\n" and (root / "data/stays").exists()


def test_naming_a_path_or_its_folder_overwrites_it_alone(project, root, start, step):
    step("echo 1 > data/a; echo 2 > data/deep/b; rm run.log; echo 3 > app/main.py")
    after = picture(root)
    assert actions(project.restore(start, "data/deep")) == {"data/deep/b": "overwrite"}
    done = project.restore(start, ["data/a", "app/main.py"])
    assert (actions(done), done.kept, len(done.changes)) == ({"data/a": "overwrite"}, (), 1)
    assert actions(project.restore(start, "run.log")) == {"run.log": "create"}
    for _ in range(3):
        project.undo()
    assert picture(root) == after


def test_an_undo_saves_what_was_written_since_and_leaves_new_files(project, root, start, step):
    step("rm -r data")
    project.restore(start)
    shell("echo changed > data/a; echo new > data/deep/new")
    since = picture(root)
    project.undo()
    assert picture(root / "data").keys() == {"deep", "deep/new"}
    project.redo()
    assert picture(root) == since
    project.undo()
    assert actions(project.restore(start))["data/a"] == "create"


def test_a_revert_takes_only_its_own_step_turn_or_session(project, root, start, step, agent):
    step("rm data/a")
    with agent.turn("two steps"):
        agent.bash("rm data/deep/b")
        agent.bash("rm run.log; echo x > app/data/c")
    last = settled_log(project, "step")[-1].id

    def previewed(extent):
        return actions(project.revert(last, extent=extent, dry_run=True))

    assert previewed(Extent.STEP) == {"run.log": "create", "app/data/c": "keep"}
    assert previewed(Extent.TURN).keys() - previewed(Extent.STEP) == {"data/deep/b"}
    assert previewed(Extent.SESSION).keys() - previewed(Extent.TURN) == {"data/a"}
    project.revert(last)
    with pytest.raises(RefusedError, match="app/data/c") as refusal:
        project.revert(last)
    assert "--guarded" in refusal.value.hint
    assert actions(project.revert(last, "app/data")) == {"app/data/c": "overwrite"}
    with pytest.raises(RefusedError, match="nothing to revert"):
        project.revert(last, guarded=True)


def test_a_file_that_the_agent_made_comes_back_with_its_step_or_by_name(
    project, root, start, agent
):
    with agent.turn("train, and tidy up"):
        agent.bash("echo weights > data/model")
        agent.bash("rm -r data")
    [culprit] = settled_log(project, "step")
    assert actions(project.revert(culprit.id, dry_run=True))["data/model"] == "create"
    assert actions(project.restore(start))["data/model"] == "keep"
    project.restore(start, "data/model")
    assert (root / "data/model").read_text() == "weights\n"


def test_ticks_go_with_a_whole_restore(project, root, start, step):
    step("rm -r data; echo x | tee run.log app/data/c app/main.py")
    ticks = {"guarded_ticked": ("run.log",), "guarded_unticked": ("data/deep/",)}
    done = access(project).call(Restore(start, (), Scope.FILES, False, False, {}, **ticks))
    assert actions(done) == {
        **dict.fromkeys(["data/a", "data/link"], "create"),
        "run.log": "overwrite",
        "app/data/c": "keep",
    }
    assert project.current().id == start and not (root / "data/deep").exists()


def test_a_fork_goes_back_to_a_checkpoint_of_its_origin(home, root, sandbox, start):
    run("fork", start, "--to", fork := sandbox / "fork")
    put(fork, {"data/own": "own"})
    with ScriptedAgent(fork, home) as agent, agent.turn("tidy"):
        agent.bash("rm -r data")
    assert actions(Project(fork).restore(start)) == {"data/own": "create"}


def test_many_files_are_grouped_by_folder():
    paths = [f"data/{kind}/{n}/{m}" for kind in "ab" for n in range(20) for m in range(3)]
    changes = [GuardedChange(path, GuardedAction.CREATE) for path in (*paths, "run.log", "/x/y")]
    assert [(each.path, len(each.files)) for each in by_folder(changes)] == [
        ("/x/y", 1),
        ("data/a/", 60),
        ("data/b/", 60),
        ("run.log", 1),
    ]


def test_the_conversation_alone_and_a_pick_carry_no_guarded_files(project, root, start, step):
    first = step("echo 1 > one")
    culprit = step("rm -r data; echo 2 > two")
    assert project.restore(first, scope=Scope.CONVERSATION).guarded == ()
    assert not (root / "data").exists()
    project.restore(first)
    assert run_json("pick", culprit, "--yes")["guarded"] == []
    assert (root / "data/a").exists() and (root / "two").exists()


def test_files_outside_the_project_come_back_and_can_be_named(project, sandbox, start, step):
    put(notes := Path.home() / ".notes", {"a": "a", "old/b": "b", "c": "c"})
    before = picture(notes)
    step(f"rm -r {notes}/a {notes}/old; echo x > {notes}/c")
    after = picture(notes)
    assert actions(project.restore(start))[f"{notes}/c"] == "keep"
    run("restore", start, os.path.relpath(notes / "c"), "--yes")
    assert picture(notes) == before
    project.undo()
    project.undo()
    assert picture(notes) == after
    for unknown in (sandbox / "other", project.root.parent):
        with pytest.raises(RefusedError, match="outside the project"):
            project.restore(start, unknown)


def test_a_large_file_comes_back_as_a_file_of_its_own(home, project, root, step):
    configure(home, max_file_mb=0.1)
    put(root, {"big": (data := os.urandom(300_000))})
    start = project.checkpoint().checkpoint.id
    step("rm big")
    done = project.restore(start)
    assert (actions(done), done.kept) == ({"big": "create"}, ())
    assert (root / "big").read_bytes() == data
    (root / "big").write_bytes(other := os.urandom(400_000))
    project.restore(start, "big")
    assert (root / "big").read_bytes() == data
    project.undo()
    assert (root / "big").read_bytes() == other


def test_the_command_line_groups_files_and_admits_losses(root, project, start, step):
    shell("mkdir data/many node_modules; touch node_modules/a; cd data/many; touch $(seq 40)")
    start = project.checkpoint().checkpoint.id
    step("rm -r data/many node_modules; echo x > run.log")
    listed = run_json("restore", start, "--dry-run")["guarded"]
    assert sum(each["action"] == "create" for each in listed) == 40
    assert "install or build" in run("restore", start, "node_modules", "--yes", status=1).stderr
    said = run("restore", start, "--files", "--yes").stdout
    assert "create data/many/ (40 files)" in said and "No file changes" not in said
    assert "Install or build again: node_modules/" in said and "Done: 40 paths changed" in said
    assert "keep   run.log" in said and "--guarded" in said
    run("restore", start, "--files", "--guarded", "--yes")
    assert (root / "run.log").read_text() == "log\n"
