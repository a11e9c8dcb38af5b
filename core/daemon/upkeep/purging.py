"""Taking paths, such as a leaked secret, out of all of a project's history."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...db import rows
from ...db.folders import purged_paths
from ...db.writer import Transaction
from ...features.cleanup.mentions import QUOTED_BYTES, mentions, phrases_in
from ...model.errors import PATHS_HINT, NotFoundError
from ...model.records import Adoption, Checkpoint
from ...model.reports import Progress, Purge
from ...objects.purging import Finder, Purger
from ...objects.snapshots import check_path
from ...objects.store import ObjectStore, object_id
from ...stages import reach
from ...text import legible_name
from ...workspace.coverage import PURGED
from ...workspace.databases import database_files, is_database
from ...workspace.names import all_on_disk, folding_of
from ...workspace.usergit import ask
from ..checkpoints import tally
from ..station import Station
from .deletion import begin_erasing
from .holds import between_requests, is_ours, needed

if TYPE_CHECKING:
    from ..services import Daemon

_AT_OR_BELOW = "(path = ?1 OR (path > ?1 || '/' AND path < ?1 || '0'))"
_EMPTY = object_id("blob", b"")


async def purge(
    station: Station, paths: list[str], dry_run: bool, progress: Callable[[Progress], None]
) -> Purge:
    daemon, store, project = station.daemon, station.store, station.project
    for path in paths:
        check_path(path)
    await daemon.settle(station.root)
    async with daemon.upkeep.turn(project):
        report = await asyncio.to_thread(_survey, station, paths, progress)
        if dry_run:
            return report
        paths = list(report.paths)
        purger = Purger(store, paths, PURGED)
        # Most of the work is done here, before any hook is made to wait.
        snapshots = await asyncio.to_thread(needed, daemon.reader, project)
        await asyncio.to_thread(lambda: [purger.without(each) for each in snapshots.values()])
        reach("purge.rewritten")
        async with standstill(daemon, project) as stations:
            async with daemon.writer.transaction(durable=True) as write:
                await rewrite_history(daemon, write, project, purger.without)
                changed = await _forget(daemon, write, project, paths)
                await begin_erasing(write, project)
            reach("purge.committed")
            for each in stations:
                await asyncio.to_thread(each.start_afresh, purger.without)
        await asyncio.to_thread(_rewrite_other_refs, store, purger)
        await _count_again(daemon, store, changed)
        daemon.publish("changed", project=project)
        await daemon.upkeep.pack(project, progress)
    return replace(report, done=True)


@asynccontextmanager
async def standstill(daemon: "Daemon", project: str) -> AsyncIterator[list[Station]]:
    """Nothing else looks at a project's files or adds to its timeline. Hooks wait."""
    async with between_requests(daemon, project) as stations, AsyncExitStack() as stack:
        for station in stations:
            await stack.enter_async_context(station.lock)
            await station.drain()
        yield stations


async def rewrite_history(
    daemon: "Daemon", write: Transaction, project: str, rewrite: Callable[[str], str | None]
) -> None:
    """Put each snapshot's replacement, made durable, wherever the database names it."""
    reader, store = daemon.reader, await daemon.stations.store(project)

    def replacements() -> tuple[list[list[str | None]], list[tuple[Adoption, str | None]]]:
        checkpoints = []
        sql = "SELECT id, snapshot, base FROM checkpoints WHERE project = ?"
        for identifier, *old in reader.rows(sql, project):
            if (new := [each and rewrite(each) for each in old]) != old:
                checkpoints.append([identifier, *new])
        where = "folder IN (SELECT id FROM folders WHERE project = ?)"
        adoptions = [(a, rewrite(a.snapshot)) for a in reader.where(Adoption, where, project)]
        store.flush()
        return checkpoints, adoptions

    checkpoints, adoptions = await asyncio.to_thread(replacements)
    await write.execute(
        """UPDATE checkpoints SET
               snapshot = json_extract(new.value, '$[1]'), base = json_extract(new.value, '$[2]')
           FROM json_each(?) new WHERE checkpoints.id = json_extract(new.value, '$[0]')""",
        checkpoints,
    )
    for adoption, snapshot in adoptions:
        if snapshot != adoption.snapshot:
            # What it held is gone, which is not to say that the file was absent.
            sql = "DELETE FROM adoptions WHERE folder = ? AND path = ?"
            await write.execute(sql, adoption.folder, adoption.path)
            if snapshot and Finder(store).search(snapshot, [adoption.path]):
                await write.insert(replace(adoption, snapshot=snapshot))


def _survey(station: Station, typed: list[str], progress: Callable[[Progress], None]) -> Purge:
    reader, store, project = station.daemon.reader, station.store, station.project
    snapshots = {*needed(reader, project).values(), *station.ledger.snapshots()}
    chosen, everything = Finder(store), Finder(store)
    for done, snapshot in enumerate(snapshots):
        progress(Progress("Searching checkpoints", done, len(snapshots)))
        everything.search(snapshot)
    paths = _as_recorded(station, typed, everything)
    holding = {snapshot for snapshot in snapshots if chosen.search(snapshot, paths)}
    found = {path for places in chosen.blobs.values() for path in places}
    known = [*found, *purged_paths(reader, project)]
    for path in paths:
        recorded = any(f"{each}/".startswith(f"{path}/") for each in known)
        if not recorded:
            _check_unrecorded(station, path)
    copies = {path for blob in chosen.blobs.keys() - {_EMPTY} for path in everything.blobs[blob]}
    phrases = phrases_in(chain(_on_disk(station.root, paths), map(store.read_blob, chosen.blobs)))
    held = reader.rows("SELECT snapshot FROM checkpoints WHERE project = ?", project)
    committed = ask(station.root, "--literal-pathspecs", "rev-list", "-1", "--all", "--", *paths)
    return Purge(
        paths=tuple(paths),
        versions=len(chosen.blobs),
        checkpoints=sum(snapshot in holding for (snapshot,) in held),
        copies=tuple(sorted(copies - found)),
        mentions=tuple(mentions(reader, project, paths, phrases)),
        committed=bool(committed),
    )


def _as_recorded(station: Station, typed: list[str], everything: Finder) -> list[str]:
    """Each path in every spelling that the disk takes for it, and a database's side files."""
    folding, found = folding_of(station.root), []
    recorded = [(path, blob) for blob, places in everything.blobs.items() for path in places]
    for path in typed:
        within = [(each, blob) for each, blob in recorded if folding.is_within(each, path)]
        depth = path.count("/") + 1
        spellings = {"/".join(each.split("/")[:depth]) for each, _ in within}
        found += sorted(spellings) or all_on_disk(station.root, [path])
        versions = (station.store.read_blob(blob) for each, blob in within if each in spellings)
        sides = {e for e, _ in recorded if folding.match(e, database_files(path)[1:])}
        if sides and (is_database(path, b"") or any(is_database(path, v) for v in versions)):
            found += sorted(sides)
    return list(dict.fromkeys(found))


def _check_unrecorded(station: Station, path: str) -> None:
    """A file may be purged to keep it out, but a slip must not pass for a purge."""
    there = os.path.lexists(station.root / path)
    real = station.relative(str(station.root / path))
    if not there or real != path:
        raise NotFoundError(
            f"No checkpoint holds '{legible_name(path)}', so nothing was purged.",
            f"A symlink leads there. Purge '{legible_name(real)}'."
            if there and real
            else PATHS_HINT,
        )


def _on_disk(root: Path, paths: list[str]) -> Iterator[bytes]:
    """A conversation can quote a file that no checkpoint holds, or holds any longer."""
    for file in filter(Path.is_file, (root / path for path in paths)):
        with suppress(PermissionError), file.open("rb") as opened:
            yield opened.read(QUOTED_BYTES)


async def _forget(daemon: "Daemon", write: Transaction, project: str, paths: list[str]) -> set[str]:
    """Returns the checkpoints that had changed these paths."""
    changed = set()
    sql = """SELECT h.checkpoint, h.path FROM changes h JOIN checkpoints c ON c.id = h.checkpoint
             WHERE c.project = ?2 AND (typeof(path) = 'blob' OR {})"""
    for path in paths:
        await write.execute("INSERT OR IGNORE INTO purges VALUES (?, ?)", project, path)
        for checkpoint, found in daemon.reader.rows(sql.format(_AT_OR_BELOW), path, project):
            if f"{rows.text(found)}/".startswith(f"{path}/"):
                forget = "DELETE FROM changes WHERE checkpoint = ? AND path = ?"
                await write.execute(forget, checkpoint, found)
                changed.add(checkpoint)
    return changed


async def _count_again(daemon: "Daemon", store: ObjectStore, checkpoints: set[str]) -> None:
    for checkpoint in (daemon.reader.get(Checkpoint, each) for each in checkpoints):
        sql = "SELECT snapshot FROM checkpoints WHERE id = ?"
        before = daemon.reader.value(sql, checkpoint.parent) or checkpoint.base
        if checkpoint.snapshot:
            _, counts = await asyncio.to_thread(tally, store, before, checkpoint.snapshot)
            await daemon.writer.update(Checkpoint, checkpoint.id, **counts)


def _rewrite_other_refs(store: ObjectStore, purger: Purger) -> None:
    for name, snapshot in store.held().items():
        if not is_ours(name) and purger.without(snapshot) != snapshot:
            store.hold(name, purger.without(snapshot), "Purged")
