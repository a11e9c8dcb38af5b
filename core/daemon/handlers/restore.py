"""Requests to go back, and to take that back."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from ...db.operations import next_to_redo, next_to_undo, origin_of
from ...db.tree import files_of
from ...model.errors import RefusedError
from ...model.records import Checkpoint, short
from ...model.reports import Restoration, Scope
from ...objects.diff import apply_hunks
from ...objects.snapshots import Entry, EntryKind, entry_at
from ...text import plural
from ...workspace.folder import Target
from ..methods import Call, method
from ..recording.adoptions import before_first_edits
from ..restoring.restores import Intent, Options, perform
from ..station import Station


@method
async def restore(
    call: Call,
    target: str,
    paths: list[str],
    scope: Scope,
    dry_run: bool,
    force: bool,
    env: dict[str, str],
    hunks: dict[str, list[int]] | None = None,
    previewed: str | None = None,
) -> Restoration:
    station = await call.station()
    partial = bool(paths) or hunks is not None
    if "." in paths:
        paths, partial, scope = [], False, Scope.FILES
    chosen = (*paths, *(hunks or ()))
    if partial and scope is Scope.CONVERSATION:
        raise RefusedError("Paths choose files, so they cannot go with the conversation alone.")
    if partial and not chosen:
        raise RefusedError("Nothing is chosen to restore.")

    def intend() -> Intent:
        checkpoint = call.daemon.reader.get(Checkpoint, target)
        if scope is Scope.CONVERSATION and checkpoint.conversation is None:
            raise RefusedError(f"Checkpoint {short(target)} has no conversation.")
        only_talk = scope is Scope.BOTH and not partial and checkpoint.snapshot is None
        snapshot = "" if only_talk or scope is Scope.CONVERSATION else files_of(checkpoint)

        def files(now: str) -> Target:
            overrides = before_first_edits(station, checkpoint)
            if not partial:
                return Target(snapshot, None, overrides)
            whole = Target(snapshot, chosen, overrides)
            parts = entries_with_hunks(station, whole, hunks or {}, now, previewed)
            return Target(snapshot, chosen, overrides | parts)

        what = {Scope.FILES: "the files of ", Scope.CONVERSATION: "the conversation of "}
        some = f"{chosen[0] if len(chosen) == 1 else plural(len(chosen), 'path')} from "
        return Intent(
            "restore",
            f"Restore {some if partial else what.get(scope, '')}{short(target)}",
            checkpoint,
            files if snapshot else None,
            moves_head=not partial,
            moves_conversation=not partial and scope is not Scope.FILES,
        )

    return await perform(station, intend, Options(dry_run, force, env, call.progress))


@method
async def reverse(
    call: Call, kind: Literal["undo", "redo"], dry_run: bool, force: bool, env: dict[str, str]
) -> Restoration:
    reader = call.daemon.reader
    if await call.daemon.stations.known(call.root) is None:
        raise RefusedError(f"There is nothing to {kind}.")
    station = await call.station()

    def intend() -> Intent:
        operation = (next_to_undo if kind == "undo" else next_to_redo)(reader, station.id)
        if operation is None:
            raise RefusedError(f"There is nothing to {kind}.")
        safety = reader.get(Checkpoint, operation.safety)
        snapshot = files_of(safety)

        def files(now: str) -> Target:
            absent = [p for p in operation.created if not entry_at(station.store, snapshot, p)]
            if operation.paths is None:
                earlier = before_first_edits(station, safety)
                return Target(snapshot, None, earlier | dict.fromkeys(absent))
            # A path that has been purged or lost since must not hold up the rest for ever.
            held = [p for p in operation.paths if entry_at(station.store, snapshot, p)]
            return Target(snapshot, (*held, *absent), dict.fromkeys(absent))

        return Intent(
            kind,
            f"{kind.capitalize()}: {origin_of(reader, operation).summary}",
            safety,
            None if operation.paths == () else files,
            moves_head=operation.moves_head,
            moves_conversation=operation.moves_conversation,
            reverses=operation,
        )

    return await perform(station, intend, Options(dry_run, force, env, call.progress))


def entries_with_hunks(
    station: Station,
    target: Target,
    hunks: Mapping[str, Sequence[int]],
    now: str,
    previewed: str | None,
) -> dict[str, Entry | None]:
    store = station.store
    entries: dict[str, Entry | None] = {}
    for path, chosen in hunks.items():
        current = entry_at(store, now, path)
        if previewed and current != entry_at(store, previewed, path):
            raise RefusedError(f"{path} has changed since the preview.", "Preview it again.")
        wanted = target.overrides.get(path) or entry_at(store, target.snapshot, path)
        if not (current and wanted and current.blob and wanted.blob) or (
            {current.kind, wanted.kind} != {EntryKind.FILE}
        ):
            raise RefusedError(f"{path} can only be restored whole.")
        data = apply_hunks(store.read_blob(current.blob), store.read_blob(wanted.blob), chosen)
        entries[path] = replace(current, blob=store.write_blob(data))
    return entries
