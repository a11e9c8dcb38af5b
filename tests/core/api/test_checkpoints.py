import itertools
import json
import pickle
from pathlib import Path

import pytest

from support.doc_examples import run_examples
from support.history import execute
from support.recording import kill_daemon, run, settled_log
from turntree.core.api import Kind, Project, RefusedError, Role, RunError, State, TurntreeError


def test_the_examples_in_the_docs(root):
    run_examples("python.md")


def test_any_json_loads_back_equal_after_a_crash(project, home):
    states = [{"a": [1, 2.5, None, {"é\ud83d": 10**30}], "": -0.0}, [], "text", 0, False]
    taken = [project.checkpoint(state=state, metadata={"n": n}) for n, state in enumerate(states)]
    kill_daemon(home)

    loaded = [project.state(each.checkpoint.id) for each in taken]

    assert json.dumps([each.state for each in loaded]) == json.dumps(states)
    assert [each.metadata["n"] for each in loaded] == list(range(len(states)))
    assert project.log(taken[0].checkpoint.session) == [each.checkpoint for each in taken]
    assert project.state(project.checkpoint().checkpoint.id) == State(None, None)


@pytest.mark.parametrize(
    "state",
    [(1, 2), {1: "a"}, float("nan"), {"a"}, b"bytes", "x" * 2**24],
    ids=lambda s: type(s).__name__,
)
def test_what_would_not_load_back_equal_is_refused(project, state):
    with pytest.raises(RefusedError, match="state"):
        project.checkpoint(state=state)
    assert project.log() == []


def test_parents_and_branches(project, root):
    first = project.checkpoint(branch="trunk").checkpoint
    (root / "a").write_text("a")
    second = project.checkpoint().checkpoint
    aside = project.checkpoint(parent=first.id).checkpoint
    third = project.checkpoint(branch="trunk").checkpoint

    assert (second.branch, third.branch, third.parent) == ("trunk", "trunk", second.id)
    assert (aside.parent, aside.files_changed) == (first.id, 1) and aside.branch != "trunk"
    assert project.current() == third
    for refused in ({"branch": "trunk", "parent": first.id}, {"branch": "@"}, {"parent": "zz"}):
        with pytest.raises(TurntreeError):
            project.checkpoint(**refused)
    assert len(project.log()) == 4


def test_comparing_messages_and_state_keys(project, agent):
    first = project.checkpoint(state={"flag": 1, "same": {"a": 1, "b": 2}}).checkpoint
    with agent.turn("Write it", reply="Written."):
        agent.write("a.txt", "a")
    settled_log(project)
    second = project.checkpoint(state={"flag": True, "same": {"b": 2, "a": 1}}).checkpoint

    forward, back = project.compare(first.id, second.id), project.compare(second.id, first.id)

    said = [m.text for m in forward.messages_added if m.role in (Role.PROMPT, Role.REPLY)]
    assert said == ["Write it", "Written."] and forward.messages_removed == ()
    assert back.messages_removed == forward.messages_added
    assert (forward.files.added, back.files.removed) == (("a.txt",), ("a.txt",))
    assert forward.state.modified == ("flag",)


def test_damaged_state_is_named(project, home):
    taken = project.checkpoint(state=1).checkpoint
    execute(home, "UPDATE state_records SET data = substr(data, 1, 9)")
    with pytest.raises(TurntreeError, match=f"{taken.id[:8]} is damaged"):
        project.state(taken.id)


def test_the_original_size_counts_a_full_copy_for_each_checkpoint(project, root):
    assert project.storage().original_size == 0
    (root / "big").write_text("x" * 500_000)
    project.checkpoint()
    (root / "small").write_text("x" * 10)
    project.checkpoint()

    run("gc")  # files are compressed when they are packed

    figures = project.storage()

    assert figures.original_size == 1_000_010
    assert figures.compression_ratio == figures.original_size / figures.stored_size > 5


def test_a_run_is_started_checkpointed_and_stopped(project, agent):
    with project.subscribe("started", "checkpoint", "stopped") as events:
        with agent.turn("Go"):
            agent.write("a.txt", "a")
        heard = list(itertools.islice(events, 5))

    assert [event.type for event in heard] == ["started", *["checkpoint"] * 3, "stopped"]
    assert [project.load(e.id).kind for e in heard[1:4]] == [Kind.PROMPT, Kind.STEP, Kind.TURN]
    assert (heard[4].id, heard[4].text) == (heard[0].id, "done")


def test_a_lone_path_is_one_path_as_text_or_as_a_path(project, root):
    for content in "12":
        for name in ("a", "b", "ab"):
            (root / name).write_text(content)
        project.checkpoint()
    first = project.log()[0].id
    for paths in ("ab", Path("ab"), [Path("ab")], root / "ab", {"ab"}):
        restored = project.restore(first, paths, dry_run=True)
        reverted = project.revert("@", paths, dry_run=True)
        assert [each.path for each in (*restored.changes, *reverted.changes)] == ["ab", "ab"]
    assert [line.text for line in project.blame(Path("ab"))] == ["2"]
    with pytest.raises(RefusedError, match="not a path"):
        project.restore(first, "")
    assert (root / "a").read_text() == "2"


def test_a_wrong_argument_is_refused_by_name(project):
    taken = project.checkpoint().checkpoint
    for call, words in [
        (lambda: project.checkpoint({"epoch": 1}), "`label` takes str, not {'epoch': 1}"),
        (lambda: project.checkpoint(branch=3), "`branch` takes str or None, not 3"),
        (lambda: project.state(taken), "`id` takes str, not a Checkpoint"),
        (lambda: project.restore("@", scope="file"), "`scope` takes .*'files'.*, not 'file'"),
        (lambda: project.restore("@", None), "`path` takes str or Path, not None"),
        (lambda: project.revert("@", extent="all"), "`extent` takes"),
        (lambda: project.subscribe("checkpoints"), "no event of the type 'checkpoints'"),
        (lambda: project.subscribe(["checkpoint"]), "no event of the type"),
    ]:
        with pytest.raises(RefusedError, match=words):
            call()
    assert project.log() == [taken]
    assert project.restore("@", scope="files", dry_run=True).changes == ()


def test_a_tilde_is_the_home_folder(sandbox):
    (Path.home() / "work").mkdir()
    project = Project("~/work", home="~/../turntree")
    project.checkpoint()
    assert project.root == Path.home() / "work" and not (sandbox / "~").exists()
    assert len(Project("~/work").log()) == 1


def test_an_error_crosses_to_another_process():
    error = RunError("It failed.", "Resume it.", "abc", "failed")
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (RunError, "It failed.", vars(error))
