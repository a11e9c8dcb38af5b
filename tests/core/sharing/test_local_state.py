"""What a checkpoint knows of guarded files and of git's state stays on its machine."""

import re

import pytest

from support.folders import shell
from support.leaving import every_way_out, exported, pushed
from support.machines import Machine
from support.recording import run, run_json, settled_log
from turntree.core.api.access import access
from turntree.core.features.sharing.records import LOCAL_FIELDS, as_document, from_document, gather
from turntree.core.model.records import Checkpoint

CANARY = "canary"


def local_parts(log):
    return [[each[name] for name in LOCAL_FIELDS] for each in log]


@pytest.fixture
def step(project, agent):
    """Neither the command nor its output has the canary."""
    shell(f"git init -q; echo '*.db' > .gitignore; echo {CANARY}-bytes > {CANARY}.db")
    shell(f"git add .; git commit -qm start; git branch {CANARY}-old")
    project.checkpoint()
    with agent.turn("tidy up"):
        agent.bash("rm *.db; echo > a; git branch -qD $(git branch --list '*-old') > /dev/null")
    [step] = settled_log(project, "step")
    assert CANARY in step.git_events[0].words and step.git_state
    assert step.guard_mark and CANARY in step.losses[0].path
    return step


def test_none_of_it_is_sent_and_pulling_back_keeps_it(step, sandbox):
    before = local_parts(run_json("log"))
    ways = [exported(sandbox, name) for name in ("s.bundle", "s.md", "s.patch")]
    checked = 0
    for text in (*ways, pushed(sandbox)[1]):
        assert step.id[:8] in text
        assert CANARY not in text and str(step.guard_mark) not in text
        for records in re.findall(r'^"checkpoints": \[$.*?^"ancestors"', text, re.S | re.M):
            assert not [name for name in LOCAL_FIELDS if name in records]
            checked += 1
    assert checked >= 2
    with Machine(sandbox / "there") as there:
        there.run("pull", sandbox / "remote.git")
        assert all(not any(each) for each in local_parts(there.run("log")))
        there.run("push", "--yes")
    run("pull")
    run("import", sandbox / "s.bundle")
    assert local_parts(run_json("log")) == before


def test_a_checkpoint_in_a_bundle_has_the_fields_of_format_1():
    sent = """id seq project folder parent session branch kind label created_at snapshot base
        git_head run conversation position anchor name files_changed files_deleted lines_added
        lines_removed pinned inexact out_of_step compacted gap folded"""
    assert set(Checkpoint.__struct_fields__) - set(LOCAL_FIELDS) == set(sent.split())


def test_none_of_it_is_taken_from_a_bundle(step, project):
    document = as_document(gather(access(project).reader, project.session(step.session)))
    clean = from_document(document)
    forged = {"guard_mark": 1, "losses": [{"path": "/etc/x", "harm": "deleted"}], "git_state": "x"}
    for checkpoint in document["checkpoints"]:
        checkpoint.update(forged, git_branch="main", git_events="malformed")
    assert from_document(document) == clean


def test_a_fork_has_no_mark_or_loss_of_its_origin(step, project, sandbox):
    first = project.load(run_json("fork", step.id, "--to", sandbox / "fork")["checkpoint"])
    latest = project.checkpoint().checkpoint
    assert first.guard_mark > latest.guard_mark and first.losses == ()


def test_a_kept_folder_is_recorded_and_never_sent(project, agent, root, sandbox):
    (root / ".turntree.toml").write_text('[recording]\nkeep = ["data/"]\n')
    shell(f"git init -q; echo data > .gitignore; mkdir -p data/x; echo {CANARY}-4711 > data/x/y")
    with agent.turn("read it"):
        agent.bash("cat data/x/y; echo more >> data/x/y; echo > a")
    assert "data/x/y" in run("show", settled_log(project, "step")[0].id).stdout
    assert [way for way, text in every_way_out(sandbox, root).items() if CANARY in text] == []
