"""The only type that can change a user's files. Each change is an operation with a journal."""

import asyncio
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ..db.conversations import session_for
from ..db.operations import origin_of
from ..db.transaction import Transaction
from ..guard.swaps import GuardedSwaps
from ..model.errors import StoreError
from ..model.events import Restored
from ..model.records import Checkpoint, Conversation, Kind, Operation, Session, now
from ..model.reports import Skipped
from ..model.review import Acceptance
from ..objects.snapshots import compare
from ..stages import reach
from ..workspace.folder import Applied, Plan, Recovery, Target, Workspace, has_journal
from .checkpoints import add_checkpoint, move_head
from .git_restoring import GitChange, finish, take_back
from .guard_restoring import GuardedRestore
from .working_folder import WorkingFolder

GIT_HALF_CHANGED = "A restore stopped part way through git: {} `turntree undo` takes that back."


class LockedFolder(WorkingFolder):
    """A folder with no pending writes. Hooks wait while it is in use."""

    async def plan(self, target: Callable[[], Target]) -> Plan:
        """Only after a full look is it good for more than a preview."""
        return await self._use(lambda workspace: workspace.plan(target(), full=False))

    async def held_out(self) -> list[str]:
        return await self._use(Workspace.held_out)

    async def include(self, path: str) -> None:
        await self._use(lambda workspace: workspace.include(path))

    async def replace_snapshots(self, replacement: Callable[[str], str | None]) -> None:
        """Replace the snapshots in memory after history is rewritten, releasing the old ones."""
        await self.close()
        await asyncio.to_thread(self.authorship.rewrite, replacement)
        self._lease_snapshots()

    def restart_from_head(self) -> None:
        head = self.head()
        self.authorship.restart(head.snapshot if head else None)
        self._lease_snapshots()

    async def change(
        self,
        operation: Operation,
        plan: Plan | None,
        moved: str | None,
        git: GitChange | None,
        guarded: GuardedRestore | None,
    ) -> tuple[Operation, list[Skipped]]:
        """Apply the plan, and only then move the head and the conversation of the session `moved`.

        The operation's safety checkpoint must be durable. Also returns the skipped paths.
        """

        def apply(plan: Plan, files: Workspace) -> Applied:
            if not has_journal(self._state):
                GuardedSwaps.forget(self._state)
            swaps = guarded.swaps(self._state) if guarded else None
            applied = files.apply(plan, hold, operation.id, swaps)
            self.guard.expect_own([*(swaps.paths if swaps else ()), *_files_in(applied)])
            return applied

        if git:
            operation = replace(operation, git_changes=await asyncio.to_thread(git.prepare))
        await self.write(lambda tx: tx.insert(operation), durable=True)
        self.pending_recovery = self.finish_interrupted
        applied, hold = None, f"restoring/{operation.id}"
        try:
            if git:  # first, as it can be taken back whatever becomes of the files
                await asyncio.to_thread(git.apply)
            if plan:
                applied = await self._use(partial(apply, plan))
        except Exception:
            await self.finish_interrupted(git.env if git else os.environ)
            raise
        reach("restore.applied")
        try:
            if applied:
                operation = await self._save_late_writes(operation, applied.safety)
            await self._complete(operation, moved)
        except StoreError as error:
            if not plan:
                raise
            raise StoreError(
                f"The files have been changed, but that cannot be recorded yet: {error.message}",
                "Nothing is lost. It will be recorded, and can be undone, once the store has room.",
            ) from error
        reach("restore.committed")
        if plan:
            await self._use(Workspace.finish)
        self.pending_recovery = None
        return operation, list(applied.kept) if applied else []

    async def finish_interrupted(self, env: Mapping[str, str] = os.environ) -> None:
        """Finish or roll back an operation that a crash or a failed write interrupted."""
        recovery, self.pending_recovery = None, self.finish_interrupted
        if has_journal(self._state):
            recovery = await self._use(self._recover_files)
        for operation in self.reader.all(Operation, folder=self.id, done=False):
            if recovery and recovery.token == operation.id:
                operation = await self._save_late_writes(operation, recovery.safety)
            if recovery and recovery.token == operation.id and recovery.completed:
                await self._complete(operation, self._session_moved_by(operation))
            else:
                await self._abandon(operation, env)
        if recovery:
            await self._use(Workspace.finish)
        self.pending_recovery = None

    @property
    def _state(self) -> Path:
        return self._shared.home.folder_state(self.id)

    def _recover_files(self, files: Workspace) -> Recovery | None:
        swaps = GuardedSwaps.interrupted(files.root, self._state)
        recovery = files.recover(swaps)
        if swaps and recovery and recovery.completed:
            self.guard.expect_own(swaps.paths)
        return recovery

    async def _abandon(self, operation: Operation, env: Mapping[str, str]) -> None:
        id, git = operation.id, operation.git_changes
        if not (git and (cause := await asyncio.to_thread(take_back, self.git, git, env))):
            await self.write(lambda tx: tx.delete(Operation, id=id))
            return
        # Recording must go on, so what was done in git becomes an operation of its own.
        self._shared.gaps.note(self.root, GIT_HALF_CHANGED.format(cause))
        kept = Operation(
            id=id,
            folder=self.id,
            kind="restore",
            summary=operation.summary,
            created_at=operation.created_at,
            safety=operation.safety,
            head=operation.safety,
            paths=(),
            git_changes=git,
            done=True,
        )

        def keep(tx: Transaction) -> None:
            tx.delete(Operation, id=id)
            tx.insert(kept)

        await self.write(keep, durable=True)

    async def _complete(self, operation: Operation, moved: str | None) -> None:
        def complete(tx: Transaction) -> None:
            tx.update(Operation, operation.id, done=True)
            move_head(tx, self.id, operation.head)
            if operation.reverses:
                tx.update(Operation, operation.reverses, undone=True)
                is_back = operation.kind == "redo" and operation.git_changes
                of_commit = {"decision": origin_of(tx, operation).id}
                tx.update_all(Acceptance, of_commit, undone=not is_back)
            if operation.conversation:
                session = tx.get(Conversation, operation.conversation).session
                tx.update(Session, session, conversation=operation.conversation, updated_at=now())
            elif moved:  # the target precedes the first message
                tx.update(Session, moved, conversation=None)
            tx.publish(Restored(project=self.project))

        await self.write(complete, durable=True)
        if operation.git_changes:
            await asyncio.to_thread(finish, self.git)
        if operation.paths is None:
            self.restart_from_head()

    async def _save_late_writes(self, operation: Operation, snapshot: str) -> Operation:
        """Take a second safety checkpoint if a file changed between the plan and its write.

        The first is not modified, because an earlier operation may also refer to it.
        """
        first = self.reader.get(Checkpoint, operation.safety)
        if first.snapshot == snapshot:
            return operation
        self.authorship.restart(first.snapshot)
        seen = self.observe(snapshot)
        self.authorship.restart(snapshot)

        def save(tx: Transaction) -> Operation:
            second = add_checkpoint(tx, seen, Kind.SAFETY, first.label, first.session, parent=first)
            tx.update(Checkpoint, second.id, git_state=first.git_state, git_branch=first.git_branch)
            head = operation.head if operation.moves_head else second.id
            paths = operation.paths
            if paths is not None:  # include files added late to a folder that was removed
                late = compare(self.store, first.snapshot, snapshot)
                paths = tuple(dict.fromkeys([*paths, *(each.path for each in late)]))
            tx.update(Operation, operation.id, safety=second.id, head=head, paths=paths)
            return replace(operation, safety=second.id, head=head, paths=paths)

        return await self.write(save, durable=True)

    def _session_moved_by(self, operation: Operation) -> str | None:
        """After a crash: the session whose conversation is on both sides of the operation."""
        before, after = (
            session_for(self.reader, self.id, self.reader.get(Checkpoint, side).conversation)
            for side in (operation.safety, operation.head)
        )
        return after.id if operation.moves_conversation and after and after == before else None


def _files_in(applied: Applied) -> list[str]:
    return [
        each.path for each in applied.changes if any(e and e.blob for e in (each.old, each.new))
    ]
