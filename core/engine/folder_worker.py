"""The owner of one folder's state. Hooks, requests and timers reach it as messages."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ..model.errors import ConfigError, TurntreeError
from ..model.records import Folder
from ..model.reports import OnProgress
from ..objects.store import ObjectStore
from .authorship import RunningTool
from .location import Located
from .locked_folder import LockedFolder
from .shared import Shared
from .tasks import Mailbox, Result
from .working_folder import WorkingFolder

Message = Callable[[WorkingFolder], Awaitable[Result]]


class FolderWorker(Located):
    def __init__(self, record: Folder, store: ObjectStore, shared: Shared) -> None:
        self._folder = folder = LockedFolder(record, store, shared)
        self.id, self.location = folder.id, folder.location
        self._writer, self._mailbox = shared.writer, Mailbox()
        folder.guard.post = lambda work: self.post(lambda _: work())

    @property
    def busy(self) -> bool:
        return self._mailbox.busy

    @property
    def guarding(self) -> bool:
        """Whether guarded files are being copied in the background."""
        return self._folder.guard.busy

    @property
    def finishing_a_look(self) -> bool:
        return self._folder.finishing_a_look

    @property
    def holds_hooks(self) -> bool:
        return self._folder.holds_hooks

    @property
    def running_tools(self) -> tuple[RunningTool, ...]:
        return tuple(self._folder.authorship.tools)

    @property
    def snapshots_in_use(self) -> set[str]:
        return self._folder.authorship.snapshots()

    @property
    def config_error(self) -> ConfigError | None:
        self.settings.latest()
        return self.settings.error

    def post(self, message: Message[Result]) -> asyncio.Future[Result]:
        """Queue a message. It must not wait for the database, as hooks queue behind it."""
        return asyncio.shield(self._mailbox.post(lambda: message(self._folder)))

    def check_config(self) -> None:
        """Raise any configuration error. Requests call this; hooks run despite such an error."""
        if error := self.config_error:
            raise error

    async def request(self, message: Message[Result]) -> Result:
        self.check_config()
        return await self.post(message)

    async def inspect(self, message: Message[Result]) -> Result:
        """Like `request`, but first waits for the folder's pending writes."""
        self.check_config()
        return await self.lock(message)

    async def lock(self, work: Callable[[LockedFolder], Awaitable[Result]]) -> Result:
        """Run `work` with the folder locked. Features use `Engine.lock`, which blocks cleanup."""
        folder = self._folder

        async def attempt(_: WorkingFolder) -> tuple[Result] | None:
            if not self._writer.has_applied(folder.last_write):
                return None  # wait outside the mailbox, so that no hook is blocked
            await folder.finish_interrupted()
            return (await work(folder),)

        while (done := await self.post(attempt)) is None:
            await self._writer.wait_until_applied(folder.last_write)
        return done[0]

    async def finish_guarding(self, progress: OnProgress | None = None) -> None:
        """Wait until the guarded files and git's objects that the last look found are protected."""
        await self._folder.guard.finish_copying(progress)
        if (git := self._folder.git.store).copying:
            await asyncio.to_thread(git.wait_for_copies)

    async def recover(self) -> None:
        """Finish an interrupted restore, if there is one."""
        await self.lock(lambda _: asyncio.sleep(0))

    async def retry_recovery(self) -> None:
        if self._folder.pending_recovery and not self.busy:
            with suppress(TurntreeError):  # the next `look` reports the error
                await self.recover()

    async def close_if_unused(self, seconds: float) -> None:
        """Close the folder's file watcher if unused, because watchers are a scarce resource."""
        authorship, unused = self._folder.authorship, asyncio.get_running_loop().time() - seconds
        in_use = self.busy or self.guarding or authorship.tools or authorship.background
        if self._folder.looked_at <= unused and not in_use:
            await self.post(_close_unused)


async def _close_unused(folder: WorkingFolder) -> None:
    was_guarding = folder.guard.is_open
    await folder.close()
    try:
        if was_guarding:
            await folder.guard.release_links()
    except (TurntreeError, OSError) as error:
        logging.warning("The links to large files in %s stay: %s", folder.root, error)
