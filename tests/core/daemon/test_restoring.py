import subprocess

import pytest

from support.folders import shell
from support.recording import settled_log
from turntree.core.api import NotFoundError, Project, RefusedError, Scope, cleanup, timeline
from turntree.core.api.access import access
from turntree.core.api.restoring import Choices, restore_ticked
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.records import Conversation


def files(root):
    found = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(root)): path.read_text() for path in found}


def remembered(restoration, root, home):
    return ScriptedAgent(root, home, resume=restoration.resume[-1]).prompts()


@pytest.fixture
def turns(project, root, home):
    with ScriptedAgent(root, home) as agent:
        with agent.turn("one"):
            agent.bash("echo 1 > a; echo 1 > b")
        with agent.turn("two"):
            agent.bash("rm a")
            agent.bash("echo 2 > b; echo 2 > c")
    project.settle()
    agent.transcript.unlink()  # as agents do after thirty days
    return settled_log(project, "turn")


ONE, TWO = {"a": "1\n", "b": "1\n"}, {"b": "2\n", "c": "2\n"}


def test_files_and_conversation_go_back_and_both_tips_resume(project, turns, root, home):
    done = project.restore(turns[0].id)
    assert (files(root), remembered(done, root, home)) == (ONE, ["one"])
    assert project.current().id == turns[0].id
    with ScriptedAgent(root, home, resume=done.resume[-1]) as agent, agent.turn("three"):
        agent.bash("echo 3 > d")

    new = settled_log(project)[-3:]
    assert (new[0].parent, new[0].branch, new[0].session) == (
        turns[0].id,
        "three",
        turns[0].session,
    )
    assert not any(c.out_of_step for c in new)
    back = project.restore(turns[1].id)
    assert (files(root), remembered(back, root, home)) == (TWO, ["one", "two"])


def test_a_preview_changes_nothing(project, turns, root):
    (root / "b").write_text("mine")
    log = project.log()
    preview = project.restore(turns[0].id, dry_run=True)
    session = turns[0].session
    assert [(c.path, c.status, set(c.authors)) for c in preview.changes] == [
        ("a", "added", {session}),
        ("b", "modified", {session, "outside"}),
        ("c", "removed", {session}),
    ]
    assert (preview.safety, project.log(), files(root)) == (None, log, TWO | {"b": "mine"})


def test_a_step_restores_mid_turn_and_a_prompt_is_offered_again(project, turns, root, home):
    step = settled_log(project, "step")[1]
    done = project.restore(step.id)
    assert files(root) == {"b": "1\n"}
    transcript = ScriptedAgent(root, home, resume=done.resume[-1]).transcript.read_text()
    assert "tool_result" in transcript.splitlines()[-1]
    assert "rm a" in transcript and "echo 2" not in transcript

    first, second = settled_log(project, "prompt")
    done = project.restore(second.id)
    assert (done.prompt, remembered(done, root, home)) == ("two", ["one"])
    assert project.restore(first.id).resume == ("turntree", "scripted")


def test_undo_and_redo_walk_a_stack(project, turns, root, home):
    (root / "b").write_text("mine")
    mine = files(root)
    project.restore(turns[0].id)
    project.restore(project.log()[0].id)
    states = [
        (act(), files(root))[1]
        for act in (project.undo, project.undo, project.redo, project.redo, project.undo)
    ]
    assert states == [ONE, mine, ONE, {}, ONE]
    assert remembered(project.undo(), root, home) == ["one", "two"]
    with pytest.raises(RefusedError, match="nothing to undo"):
        project.undo()
    project.restore(turns[1].id)
    with pytest.raises(RefusedError, match="nothing to redo"):
        project.redo()


def test_only_the_files_or_only_the_conversation(project, turns, root, home):
    done = project.restore(turns[0].id, scope=Scope.CONVERSATION)
    assert (files(root), remembered(done, root, home)) == (TWO, ["one"])
    assert remembered(project.undo(), root, home) == ["one", "two"]
    done = project.restore(turns[0].id, scope=Scope.FILES)
    assert (files(root), done.resume) == (ONE, None)


def would_continue(project, session, root, home):
    """The prompts that `send` and `resume` would find in a session's conversation."""
    known = access(project).reader.find(Conversation, project.session(session).conversation)
    return ScriptedAgent(root, home, resume=known.native_id).prompts() if known else []


@pytest.mark.parametrize("scope", [Scope.BOTH, Scope.CONVERSATION])
def test_undo_gives_back_the_conversation_that_was_shortened(project, turns, root, home, scope):
    with ScriptedAgent(root, home) as other, other.turn("theirs"):
        other.bash("touch theirs")
    ours, theirs = turns[0].session, settled_log(project)[-1].session
    untouched = project.session(theirs).conversation
    for target, short in ((turns[0], ["one"]), (project.log()[0], [])):
        project.restore(target.id, scope=scope)
        for _ in range(2):
            assert would_continue(project, ours, root, home) == short
            assert remembered(project.undo(), root, home) == ["one", "two"]
            assert would_continue(project, ours, root, home) == ["one", "two"]
            project.redo()
        project.undo()
    assert project.session(theirs).conversation == untouched
    assert not any(each.conversation != untouched for each in project.log(theirs))


def test_undo_does_not_shorten_a_conversation_that_is_ahead_of_the_files(project, root, home):
    empty = project.checkpoint().checkpoint
    with ScriptedAgent(root, home) as agent:
        for prompt in ("one", "two"):
            with agent.turn(prompt):
                agent.bash(f"touch {prompt}")
    one, two = settled_log(project, "turn")
    for target in (one, empty):
        project.restore(one.id, scope=Scope.FILES)
        project.restore(target.id)
        project.undo()
        assert would_continue(project, one.session, root, home) == ["one", "two"]
        project.restore(two.id)


def test_chosen_paths_leave_the_rest_and_so_does_their_undo(project, turns, root):
    done = project.restore(turns[0].id, ["./a", str(root / "c")])
    assert (files(root), done.resume) == ({"a": "1\n", "b": "2\n"}, None)
    assert project.current().branch == "one"
    (root / "b").write_text("later")
    project.undo()
    assert files(root) == {"b": "later", "c": "2\n"}
    with pytest.raises(RefusedError, match="outside the project"):
        project.restore(turns[0].id, ["../a"])
    with pytest.raises(NotFoundError, match="nowhere"):
        project.restore(turns[0].id, ["nowhere"])


def test_paths_that_begin_with_a_dot_start_from_the_subfolder(project, root):
    shell("mkdir sub; echo old | tee a b sub/a sub/only")
    target = project.checkpoint().checkpoint.id
    shell("echo new | tee a b sub/a sub/only")
    below = Project(root / "sub")
    chosen = {"a": ["a"], "./a": ["sub/a"], "../b": ["b"], ".": ["sub/a", "sub/only"]}
    for typed, paths in chosen.items():
        assert [c.path for c in below.restore(target, [typed], dry_run=True).changes] == paths
    with pytest.raises(NotFoundError) as refusal:
        below.restore(target, ["only"])
    assert "./" in refusal.value.hint
    with pytest.raises(RefusedError, match="not a path"):  # as from a variable that is not set
        below.restore(target, [""])


def test_single_hunks(project, root):
    lines = [f"{n}\n" for n in range(30)]
    (root / "f").write_text("".join(lines))
    target = project.checkpoint().checkpoint.id
    (root / "f").write_text("".join(["top\n", *lines, "bottom\n"]))
    seen = project.restore(target, dry_run=True).before
    restore_ticked(project, target, Scope.FILES, Choices(parts=([], {"f": [1]}), previewed=seen))
    assert (root / "f").read_text() == "".join(["top\n", *lines])
    with pytest.raises(RefusedError, match="changed since the preview"):
        restore_ticked(
            project, target, Scope.FILES, Choices(parts=([], {"f": [0]}), previewed=seen)
        )


def test_refused_while_an_agent_works_unless_forced(project, agent, root):
    agent.begin("work")
    agent.bash("echo 1 > a")
    start = settled_log(project)[0].id
    assert "middle of a turn" in project.restore(start, dry_run=True).blocked
    with pytest.raises(RefusedError, match="middle of a turn"):
        project.restore(start)
    assert files(root) == {"a": "1\n"}

    agent.finish(background_tasks=[{"id": "t"}])
    with pytest.raises(RefusedError, match="background tasks"):
        project.restore(start)
    project.restore(start, force=True)
    assert files(root) == {}


def test_typing_on_in_the_old_conversation_is_out_of_step(project, agent):
    for prompt in ("one", "two"):
        with agent.turn(prompt):
            agent.bash(f"touch {prompt}")
    done = project.restore(settled_log(project, "turn")[0].id)
    [switch] = done.open_agents
    assert (switch.follows, switch.command) == (False, f"/resume {done.resume[-1]}")
    with agent.turn("three"):
        pass
    assert [c.out_of_step for c in settled_log(project)[-3:]] == [False, True, True]


def test_the_preview_names_another_sessions_changes(project, turns, root, home):
    with ScriptedAgent(root, home) as other, other.turn("B's work"):
        other.bash("touch theirs")
    [warning] = project.restore(turns[0].id, dry_run=True).warnings
    assert "B's work" in warning and "1 file" in warning


def test_an_ignored_file_goes_back_to_before_its_first_edit(project, agent, root):
    (root / ".gitignore").write_text("*.local\n")
    (root / "old.local").write_text("before")
    with agent.turn("edit"):
        agent.bash("touch a")
        agent.edit("old.local", "before", "after")
        agent.write("new.local", "new")
    edited = files(root)
    project.restore(settled_log(project)[0].id)
    assert files(root) == {".gitignore": "*.local\n", "old.local": "before"}
    project.undo()
    assert files(root) == edited


def test_an_ignored_file_edited_later_does_not_displace_the_file_in_its_folders_place(
    project, agent, root
):
    shell("echo '*.local' > .gitignore; echo 1 > conf")
    target, then = project.checkpoint().checkpoint.id, files(root)
    shell("rm conf; mkdir conf; echo before > conf/a.local")
    with agent.turn("edit"):
        agent.edit("conf/a.local", "before", "after")
    edited = files(root)
    project.restore(target)
    assert files(root) == then
    project.undo()
    assert files(root) == edited


def test_the_preview_says_that_head_has_moved(project, root):
    commit = "echo $RANDOM >> a && git add a && git commit -qm x"
    subprocess.run(["bash", "-c", f"git init -q && {commit}"], check=True)
    target = project.checkpoint().checkpoint.id
    subprocess.run(["bash", "-c", commit], check=True)
    assert "HEAD has moved" in project.restore(target, dry_run=True).warnings[0]


@pytest.mark.parametrize("linked", [False, True])
def test_a_renamed_project_keeps_its_timeline(turns, root, home, linked):
    moved = root.rename(root.with_name("moved"))
    if linked:
        root.symlink_to(moved)
    done = Project(moved).restore(turns[0].id)
    assert (files(moved), remembered(done, moved, home)) == (ONE, ["one"])


def test_a_copied_project_takes_its_timeline_when_told(project, turns, root):
    copy = root.with_name("copy")
    subprocess.run(["cp", "-a", root, copy], check=True)
    there = Project(copy)
    assert there.log() == []
    timeline.move_here(there, root)
    there.restore(turns[0].id)
    assert (files(copy), files(root)) == (ONE, TWO)


def test_an_undo_goes_ahead_without_a_path_that_was_purged_since(project, root):
    target = project.checkpoint().checkpoint.id
    shell("echo 1 | tee a key other")
    project.restore(target, ["other"])
    project.restore(target, ["a", "key"])
    cleanup.purge(project, ["key", "other"])
    project.undo()
    project.undo()
    assert files(root) == {"a": "1\n"}


def test_an_agent_in_a_nested_repository_holds_off_a_restore_that_covers_it(project, root, home):
    shell("git init -q; git commit -q --allow-empty -m x; git worktree add -q tree")
    shell("git init -q inner; git init -q ignored; echo ignored > .gitignore")
    target = project.checkpoint().checkpoint.id
    for name in ("tree", "ignored", "inner"):
        assert project.restore(target, dry_run=True).blocked is None
        ScriptedAgent(root / name, home).begin("work")
    with pytest.raises(RefusedError, match=f"middle of a turn in {root}/inner"):
        project.restore(target)
    with pytest.raises(NotFoundError) as refusal:
        Project(root / "inner").restore(target)
    assert refusal.value.hint == f"It was recorded in {root}."
