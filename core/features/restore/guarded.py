"""The guarded files' part of a restore, a revert or an undo."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from dataclasses import replace as amended
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from ...db.changes import changes_since
from ...db.checkpoints import head_of, with_losses_since
from ...db.guard import DamagedGuardError
from ...db.reader import Reader
from ...engine.guard_restoring import GuardedRestore
from ...engine.locked_folder import LockedFolder
from ...guard import wanted as log
from ...guard.guard import Guard
from ...guard.selection import Choice
from ...guard.store import GuardStore
from ...guard.versions import why_lost
from ...guard.wanted import Wanted
from ...model.authors import NOT_SESSIONS
from ...model.errors import PATHS_HINT, RefusedError, StoreError
from ...model.files import Entry, EntryKind
from ...model.guarded import GuardedAction, GuardedChange
from ...model.records import WATCHED, Checkpoint, Operation, Session, Status
from ...model.reports import Restoration, Skipped
from ...objects.listings import SYMLINK_MODE
from ...objects.snapshots import entry_at
from ...objects.store import ObjectStore
from ...text import legible_name
from ...workspace.coverage import ancestors, is_under
from ...workspace.folder import Plan, Target
from ...workspace.planning import NOT_COVERED

REBUILDABLE = "not saved: install or build it again"
NO_STORE = "Guarded files stay as they are: their store cannot be read. Run `turntree doctor`."
COPY_GONE = "the store of guarded files has been started again since"
LOG_GONE = "The store of guarded files was started again, so those stay as they are."


@dataclass(frozen=True)
class GuardedIntent:
    wanted: Callable[[GuardStore], Wanted | None]
    """Called from a thread. None if the store has been started again since."""
    choice: Choice


@dataclass(frozen=True)
class Plans:
    recorded: Plan | None = None
    guarded: GuardedRestore | None = None
    warnings: tuple[str, ...] = ()

    @property
    def plan(self) -> Plan | None:
        return self.guarded.recorded if self.guarded else self.recorded

    @property
    def open_databases(self) -> list[Skipped]:
        recorded = self.plan.open_databases if self.plan else []
        return recorded + (self.guarded.guarded.open_databases if self.guarded else [])

    def added_to(self, preview: Restoration) -> Restoration:
        changes = self.guarded.guarded.changes if self.guarded else {}
        guarded = tuple(changes[path] for path in sorted(changes))
        warnings = *preview.warnings, *self.warnings
        return self.without_guarded(replace(preview, guarded=guarded, warnings=warnings))

    def without_guarded(self, outcome: Restoration) -> Restoration:
        """`kept` must not contradict what is said of a guarded file."""
        changes = self.guarded.guarded.changes if self.guarded else {}
        above = {folder for path in changes for folder in ancestors(path)}
        kept = (each for each in outcome.kept if each.path not in changes)
        kept = (each for each in kept if not (each.path in above and each.reason == NOT_COVERED))
        return replace(outcome, kept=tuple(kept))


def since(reader: Reader, folder: str, target: Checkpoint, choice: Choice) -> GuardedIntent:
    """Back to a checkpoint. One of another folder, or with no mark, counts by its time."""
    head = head_of(reader, folder)
    changes = changes_since(reader, target, head) if head else []
    deleted = {
        c.path for c in changes if c.status is Status.REMOVED and c.author not in NOT_SESSIONS
    }
    steps = with_losses_since(reader, folder, target.seq)
    watched = watched_in(reader, folder)

    def wanted(store: GuardStore) -> Wanted:
        mark = target.guard_mark if target.folder == folder else None
        if mark is None or not store.knows(mark):
            mark = log.mark_at(store, datetime.fromisoformat(target.created_at).timestamp())
        return with_losses(log.since_mark(store, mark, deleted, watched), store, steps)

    return GuardedIntent(wanted, choice)


def before(operation: Operation) -> GuardedIntent | None:
    if (marks := operation.guard_marks) is None:
        return None

    def wanted(store: GuardStore) -> Wanted | None:
        return log.before_operation(store, *marks) if store.knows(marks[1]) else None

    return GuardedIntent(wanted, Choice(everything=True))


def watched_in(reader: Reader, folder: str) -> set[str]:
    return {each.id for each in reader.all(Session, folder=folder, agent=WATCHED)}


def with_losses(wanted: Wanted, store: GuardStore, steps: Iterable[Checkpoint]) -> Wanted:
    """Add what the steps destroyed and the log lacks: it was never guarded, or its store went."""
    lost: dict[str, GuardedChange] = {}
    for step in steps:
        for loss in (each for each in step.losses if each.path != "./"):
            path = loss.path.rstrip("/")
            if not loss.files:
                action = GuardedAction.LOST if loss.lost else GuardedAction.REBUILD
                lost[path] = GuardedChange(loss.path, action, loss.lost or REBUILDABLE)
            elif not (store.knows(step.guard_mark) or path in wanted.wishes):
                lost[path] = GuardedChange(loss.path, GuardedAction.LOST, loss.lost or COPY_GONE)
    return amended(wanted, lost_folders=lost)


async def plan_files(
    folder: LockedFolder,
    files: Callable[[str], Target],
    intent: GuardedIntent | None,
    current: str,
    is_restore: bool,
) -> Plans:
    """Call it after a look. If the guard store fails, the recorded files are still restored."""

    def plan(guard: Guard) -> Plans:
        assert intent
        if (wanted := intent.wanted(guard.store)) is None:
            return Plans(warnings=(LOG_GONE,))
        target = files(current)
        if is_restore:
            target, wanted = _with_adopted(folder.store, guard, target, wanted)
            target, wanted = _divided(folder, guard, target, wanted, current)
        restore = GuardedRestore(guard, folder.store, target, wanted, intent.choice)
        restore.plan()
        return Plans(guarded=restore)

    plans = Plans()
    if intent and folder.guard.is_open:
        try:
            plans = await folder.guard.use(plan)
        except DamagedGuardError:
            plans = Plans(warnings=(NO_STORE,))
    elif intent and not is_restore:  # an undo that left them out could not be tried again
        raise StoreError(
            "Nothing was changed, as the store of guarded files cannot be opened.",
            "Run `turntree doctor`, and try again.",
        )
    elif intent:
        plans = Plans(warnings=(NO_STORE,))
    if plans.guarded:
        return plans
    return amended(plans, recorded=await folder.plan(partial(files, current)))


def _with_adopted(
    store: ObjectStore, guard: Guard, target: Target, wanted: Wanted
) -> tuple[Target, Wanted]:
    """An agent may have destroyed a file while it was guarded, and only later edited it."""
    overrides, wishes = dict(target.overrides), dict(wanted.wishes)
    for path in overrides.keys() & wishes.keys():
        version = wishes[path].version if wishes[path].destroyed else None
        fits = version and version.size <= guard.workspace.coverage.size_limit
        if version and fits and version.content and not why_lost(guard.store, version):
            blob = store.write_blob(b"".join(guard.store.read(version)))
            mode = SYMLINK_MODE if version.kind is EntryKind.SYMLINK else version.mode
            overrides[path] = Entry(version.kind, blob, mode, private=True)
            del wishes[path]
    return replace(target, overrides=overrides), amended(wanted, wishes=wishes)


def _divided(
    folder: LockedFolder, guard: Guard, target: Target, wanted: Wanted, current: str
) -> tuple[Target, Wanted]:
    """Leave to the recorded side what the checkpoint holds, and to the guard what only it knows."""
    store, key = folder.store, guard.workspace.folding.key

    def is_in_target(path: str) -> bool:
        entry = None if path.startswith("/") else entry_at(store, target.snapshot, path)
        return bool(entry and entry.blob)

    wishes = {path: wish for path, wish in wanted.wishes.items() if not is_in_target(path)}
    wanted = amended(wanted, wishes=wishes)
    if not target.paths:
        return target, wanted
    is_logged = logged_among(wanted, key)
    adopted = {place for path in target.overrides for place in (path, *ancestors(path))}

    def is_only_guarded(path: str) -> bool:
        if path.startswith("/"):
            return check_outside(path, is_logged(path), str(folder.root))
        if path in adopted or any(entry_at(store, s, path) for s in (target.snapshot, current)):
            return False
        return is_logged(path) or guard.store.current(path) is not None

    paths = tuple(path for path in target.paths if not is_only_guarded(path))
    return Target(target.snapshot, paths, target.overrides if paths else {}), wanted


def logged_among(wanted: Wanted, key: Callable[[str], str]) -> Callable[[str], bool]:
    """Whether naming a path asks for anything that the guard knows of."""
    lost = set(map(key, wanted.lost_folders))
    paths = {*map(key, wanted.wishes), *lost}
    known = paths.union(*map(ancestors, paths))
    return lambda path: key(path) in known or is_under(key(path), lost)


def check_outside(path: str, is_logged: bool, root: str) -> bool:
    if not is_logged or is_under(root, {path}):
        raise RefusedError(
            f"{legible_name(path)} is outside the project, {legible_name(root)}.",
            f"No earlier version of it is guarded. {PATHS_HINT}",
        )
    return True
