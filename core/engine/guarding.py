"""A folder's guard in the engine: its threads, its background copying, and who destroyed what."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from ..db.checkpoints import latest_guard_mark
from ..db.folders import all_purged_paths
from ..db.guard import DamagedGuardError
from ..disk import replace_file, store_errors
from ..guard import outside
from ..guard.databases import SIDES
from ..guard.guard import NAMED_SECONDS, Guard
from ..guard.store import GuardStore, WritableStore, has_store, store_path
from ..guard.trimming import release_links
from ..model.config import MEGABYTE
from ..model.errors import StoreError
from ..model.guarded import Loss
from ..model.reports import OnProgress, Progress
from ..workspace import access
from ..workspace.coverage import is_under
from ..workspace.folder import Workspace
from .authorship import BY_TURNTREE, Author, Authorship
from .location import Location
from .pending_losses import PendingLosses
from .shared import Shared
from .tasks import Result

SLICE_SECONDS = 0.03
MANY_FILES = 1000
COPYING_SHARE = 0.3
"""The part of a hook's deadline that goes on copying. As much again may go on links."""
STARTED_AGAIN = "The store of guarded files was damaged or deleted. Earlier versions are lost."


@dataclass
class Targets:
    """The absolute paths and globs that tool calls plainly name for destruction."""

    destroyed: list[str] = field(default_factory=list)
    in_place: list[str] = field(default_factory=list)
    outside: list[str] = field(default_factory=list)
    """Those in no folder that the agent works in."""
    excluded: tuple[str, ...] = ()
    """The folders to leave out of those."""
    temporary: list[str] = field(default_factory=list)
    """Those of `outside` that are in a folder for temporary files."""
    text: str = ""
    """The calls' commands."""


class GuardPoint(NamedTuple):
    """Where the guard's log stood at a checkpoint, and what was destroyed on the way there."""

    mark: int | None = None
    losses: tuple[Loss, ...] = ()
    previous_mark: int | None = None
    """Where it stood at the checkpoint before, or else when the guard began."""


NO_GUARD = GuardPoint()


class Guarding:
    """Use it from the folder's worker, but for `finish_copying`. A failure stops no recording."""

    def __init__(self, location: Location, authorship: Authorship, shared: Shared) -> None:
        self._location, self._authorship, self._shared = location, authorship, shared
        self._path = store_path(shared.home.folder_state(location.record.id))
        self._turn_file, self._turn_noted = self._path / "turn", False
        """Names the session whose turn is under way, in case this daemon does not see it end."""
        self._interrupted: str | None = None
        self._opened_before = False
        self._guard: Guard | None = None
        self._mark: int | None = None
        self._previous_mark: int | None = None
        self.losses = PendingLosses(authorship, shared.conversations)
        self.post: Callable[[Callable[[], Awaitable[bool]]], Awaitable[bool]] = lambda run: run()
        """Queues work among the folder's messages."""
        self._copying: asyncio.Future[None] | None = None
        self.holds_hooks_until = 0.0
        """On the loop's clock, while a tool must wait for the files that it is about to destroy."""
        self._listeners: list[Callable[[], None]] = []
        self._troubles: list[Exception] = []
        self._own: set[str] = set()

    @property
    def is_open(self) -> bool:
        return self._guard is not None

    @property
    def is_slow_to_detect(self) -> bool:
        return self._guard is not None and self._guard.files_to_stat > MANY_FILES

    @property
    def busy(self) -> bool:
        return self._copying is not None and not self._copying.done()

    def expect_own(self, paths: Collection[str]) -> None:
        """What the next look finds changed at these paths is turntree's own doing."""
        self._own.update(paths)

    def detect(self, workspace: Workspace, full: bool, only: Collection[str] | None) -> None:
        """In the look's thread, once the workspace has read its files."""
        for _ in range(2):
            try:
                guard = self._open(workspace)
                guard.detect(full, only)
                return
            except Exception as error:  # noqa: BLE001 - it is reported, and recording goes on
                self._troubles.append(error)
                self.close(damaged=isinstance(error, DamagedGuardError))
                if not isinstance(error, DamagedGuardError):
                    return

    async def record(self, recorded: Collection[str], by: Author | None) -> None:
        """Log what `detect` found, and copy the new versions in the background."""
        if guard := self._guard:
            interrupted, self._interrupted = self._interrupted, None
            if interrupted and not (by or self._tools_may_write()):
                by = Author(interrupted, uncertain=True)
            if own := self._own:
                self._own = set()
                self.losses.judge(BY_TURNTREE, [p for p in guard.unlogged() if is_under(p, own)])
            if guard.has_found:
                judge = self.losses.judge(by, guard.unlogged())
                if logged := await self._attempt(partial(guard.record, judge, recorded)):
                    self.losses.add(logged)
                self._announce()
            else:
                guard.note_quiet_look()
                if self._mark is None or guard.waiting:
                    self._announce()
            self._mark = guard.store.mark
            self._previous_mark = self._previous_mark or self._mark
        self._carry_on()

    async def before_tools(self, targets: Targets, all_files: bool, began: float) -> None:
        """Make sure of the copies that these tools could need. `began` is when their hook came."""
        self.losses.note_command(targets.text, targets.temporary)
        if all_files and self._guard and not self._turn_noted and (now := self._working_sessions()):
            self._turn_noted = True
            await self._attempt(partial(replace_file, self._turn_file, now[-1].encode()))
        if self._guard and (inside := self._guard.in_rebuildable(self._named(targets.destroyed))):
            await self._attempt(partial(self._guard.watch_rebuildable, inside))
        if (guard := self._guard) and (guard.waiting or targets.outside or targets.in_place):
            deadline = self._location.settings.latest().recording.hook_deadline_seconds
            spent = asyncio.get_running_loop().time() - began
            seconds = max(min(deadline * COPYING_SHARE, (deadline - spent) * 0.4), 0.01)

            def prepare() -> None:
                excluded = [*targets.excluded, *(self._purged() if targets.outside else ())]
                guard.add_outside(outside.expand(targets.outside), excluded)
                named, in_place = (
                    self._named(outside.expand(each))
                    for each in (targets.destroyed, targets.in_place)
                )
                guard.prepare(named, in_place, all_files, seconds)

            self.holds_hooks_until = asyncio.get_running_loop().time() + deadline + NAMED_SECONDS
            try:
                await self._attempt(prepare)
            finally:
                self.holds_hooks_until = 0.0
            self._carry_on()

    async def after_tools(self) -> None:
        """Let go of the files outside the project, unless they may still be changed."""
        guard = self._guard
        if guard and not self._tools_may_write():
            guard.forget_rebuildable()
        if self._turn_noted and not self._working_sessions():
            self._turn_noted = False
            await self._attempt(partial(self._turn_file.unlink, missing_ok=True))
        if guard and guard.outside_paths and not guard.has_found:
            too_many = guard.outside_paths > outside.MOST_FILES and not self._authorship.tools
            if too_many or not self._tools_may_write():
                await self._attempt(guard.release_outside)
                self._carry_on()

    def take_point(self) -> GuardPoint:
        """For a checkpoint. The next one's losses start here."""
        point = GuardPoint(self._mark, self.losses.take(), self._previous_mark)
        self._previous_mark = self._mark
        self._carry_on()
        return point

    async def use(self, work: Callable[[Guard], Result]) -> Result:
        """Run `work` in a thread, after a look. The log's authors are then up to date."""
        if (guard := self._guard) is None:
            raise StoreError(
                "The store of guarded files cannot be opened.", "Run `turntree doctor`."
            )
        await self._correct_authors(guard)
        try:
            return await asyncio.to_thread(work, guard)
        finally:
            self._carry_on()

    async def use_store(self, work: Callable[[WritableStore], Result]) -> Result:
        """Like `use`, and the folder need not be open."""

        def with_own_store() -> Result:
            with closing(WritableStore(self._path)) as store:
                return work(store)

        if self._guard:
            return await self.use(lambda guard: work(guard.store))
        return await asyncio.to_thread(with_own_store)

    async def release_links(self) -> None:
        """For a folder that is closed, and that no agent is about to change."""
        if has_store(self._path):
            await self.use_store(partial(release_links, root=str(self._location.root)))

    async def finish_copying(self, progress: OnProgress | None = None) -> None:
        """Wait until every guarded file is protected, durably. Call it outside the worker."""
        total = self._guard.waiting if self._guard else 0

        def report() -> None:
            if progress and self._guard and time.monotonic() > quiet_until:
                done = max(total - self._guard.waiting, 0)
                progress(Progress("Guarding files", done, total))

        async def flush() -> bool:
            if self._guard:
                await self._attempt(self._guard.store.flush)
            return False

        quiet_until = time.monotonic() + 0.2
        self._listeners.append(report)
        try:
            if self._copying and self.busy:
                await asyncio.wait([self._copying])
                await self.post(flush)
        finally:
            self._listeners.remove(report)

    def accept_rebuilt_store(self) -> None:
        """`doctor` has said what was lost, so the next look need not."""
        self._opened_before = True

    def audit(self) -> None:
        if guard := self._guard:
            guard.audit()

    def close(self, damaged: bool = False) -> None:
        """Call it in a thread."""
        guard, self._guard = self._guard, None
        if guard:
            try:
                if not damaged:
                    guard.set_authors(self.losses.take_corrections())
                    guard.save_before_closing()
            except StoreError as error:
                logging.error("Closing the store of guarded files failed: %s", error)
            finally:
                guard.close()
        if damaged:
            self._mark, self._opened_before = None, True
            self._troubles.append(StoreError(STARTED_AGAIN))
            with store_errors("remove a damaged store of guarded files"):
                access.remove(self._path)

    def _open(self, workspace: Workspace) -> Guard:
        if self._guard and not self._guard.store.is_in_place():
            self.close(damaged=True)
        budget = int(self._location.settings.latest().storage.guarded_mb * MEGABYTE)
        if self._guard and (self._guard.workspace, self._guard.copier.budget) != (
            workspace,
            budget,
        ):
            self.close()
        self._guard = self._guard or Guard(workspace, self._path, budget)
        if not self._opened_before:
            self._opened_before = True
            self._take_over(self._guard.store)
        return self._guard

    def _take_over(self, store: GuardStore) -> None:
        """Go on from where an earlier daemon stopped."""
        mark = latest_guard_mark(self._shared.reader, self._location.record.id)
        if mark is not None and not store.knows(mark):
            self._troubles.append(StoreError(STARTED_AGAIN))
        elif mark is not None and self._turn_file.exists():
            self._interrupted = self._turn_file.read_text(errors="replace")
            self.losses.add_earlier(store.entries(mark))
        self._turn_file.unlink(missing_ok=True)

    def _working_sessions(self) -> list[str]:
        here = self._shared.conversations.all(self._location.record.id)
        return [each.session for each in here if each.working or each.background]

    def _announce(self) -> None:
        for listener in self._shared.on_guarded:
            listener(self._location.record.id)

    def _purged(self) -> list[str]:
        paths = all_purged_paths(self._shared.reader, self._location.record.project)
        return [path + suffix for path in paths for suffix in ("", *SIDES)]

    def _named(self, paths: Collection[str]) -> list[str]:
        """Absolute paths as the store names them."""
        inside = f"{self._location.root}/"
        return [path.removeprefix(inside) for path in paths]

    def _tools_may_write(self) -> bool:
        tools = self._authorship.tools
        writing = any(tool.may_write or (tool.timing and tool.timing.call.edits) for tool in tools)
        return writing or bool(self._authorship.background)

    async def _attempt(self, work: Callable[[], Result]) -> Result | None:
        try:
            return await asyncio.to_thread(work)
        except DamagedGuardError:
            await asyncio.to_thread(self.close, damaged=True)
        except Exception as error:  # noqa: BLE001 - it is reported, and recording goes on
            self._troubles.append(error)
        return None

    async def _correct_authors(self, guard: Guard) -> None:
        if corrections := self.losses.take_corrections():
            await self._attempt(partial(guard.set_authors, corrections))

    def _carry_on(self) -> None:
        """Report failures, and start any work that is left for the background."""
        while self._troubles:
            if not isinstance(error := self._troubles.pop(0), DamagedGuardError):
                self._shared.gaps.note_failure(self._location.root, None, error)
        guard = self._guard
        if guard and (guard.waiting or self.losses.has_corrections) and not self.busy:
            self._copying = self._shared.spawn(self._copy_in_slices())

    async def _copy_in_slices(self) -> None:
        async def one_slice() -> bool:
            """Whether to go on. After a failure, the next look starts the copying again."""
            if (guard := self._guard) is None:
                return False
            await self._correct_authors(guard)
            if self._guard and guard.waiting:
                strict = self._tools_may_write() and not self._listeners
                await self._attempt(partial(guard.copy_waiting, SLICE_SECONDS, strict))
            failed = bool(self._troubles)
            self._carry_on()
            return not failed

        while await self.post(one_slice) and self._guard:
            if not (self._guard.waiting or self.losses.has_corrections):
                break
            for listener in self._listeners:
                listener()
