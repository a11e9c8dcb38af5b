"""Every command that describes a checkpoint says what it destroyed outside the recorded files."""

import subprocess

import pytest

from support.folders import shell
from support.recording import run, run_json, settled_log
from turntree.core.mcp import Tools

DATA = "deleted data/ (5 files, 10 B), can be restored"


@pytest.fixture
def start(project):
    shell("printf 'data\\nnode_modules\\n' > .gitignore; mkdir data node_modules")
    shell("for n in 1 2 3 4 5; do echo $n > data/$n; done; echo > node_modules/a")
    return project.checkpoint().checkpoint.id


def test_a_step_that_deletes_only_ignored_files(project, start, agent, root):
    with agent.turn("tidy up"):
        agent.bash("rm -r data node_modules")
    [step] = settled_log(project, "step")
    assert DATA in run("log").stdout
    shown = run("show", step.id).stdout
    assert DATA in shown and "deleted node_modules/ (rebuildable, not saved)" in shown
    for ends in ([start], [step.id, start, "--names"]):
        done = run("diff", *ends)
        assert done.stdout == "" and done.stderr.count(DATA) == 1
    assert [each["path"] for each in run_json("diff", start)["losses"]] == [
        "data/",
        "node_modules/",
    ]
    assert run("diff", step.id).stderr == ""
    hits = run_json("search", "deleted", "data/")
    assert [(hit["kind"], hit["checkpoint"]) for hit in hits] == [("loss", step.id)]
    assert DATA in Tools(root).timeline() and DATA in Tools(root).diff(start)


def test_a_diff_names_what_you_deleted_yourself_and_stays_a_patch(start, sandbox):
    shell("rm -r data; echo new > a")
    done = run("diff", start)
    assert DATA in done.stderr
    (sandbox / "copy").mkdir()
    subprocess.run(["git", "apply"], input=done.stdout, text=True, cwd=sandbox / "copy", check=True)
    assert (sandbox / "copy/a").read_text() == "new\n"


def test_a_diff_after_a_restore_names_only_what_did_not_come_back(project, start, agent, root):
    with agent.turn("tidy up"):
        agent.bash("rm -r data node_modules")
    project.restore(start)
    assert (root / "data/1").exists()
    assert [each["path"] for each in run_json("diff", start)["losses"]] == ["node_modules/"]
    shell("mkdir node_modules; echo changed > data/1")
    [loss] = run_json("diff", start)["losses"]
    assert (loss["path"], loss["harm"]) == ("data/1", "overwritten")


def test_watch_says_what_its_command_destroyed(start):
    assert DATA in run("watch", "--", "rm", "-r", "data").stderr


def test_git_events_show_without_a_changed_file(project, agent):
    shell("git init -q; git commit -qm first --allow-empty; git branch topic; git branch other")
    start = project.checkpoint().checkpoint.id
    with agent.turn("tidy up"):
        agent.bash("git branch -D topic")
    [step] = settled_log(project, "step")
    for command in (["log"], ["show", step.id], ["search", "deleted", "topic"]):
        assert "Deleted branch topic" in run(*command).stdout
    shell("git branch -D other")
    said = run("diff", start).stderr
    assert "Deleted branch topic" in said and "Deleted branch other" in said
