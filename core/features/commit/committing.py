"""Making the planned commits. This runs in the client, since signing may need its terminal."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field

import psutil

from ...db.checkpoints import files_of
from ...disk import sync
from ...gitstate import index
from ...gitstate.state import HEAD, INDEX, SYMBOLIC, Changes
from ...model.errors import CommitError, RefusedError, TurntreeError
from ...model.records import Checkpoint, new_id, short
from ...objects.diff import content
from ...objects.snapshots import entry_at
from ...processes import Process, identify
from ...stages import reach
from ...text import plural, some
from ..access import Access
from .git_commit import OnOutput, run_git_commit
from .hook_changes import check_hook_changes
from .journal import Journal, Workplace, conclude
from .planning import Plan, PlannedCommit
from .requests import EndCommit, WatchCommit
from .staging import entry_for, index_changes

MOVED = "Nothing was committed, as git was used meanwhile."


def summary_of(plan: Plan) -> str:
    files, count = plural(len(plan.paths_of(*plan.commits)), "file"), len(plan.commits)
    return f"Commit {files}" + f" in {count:,} commits" * (count > 1)


@dataclass
class Committer:
    access: Access
    plan: Plan
    on_output: OnOutput | None
    made: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def run(self, messages: Sequence[str], safety: Checkpoint, accepts: bool) -> None:
        access, plan = self.access, self.plan
        self._safety, self._place = safety, Workplace(plan.repository, id := new_id())
        self._journal = journal = Journal(
            id=id,
            folder=safety.folder,
            summary=summary_of(plan),
            safety=safety.id,
            ref=plan.ref,
            base=plan.base,
            lines=plan.lines if accepts else (),
            processes=[identify(psutil.Process())],
        )
        journal.save(access.home)
        try:
            access.call(WatchCommit(id))
            self._commit_all(messages)
        except BaseException as error:
            if journal.changes:
                journal.changes = None
                journal.save(access.home)
            if (changed := self._end()) and isinstance(error, TurntreeError):
                error.hint = f"{changed} {error.hint or ''}".strip()
            elif changed and self.on_output:
                self.on_output(changed)
            raise
        self.warnings += filter(None, [self._end()])

    def _end(self) -> str | None:
        """Also says which working files changed meanwhile, if any did."""
        has_begun = len(self._journal.processes) > 1
        conclude(self.access.home, self.access.root, self._journal, os.environ, at_once=has_begun)
        if not (changed := self.access.call(EndCommit(self._journal.id))):
            return None
        return (
            f"While git ran, a hook or another program changed {some(changed)}. "
            f"`turntree restore {short(self._safety.id)} PATH` puts a file back."
        )

    def _commit_all(self, messages: Sequence[str]) -> None:
        plan, place, repository = self.plan, self._place, self.plan.repository
        if not place.lock() or repository.head() != (plan.ref, plan.base):
            raise RefusedError(MOVED, "Try again.")
        reach("commit.locked")
        staged, tip = repository.staged(), plan.base
        place.folder.mkdir()
        if place.index.exists():  # with its time, which git compares files' times with
            shutil.copy2(place.index, place.commit_index)
            shutil.copy2(place.index, place.next_index)
        plan.blobs.write()
        for planned, message in zip(plan.commits, messages, strict=True):
            self.made.append(tip := self._commit(planned, message, tip))
            reach("commit.made")
        committed = repository.differences(plan.base, self.made[-1])
        entries = index_changes(plan.blobs, staged, committed, plan.written, plan.renamed)
        plan.blobs.write()
        git = repository.git.using(GIT_INDEX_FILE=str(place.next_index))
        index.update(git, entries, repository.hash, place.folder)
        git("update-index", "-q", "--refresh", allow_no=True)
        sync(place.next_index)
        if not place.holds_lock():
            raise RefusedError(MOVED, "Try again.")
        changes: Changes = {HEAD: (SYMBOLIC + plan.ref,) * 2} | {plan.ref: (plan.base, tip)}
        self._journal.changes = changes | {INDEX + path: each for path, each in entries.items()}
        self._journal.save(self.access.home)
        reach("commit.decided")

    def _commit(self, planned: PlannedCommit, message: str, parent: str | None) -> str:
        plan, place, repository = self.plan, self._place, self.plan.repository
        git = repository.git.using(GIT_INDEX_FILE=str(place.commit_index))
        git("read-tree", *(("--reset", parent) if parent else ("--empty",)))
        files = planned.files.items()
        entries = {path: (entry_for(old), entry_for(new)) for path, (old, new) in files}
        index.update(git, entries, repository.hash, place.folder)
        tree = git("write-tree").strip()
        held = repository.differences(parent, tree)
        if refused := [path for path, (old, _) in files if not old and path not in held]:
            raise CommitError(f"Nothing was committed, as git does not take {some(refused)}.")
        run_git_commit(repository, place, message, self._note_process, self.on_output)
        ref, tip = repository.head()
        if ref != plan.ref or tip is None or tip == parent or not repository.descends(tip, parent):
            raise CommitError("A hook or another program moved HEAD, so committing has stopped.")
        if changed := repository.differences(tree, tip):
            check_hook_changes(plan.blobs, changed, self._was_whole_file)
            self.warnings.append(f"A hook changed {some(changed)} in commit {short(tip)}.")
        return tip

    def _note_process(self, process: Process) -> None:
        self._journal.processes[1:] = [process]
        self._journal.save(self.access.home)

    def _was_whole_file(self, path: str, data: bytes | None) -> bool:
        store, prefix = self.access.store, self.plan.repository.prefix
        if not path.startswith(prefix):
            return False
        entry = entry_at(store, files_of(self._safety), path.removeprefix(prefix))
        return data == (content(store, entry) if entry else None)
