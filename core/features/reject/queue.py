"""Keeping rejections until no agent is in a turn in their folder, and then applying them."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ...db import rejections as queries
from ...db.transaction import Transaction
from ...engine.engine import Engine, Job
from ...engine.folder_worker import FolderWorker
from ...engine.tasks import Result
from ...model.errors import TurntreeError, describe
from ...model.events import Event, Problem, ReviewChanged, RunStopped, SessionChanged
from ...model.records import Folder, now
from ...model.rejections import Rejection, RejectionState
from ..restore.intent import Options
from .applying import TurnRunningError, apply_rejection, kept_words, running_turn

POLL_SECONDS = 2
"""No event marks the end of some work, such as a subagent's."""


class RejectionQueue:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._folders: set[str] = set()
        """The folders in which a rejection may be waiting."""
        self._woken = asyncio.Event()
        self._watching: asyncio.Future[None] | None = None
        engine.events.subscribers.append(self._notice)

    def resume(self) -> None:
        self._watch(queries.folders_with_waiting_rejections(self.engine.reader))

    @property
    def any_waiting(self) -> bool:
        return bool(self._folders)

    def in_order(self, folder: str, job: Job[Result]) -> Awaitable[Result]:
        """So that a rejection is not cancelled while it is being applied."""
        return self.engine.in_order(f"rejections in {folder}", job)

    def waiting_around(self, directory: Path | None, also: set[str] | None = None) -> list[str]:
        """Of the folders with waiting rejections, those that hold `directory` or are in `also`."""
        folders = filter(None, (self.engine.reader.find(Folder, each) for each in self._folders))
        return [
            each.id
            for each in folders
            if each.id in (also or ()) or (directory and directory.is_relative_to(each.root))
        ]

    async def apply_due(self, folders: list[str]) -> None:
        """Apply the waiting rejections of those folders in which no agent is in a turn."""
        for folder in folders:
            await asyncio.shield(self.in_order(folder, partial(self._apply_all, folder)))

    async def finish(self) -> None:
        """So that a stopping daemon leaves none half applied, or due and not applied."""
        await self.apply_due(sorted(self._folders))

    async def save(self, worker: FolderWorker, rejection: Rejection, state: RejectionState) -> None:
        changed = replace(rejection, state=state, changed_at=now(), failure=None)
        await self._store(worker.project, changed)
        if state is RejectionState.WAITING:
            self._watch({worker.id})

    async def remove(self, worker: FolderWorker, rejection: Rejection) -> None:
        def remove(tx: Transaction) -> None:
            tx.delete(Rejection, id=rejection.id)
            tx.publish(ReviewChanged(project=worker.project))

        await self.engine.write(remove)

    async def tidy_after(self, worker: FolderWorker, new: Rejection, is_applied: bool) -> None:
        """Forget past rejections, and the waiting hunks that a forced one has just taken."""

        def tidy(tx: Transaction) -> None:
            queries.forget_past_rejections(tx, worker.id)
            done = {hunk.lines for hunk in new.hunks if is_applied}
            for each in queries.waiting_rejections(tx, worker.id):
                if left := [hunk for hunk in each.hunks if hunk.lines not in done]:
                    tx.update(Rejection, each.id, hunks=left)
                else:
                    tx.delete(Rejection, id=each.id)
            tx.publish(ReviewChanged(project=worker.project))

        if self.engine.reader.first(Rejection, folder=worker.id):
            await self.engine.write(tidy)

    async def _store(self, project: str, rejection: Rejection) -> None:
        def store(tx: Transaction) -> None:
            tx.upsert(rejection, update=("state", "changed_at", "failure"))
            tx.publish(ReviewChanged(project=project))
            if rejection.failure:
                tx.publish(Problem(rejection.failure, project=project))

        await self.engine.write(store, durable=True)

    def _notice(self, event: Event) -> None:
        if isinstance(event, RunStopped | SessionChanged):
            self._woken.set()

    def _watch(self, folders: set[str]) -> None:
        self._folders |= folders
        self._woken.set()
        if self._folders and (self._watching is None or self._watching.done()):
            self._watching = self.engine.spawn(self._keep_applying())

    async def _keep_applying(self) -> None:
        while self._folders:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), POLL_SECONDS)
            self._woken.clear()
            # Read again, as joining two folders moves their rejections.
            self._folders |= queries.folders_with_waiting_rejections(self.engine.reader)
            await self.apply_due(sorted(self._folders))

    async def _apply_all(self, folder: str) -> None:
        reader = self.engine.reader
        try:
            while waiting := queries.waiting_rejections(reader, folder):
                await self._apply(waiting[0])
        except TurnRunningError:
            return
        except TurntreeError as error:  # as on a full disk; it still waits, and is tried again
            logging.error("The outcome of a rejection cannot be stored: %s", error)
            return
        self._folders.discard(folder)

    async def _apply(self, rejection: Rejection) -> None:
        engine = self.engine
        try:
            worker = await engine.folders.of(rejection.folder)
            if turn := running_turn(engine, worker):
                raise TurnRunningError(turn)
            kept = (await apply_rejection(engine, worker, rejection, Options())).kept
        except TurnRunningError:
            raise
        except Exception as error:
            logging.warning("A rejection failed", exc_info=not isinstance(error, TurntreeError))
            failure = f"failed. {describe(error)}"
        else:
            if not kept:
                return await self.remove(worker, rejection)
            failure = f"was done only in part. Kept: {kept_words(kept)}."
        failure = f'"{rejection.summary}" waited for the turn to end, and then {failure}'
        failed = replace(rejection, state=RejectionState.FAILED, changed_at=now(), failure=failure)
        return await self._store(engine.reader.get(Folder, rejection.folder).project, failed)
