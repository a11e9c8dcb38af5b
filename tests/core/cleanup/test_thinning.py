import os
import random

import pytest

from support.recording import settled_log
from support.soundness import assert_sound, losses
from support.waiting import wait_for
from turntree.core.api import Kind, RefusedError, Scope, TurntreeError, cleanup, timeline
from turntree.core.api.access import access
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.authors import OUTSIDE
from turntree.core.model.config import MEGABYTE
from turntree.core.objects.snapshots import compare
from turntree.core.protocol.client import stop_daemon


def configure(home, text):
    home.create()
    home.config.write_text(text)


def own_changes(project, checkpoint):
    return [d.path for d in compare(access(project).store, checkpoint.base, checkpoint.snapshot)]


def authors(project, checkpoint):
    return {c.path: (c.author, c.uncertain) for c in timeline.changes(project, checkpoint.id)}


def rewrite(agent, seed, size=100_000):
    data = random.Random(seed).randbytes(size)
    command = {"command": f"generate {seed}"}
    agent.use("Bash", command, lambda: str((agent.root / "data.bin").write_bytes(data)))
    return data


def test_steps_fold_into_their_turn_with_their_authors(project, agent, root, home):
    with agent.turn("build it"):
        agent.write("a", "1\n")
        agent.write("b", "1\n2\n")
        agent.write("gone", "x\n")
        agent.bash("rm gone; echo 2 >> a")
    prompt, *_, turn = settled_log(project)

    assert cleanup.collect(project, older_than=0).steps_folded == 4

    first, last = project.log()
    assert (first.id, last.id, last.parent) == (prompt.id, turn.id, prompt.id)
    assert (last.snapshot, last.base, last.label) == (turn.snapshot, prompt.snapshot, "build it")
    assert (last.folded, last.files_changed, last.lines_added) == (4, 2, 4)
    assert authors(project, last) == {"a": (turn.session, False), "b": (turn.session, False)}
    assert_sound(home)


def test_a_step_does_not_fold_across_the_users_edit(project, agent, root, home):
    with agent.turn("edit"):
        agent.write("a", "agent\n")
        (root / "a").write_text("agent\nuser\n")
        agent.write("b", "agent\n")
    session = settled_log(project)[0].session

    done = cleanup.collect(project, older_than=0)

    assert (done.steps_folded, done.files_dropped) == (1, 2)
    turn = project.log()[-1]
    assert own_changes(project, turn) == ["b"]
    assert authors(project, turn) == {"a": (OUTSIDE, False), "b": (session, False)}
    assert_sound(home)


def test_protected_checkpoints_survive_and_restore(project, agent, root, home):
    contents = {}
    for number in range(5):
        with agent.turn(f"turn {number}"):
            for step in range(2):
                agent.write("a", f"{number}.{step}")
                contents[settled_log(project)[-1].id] = f"{number}.{step}"
    pinned, named, target = (list(contents)[index] for index in (0, 2, 4))
    timeline.pin_checkpoint(project, pinned, True)
    timeline.label_checkpoint(project, named, "good")
    (root / "a").write_text("manual")
    manual = project.checkpoint().checkpoint.id
    (root / "a").write_text("unsaved")
    safety = project.restore(target, scope=Scope.FILES).safety
    configure(home, "[storage]\nbudget_mb = 0.001\n")

    done = cleanup.collect(project)

    assert done.steps_folded and done.files_dropped
    assert "Over the disk budget" in timeline.health(project).problems[0]
    assert_sound(home)
    project.undo()
    assert (root / "a").read_text() == "unsaved"
    contents |= {manual: "manual", safety: "unsaved"}
    for kept in (pinned, named, target, manual, safety):
        project.restore(kept, scope=Scope.FILES)
        assert (root / "a").read_text() == contents[kept]
    stripped = next(c for c in project.log() if c.snapshot is None and c.kind is Kind.TURN)
    with pytest.raises(RefusedError, match="holds no files"):
        project.restore(stripped.id, scope=Scope.FILES)
    assert project.restore(stripped.id, scope=Scope.CONVERSATION).resume


def test_a_pinned_session_is_left_whole(project, agent):
    with agent.turn("work"):
        agent.write("a", "1")
        agent.write("a", "2")
    before = settled_log(project)
    timeline.pin_session(project, before[0].session, True)
    cleanup.collect(project, older_than=0)
    assert project.log() == before


def test_an_old_safety_checkpoint_goes_with_its_undo(project, root, home):
    (root / "a").write_text("1")
    first = project.checkpoint().checkpoint
    (root / "a").write_text("2")
    safety = project.restore(first.id, ["a"]).safety
    project.undo()
    cleanup.collect(project, older_than=0)
    assert project.load(safety).snapshot

    configure(home, "[storage]\nsafety_days = 0\n")
    cleanup.collect(project, older_than=0)

    assert project.load(safety).snapshot is None
    with pytest.raises(RefusedError, match="nothing to redo"):
        project.redo()
    assert_sound(home)


def test_packing_alone_loses_nothing_and_a_preview_changes_nothing(project, agent, home):
    with agent.turn("work"):
        for number in range(4):
            agent.write("a", str(number))
    before = settled_log(project)
    preview = cleanup.collect(project, older_than=0, dry_run=True)
    assert (preview.steps_folded, preview.files_dropped, preview.bytes_after) == (4, 1, None)
    done = cleanup.collect(project)
    assert done.bytes_after < done.bytes_before
    assert project.log() == before
    assert not list(access(project).store.loose_objects())


def test_the_budget_holds_for_a_large_file_rewritten_on_every_step(project, root, home):
    configure(home, "[storage]\nbudget_mb = 1\nquiet_seconds = 0.2\n")
    with ScriptedAgent(root, home) as agent:
        for turn in range(5):
            with agent.turn(f"generate {turn}"):
                data = [rewrite(agent, (turn * 5) + step) for step in range(5)]
    log = settled_log(project)

    wait_for(lambda: access(project).store.size() <= MEGABYTE, "the background to thin")

    cleanup.collect(project)
    health = timeline.health(project)
    assert 0 < health.store_bytes <= health.budget_bytes == MEGABYTE
    assert not health.problems
    assert not any(each.gap or each.inexact for each in log)
    assert all(each.snapshot for each in project.log()), "steps go before any turn's files"
    project.restore(project.log()[-3].id, scope=Scope.FILES)
    assert (root / "data.bin").read_bytes() == data[-2]
    stop_daemon(home)  # or it may repack under git's check
    assert_sound(home)


def test_a_mistyped_budget_thins_nothing(project, agent, home):
    with agent.turn("work"):
        agent.write("a", "1")
    before = settled_log(project)
    configure(home, '[storage]\nbudget_mb = "lots"\n')
    with pytest.raises(TurntreeError, match=r"storage\.budget_mb"):
        cleanup.collect(project, older_than=0)
    assert project.log() == before


def test_a_quiet_moment_drops_the_link_to_the_users_history(project, root, home):
    configure(home, "[storage]\nquiet_seconds = 0.2\n")
    (root / "a").write_text("1")
    assert os.system("git init -q && git add a && git commit -qm a && git gc -q") == 0
    [pack] = root.glob(".git/objects/pack/*.pack")
    first = project.checkpoint().checkpoint

    wait_for(lambda: (access(project).store.path / "packed-refs").exists(), "a repack")
    own = access(project).store.path / "objects" / "pack"
    # The saved states of git keep a link of their own.
    wait_for(lambda: pack.stat().st_nlink == 2 and not (own / pack.name).exists(), "the link to go")

    assert not losses(access(project).store, first.snapshot)
