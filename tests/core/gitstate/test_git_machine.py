"""Any mix of git commands, restores and undos keeps the promises of docs/git.md."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from support.repositories import FORGET, fill, git, seen
from turntree.core.gitstate.applying import Applier
from turntree.core.gitstate.collecting import Collector
from turntree.core.gitstate.dot_git import remove_marked
from turntree.core.gitstate.planning import Planner
from turntree.core.gitstate.saving import Saver
from turntree.core.gitstate.state import HEAD
from turntree.core.gitstate.store import StateStore

COMMANDS = [
    "echo $N > a; git commit -am $N",
    "echo $N > $NAME.txt; git add .",
    "git commit --amend --allow-empty -m $N",
    "git reset --hard HEAD~",
    "git switch -f $NAME",
    "git switch -C $NAME",
    "git switch --detach",
    "git branch -D $NAME",
    "git tag -fam $N $NAME-tag",
    "git tag -d v1 $NAME-tag",
    "echo $N > a; git stash",
    "git stash drop 1 || git stash drop",
    "git stash clear",
    FORGET,
    "rm -rf .git",
    "rm -rf .git; git init -b main",
]


class Repository(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.base = Path(tempfile.mkdtemp())
        (root := self.base / "project").mkdir()
        fill(root)
        self.root, self.store = root, StateStore(self.base / "saved")
        self.saver, self.saved, self.number = Saver(root, self.store), [], 0
        self.remember()

    def teardown(self):
        shutil.rmtree(self.base)

    def seen(self):
        return seen(self.root) if (self.root / ".git").exists() else None

    def look(self):
        self.saver.read()
        return self.saver.save()

    def remember(self):
        if state := self.look():
            self.saved.append((state.id, self.seen()))

    def apply(self, make):
        plan = make(Planner(self.root, self.store, self.look()))
        if plan.changes:
            Applier(self.root, self.store, os.environ).apply(plan)
            remove_marked(self.root)
        return plan

    @rule(command=st.sampled_from(COMMANDS), name=st.sampled_from(["main", "topic", "new"]))
    def run_git(self, command, name):
        self.number += 1
        variables = {"N": str(self.number), "NAME": name, "GIT_CEILING_DIRECTORIES": str(self.base)}
        env = os.environ | variables
        subprocess.run(command, shell=True, cwd=self.root, env=env, capture_output=True)
        self.remember()

    @rule()
    def collect(self):
        named = [id for id, _ in self.saved]
        Collector(self.store, lambda: named, [self.root / ".git/objects"], ()).collect(False)

    @rule(which=st.integers(0, 20), undo=st.booleans())
    def restore(self, which, undo):
        (id, then), before = self.saved[which % len(self.saved)], self.seen()
        safety = self.look()
        plan = self.apply(lambda planner: planner.restore(self.store.load(id)))
        after = self.seen()
        refs = {name: id for name, id in then["refs"].items() if name != "refs/stash"}
        assert after["refs"].items() >= refs.items()
        stashes = set(git("stash", "list", "--format=%H", cwd=self.root).split())
        for earlier in filter(None, (then, before)):
            assert after["refs"].keys() >= earlier["refs"].keys()
            assert stashes >= {line[:40] for line in earlier["stashes"].splitlines()}
        if not plan.left:
            assert (after["head"], after["index"]) == (then["head"], then["index"])
        if undo:
            head = safety and safety.items[HEAD]
            done = {HEAD: (head, head)} | plan.changes
            self.apply(lambda planner: planner.take_back(done, own=True, whole=safety))
            assert self.seen() == before


def test_restores_and_undos_are_exact(identity):
    chosen = settings(
        max_examples=8,
        stateful_step_count=15,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Repository, settings=chosen)
