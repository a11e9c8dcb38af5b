"""Random work on guarded files and in git, by an agent and a user, against a plain model.

`HISTORIES=500 SEED=1 pytest tests/core/guard/test_random_histories.py --timeout=0` runs more.
"""

import logging
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack
from functools import partial
from itertools import count, pairwise, takewhile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from support import folder_model as model
from support.guarded import configure
from support.in_process import IN_MEMORY, InProcessAgent, InProcessDaemon, alone
from support.random_work import FILES, START, git_commands, work
from turntree.core.features.record.requests import TakeCheckpoint
from turntree.core.features.restore.requests import Restore, Reverse
from turntree.core.features.revert.requests import RevertOrPick
from turntree.core.guard.wanted import Wanted
from turntree.core.model.config import MEGABYTE
from turntree.core.model.errors import ConflictError, NotFoundError, RefusedError
from turntree.core.model.home import Home
from turntree.core.model.records import Checkpoint, short
from turntree.core.model.reports import Scope, Transfer

HISTORIES, SEED = int(os.environ.get("HISTORIES", "20")), os.environ.get("SEED", "")
CHECKS = {"undo", "redo", "had back", "brought back", "overwritten", "git rows", "git restored"}

disks = st.sampled_from([IN_MEMORY, IN_MEMORY, None])
"""On another disk than the data folder, large files cannot be hard-linked."""
indexes = st.integers(1, 12)


class History(RuleBasedStateMachine):
    def __init__(self, checked):
        super().__init__()
        self.checked, self.numbers, self.stack = checked, count(1), ExitStack()

    @initialize(watcher=st.sampled_from(["auto", "scan"]), disk=disks)
    def begin(self, watcher, disk):
        base, self.root = (Path(tempfile.mkdtemp(dir=each)).resolve() for each in (IN_MEMORY, disk))
        for folder in (base, self.root):
            self.stack.callback(shutil.rmtree, folder)
        home = Home(base / "home")
        configure(home, watcher=watcher, max_file_mb=model.SIZE_LIMIT / MEGABYTE)
        self.stack.enter_context(alone(home))
        self.shell(START)
        self.daemon = InProcessDaemon(home, self.root)
        self.stack.callback(self.daemon.close)
        self.moments = [model.Moment(self.root, "user")]
        self.checkpoints = {}
        """The number of each checkpoint's moment."""
        self.victims = []
        """The step, path and earlier version of each guarded file that the agent destroyed."""
        self.written_in_place, self.rewritten_by_user = set(), Counter()

    def teardown(self):
        self.stack.close()

    @property
    def now(self):
        return self.moments[-1]

    def shell(self, command):
        subprocess.run(command, shell=True, cwd=self.root, capture_output=True)
        return ""

    def look(self, author):
        self.moments.append(model.Moment(self.root, author, self.now))
        if author != "turntree":
            self.written_in_place |= model.written_in_place(*self.moments[-2:])

    def new_checkpoints(self):
        new = [c for c in self.daemon.engine.reader.all(Checkpoint) if c.id not in self.checkpoints]
        for each in new:
            note(f"# {each.kind} {short(each.id)} {each.losses} {each.git_events}")
            assert not (each.gap or each.inexact), each
            self.checkpoints[each.id] = len(self.moments) - (2 if each.kind == "safety" else 1)
        return new

    def may_be_lost(self, version):
        return any(each.startswith(version[1]) for each in self.written_in_place)

    def do(self, steps, pause):
        self.turn(steps)
        if pause == "checkpoint":
            self.daemon.ask(TakeCheckpoint(""))
            self.new_checkpoints()
        elif pause == "restart":
            self.daemon.restart()
        elif pause != "nothing":
            self.user_runs(pause)

    def numbered(self, way, command):
        note(f"# {way}: {(command := command.replace('N', str(next(self.numbers))))}")
        return command

    def user_runs(self, command):
        self.shell(self.numbered("user", command))
        self.look("user")
        self.rewritten_by_user.update(model.replaced(*self.moments[-2:]).keys())

    def turn(self, steps):
        with InProcessAgent(self.daemon) as agent, agent.turn("Work"):
            self.new_checkpoints()
            for way, command in steps:
                if way == "user":
                    self.user_runs(command)
                    continue
                real = self.numbered(way, command)
                said = real if way == "command" else "./script"
                agent.use("Bash", {"command": said}, partial(self.shell, real))
                self.look("agent")
                self.check_row(*self.new_checkpoints() or [None])
        self.new_checkpoints()

    def check_row(self, row):
        before, after = self.moments[-2:]
        losses = row.losses if row else ()
        replaced = model.replaced(before, after) | model.large_with_new_inode(before, after)
        for loss in losses:
            gone = [old for path, old in replaced.items() if model.is_below(path, loss.path)]
            assert len(gone) >= loss.files > 0, f"a row tells of a loss that is none: {loss}"
            assert not loss.lost or any(map(self.may_be_lost, gone)), f"it was not kept: {loss}"
        for path, version in model.destroyed(before, after).items():
            if self.rewritten_by_user[path] > 1 and path in after.files:
                continue  # it may be taken for a server's file, which gets no row
            lines = [loss for loss in losses if model.is_below(path, loss.path)]
            assert lines, f"no row says that {path} was destroyed"
            if not (self.may_be_lost(version) and any(loss.lost for loss in lines)):
                self.victims.append((row.id, path, version))
        if before.git and after.git:
            words = " ".join(event.words for event in row.git_events) if row else ""
            old, new = before.git, after.git
            moved = (old.head, old.refs, old.stash_list) != (new.head, new.refs, new.stash_list)
            if moved and old == self.moments[self.previous_checkpoint(row)].git:
                assert words, "no row says that git moved"
                for ref in old.refs.keys() - new.refs.keys():
                    assert ref.rpartition("/")[2] in words, f"no row says that {ref} was deleted"
                self.checked["git rows"] += 1

    def previous_checkpoint(self, row):
        return max(moment for id, moment in self.checkpoints.items() if not row or id != row.id)

    def change(self, request, and_back):
        """Carry out a request. Returns its report, or None if it is refused."""
        before = self.now
        note(f"# {request}" if not isinstance(request, Reverse) else "")
        try:
            done = self.daemon.ask(request)
        except (RefusedError, ConflictError, NotFoundError) as refusal:
            note(f"# refused: {refusal}")
            self.look("turntree")
            assert (self.now.paths, self.now.git_bytes) == (before.paths, before.git_bytes)
            return None
        changed = {e.path: str(e.status) for e in done.changes}
        changed |= {each.path: str(each.action) for each in done.guarded}
        note(f"# {done.summary}: {changed} {done.kept} {done.git and done.git.left}")
        self.look("turntree")
        self.new_checkpoints()
        after = self.now
        if not (done.git and done.git.included):
            assert after.git_bytes == before.git_bytes, ".git was written unasked"
        if and_back:
            is_undo = getattr(request, "kind", None) == "undo"
            there_and_back = ("redo", "undo") if is_undo else ("undo", "redo")
            for kind, expected in zip(there_and_back, (before, after), strict=True):
                assert self.change(Reverse(kind, False, False, {}), and_back=False)
                assert self.now.paths == expected.paths, f"the {kind} is not exact"
                assert self.now.git == expected.git, f"the {kind} is not exact in git"
                self.checked[kind] += 1
        return done

    @precondition(lambda self: self.now.author == "turntree")
    @rule(work=work, kind=st.sampled_from(["undo", "undo", "redo"]))
    def reverse(self, work, kind):
        self.do(*work)
        self.change(Reverse(kind, False, False, {}), and_back=True)

    @rule(
        work=work,
        index=indexes,
        how=st.sampled_from(["plain", "guarded"] * 9 + [*FILES, "data"]),
        and_back=st.booleans(),
    )
    def restore(self, work, index, how, and_back):
        self.do(*work)
        target, moment = list(self.checkpoints.items())[-index % len(self.checkpoints)]
        path = None if how.split()[0] in ("plain", "guarded", "git") else how
        flags = {"guarded": "guarded" in how, "git": "git" in how}
        request = Restore(target, (path,) if path else (), Scope.FILES, False, False, {}, **flags)
        then, before, history = self.moments[moment], self.now, self.moments[moment:]
        done = self.change(request, and_back)
        if done is None:
            assert path or (flags["git"] and not then.git), "the restore was refused"
            if path in then.guarded:
                self.check_guarded(path, history, asked=True)
            return
        after = self.now

        def is_asked(name):
            return model.is_below(name, path) if path else flags["guarded"]

        for name, version in before.guarded.items():
            was_recorded = name in then.paths and name not in then.guarded and not path
            if not (is_asked(name) or was_recorded):
                assert after.files.get(name) == version, f"{name} was changed unasked"
            assert name in after.paths, f"{name} was deleted"
        kept = [each.path for each in done.kept]
        for name, version in then.files.items():
            if path and not is_asked(name):
                assert after.files.get(name) == before.files.get(name)
            elif name in then.guarded:
                self.check_guarded(name, history, is_asked(name))
            elif not any(model.is_below(name, each) for each in kept):
                assert after.files.get(name) == version, f"{name} was not restored"
        if flags["git"]:
            self.check_git(then.git, before.git, done.git)

    @rule(
        work=work, command=git_commands, index=indexes, how=st.sampled_from(["git", "guarded git"])
    )
    def restore_git(self, work, command, index, how):
        self.turn([("command", command)])
        self.restore(work, index + 3, how, and_back=True)

    def check_guarded(self, name, history, asked):
        """`history` goes from a restore's target to just before the restore."""
        version, before = history[0].files[name], history[-1]
        has_room = before.has_room_for(name) and self.now.has_room_for(name)
        if self.may_be_lost(version) or not has_room or any(m.records(name) for m in history):
            return
        intact = list(
            takewhile(lambda m: model.has_grown_into(version, m.files.get(name)), history)
        )
        if intact == history or history[len(intact)].author != "agent":
            return
        removals = [b for a, b in pairwise(history) if name in a.paths and name not in b.paths]
        if asked or (name not in before.paths and removals[-1].author == "agent"):
            assert self.now.files.get(name) == intact[-1].files[name], f"{name} did not come back"
            self.checked["overwritten" if name in before.files else "brought back"] += 1

    def check_git(self, then, before, said):
        now = self.now.git
        on_a_commit = then.head in then.refs or not then.head.startswith("refs/")
        if on_a_commit:
            assert (now.head, now.index, said.left) == (then.head, then.index, ())
        assert now.refs == (before.refs if before else {}) | then.refs or not on_a_commit
        assert {*now.stashes} == {*then.stashes, *(before.stashes if before else ())}, (
            "the stashes differ"
        )
        self.checked["git restored"] += before != then

    @rule(work=work, index=indexes, and_back=st.booleans())
    def get_back_what_the_agent_destroyed(self, work, index, and_back):
        self.do(*work)
        if not self.victims:
            return
        step, path, version = self.victims[-index % len(self.victims)]
        before = self.now
        self.change(RevertOrPick(Transfer("revert", step, paths=(path,)), False, False), and_back)
        if before.has_room_for(path):
            assert self.now.files.get(path) == version, f"{path} cannot be had back"
            self.checked["had back"] += 1

    @rule(work=work, index=indexes, guarded=st.booleans(), git=st.booleans())
    def revert(self, work, index, guarded, git):
        self.do(*work)
        rows = [c for c in self.daemon.engine.reader.all(Checkpoint) if c.kind in ("step", "turn")]
        target, before = rows[-index % len(rows)].id, self.now
        request = Transfer("revert", target, guarded=guarded, git=git)
        self.change(RevertOrPick(request, False, False), and_back=True)
        earlier = self.moments[: self.checkpoints[target] + 1]
        for name, version in before.guarded.items():
            if not any(each.records(name) for each in earlier):
                assert name in self.now.paths, f"{name} was deleted"
                assert guarded or self.now.files.get(name) == version, f"{name} was changed unasked"


def run_histories(histories):
    checked = Counter()
    chosen = settings(
        max_examples=histories,
        stateful_step_count=7,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    machine = seed(SEED)(partial(History, checked))
    run_state_machine_as_test(machine, settings=chosen)
    return checked


@pytest.fixture(autouse=True)
def same_commit_ids(sandbox, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "1700000000 +0000")


def test_random_histories(caplog):
    print(checked := run_histories(HISTORIES))
    assert (+checked).keys() == CHECKS
    assert not [each for each in caplog.records if each.levelno >= logging.ERROR]


@pytest.mark.parametrize(
    ("name", "broken", "found"),
    [
        ("guard.selection.Selection.is_asked", lambda *_: True, "was changed unasked"),
        ("guard.wanted.before_operation", lambda *_: Wanted(), "is not exact"),
        ("guard.changes.Changes._has_survived", lambda *_: False, "it was not kept"),
        ("engine.pending_losses.PendingLosses.changed_by", lambda *_: False, "no row says that"),
        ("gitstate.applying.Applier._update_stashes", lambda *_: None, "stashes differ|in git"),
    ],
)
def test_it_finds_a_fault_that_is_put_in(name, broken, found, monkeypatch):
    monkeypatch.setattr(f"turntree.core.{name}", broken)
    with pytest.raises(AssertionError, match=found):
        run_histories(100)
