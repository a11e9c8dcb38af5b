"""Removing paths, such as a leaked secret, from all of a project's history."""

import asyncio
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...db import cleanup as queries
from ...db.folders import all_purged_paths, every_project, folders_of, recorded_folders
from ...db.reader import Reader
from ...db.transaction import Transaction
from ...engine.counts import recount
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...engine.locked_folder import LockedFolder
from ...engine.tasks import Result
from ...engine.writer import Command
from ...guard.purging import Holdings, PurgedPaths, fingerprint_of
from ...guard.store import GuardStore, has_store, store_path
from ...model.errors import PATHS_HINT, NotFoundError
from ...model.events import TimelineChanged
from ...model.records import Adoption, Checkpoint
from ...model.reports import OnProgress, Progress, Purge
from ...objects.purging import Finder, Purger
from ...objects.snapshots import check_path
from ...objects.store import ObjectStore, object_id
from ...stages import reach
from ...text import legible_name
from ...workspace.coverage import PURGED
from ...workspace.databases import database_files, is_database
from ...workspace.names import EXACT, all_on_disk, folding_of, relative_to_root
from ...workspace.usergit import ask
from .guarded_stores import stores_of
from .mentions import QUOTED_BYTES, mentions, phrases_in
from .packing import Packer
from .refs import OURS, needed
from .requests import PurgePaths

_EMPTY = object_id("blob", b"")
# Limits on what is read to find copies and quotations.
_LARGEST_COMPARED, _COMPARED_IN_ALL = 8 << 20, 32 << 20


class _Guarded(NamedTuple):
    paths: set[str]
    versions: int
    contents: list[bytes]
    copies: set[str]


async def purge(
    packer: Packer, worker: FolderWorker, request: PurgePaths, progress: OnProgress
) -> Purge:
    """A file is purged from every project that has guarded it from outside, too."""
    engine, outside = packer.engine, _absolute(worker, request.paths)
    others: dict[str, _Guarded] = {}
    for project in set(every_project(engine.reader)) - {worker.project}:
        states = (engine.home.folder_state(each.id) for each in folders_of(engine.reader, project))
        stores = list(filter(has_store, map(store_path, states)))
        found = await asyncio.to_thread(_survey_guarded, stores, PurgedPaths(outside, EXACT), set())
        others |= {project: found} if found.paths else {}
    work = partial(_purge_project, packer, worker, request, others, progress)
    report = await engine.clean(worker.project, work)
    for project in () if request.dry_run else others:
        await engine.clean(project, partial(packer.pack, project, progress))
    return report


async def _purge_project(
    packer: Packer,
    worker: FolderWorker,
    request: PurgePaths,
    others: dict[str, _Guarded],
    progress: OnProgress,
) -> Purge:
    engine, store, project = packer.engine, worker.store, worker.project
    for path in filter(_is_inside, request.paths):
        check_path(path)
    snapshots = {*(await asyncio.to_thread(needed, engine.reader, project)).values()}
    snapshots |= worker.snapshots_in_use
    stores = [path async for _, path in stores_of(engine, project)]
    survey = partial(_survey, engine.reader, worker, snapshots, stores, [*others.values()])
    report = await asyncio.to_thread(survey, request.paths, progress)
    if request.dry_run:
        return report
    purger = Purger(store, list(filter(_is_inside, report.paths)), PURGED)
    # Do most of the work here, before taking the lock that blocks hooks.
    await asyncio.to_thread(lambda: [purger.without(each) for each in snapshots])
    reach("purge.rewritten")

    def forget(tx: Transaction) -> set[str]:
        queries.begin_erasing(tx, project)
        for each in others:
            queries.begin_erasing(tx, each)
            for path in _absolute(worker, report.paths):
                queries.purge_path(tx, each, path)
        return {id for path in report.paths for id in queries.purge_path(tx, project, path)}

    changed = await rewrite_history(engine, worker, purger.without, forget)
    await asyncio.to_thread(_rewrite_other_refs, store, purger)
    for checkpoint in changed:
        await engine.write(partial(_count_again, store, checkpoint))
    engine.events.publish(TimelineChanged(project=project))
    await packer.pack(project, progress)
    return replace(report, done=True)


async def rewrite_history(
    engine: Engine,
    worker: FolderWorker,
    rewrite: Callable[[str], str | None],
    also: Command[Result],
) -> Result:
    """Durably replace every snapshot that the project refers to with `rewrite(snapshot)`."""

    def save(tx: Transaction) -> Result:
        rewritten = [
            (id, *new)
            for id, snapshot, base, _ in queries.snapshots_in(tx, worker.project)
            if (new := (snapshot and rewrite(snapshot), base and rewrite(base))) != (snapshot, base)
        ]
        queries.replace_snapshots(tx, rewritten)
        for adoption in queries.adoptions_in(tx, worker.project):
            if (left := rewrite(adoption.snapshot)) != adoption.snapshot:
                # Drop the row, or a purged file would be taken as absent at the time.
                tx.delete(Adoption, folder=adoption.folder, path=adoption.path)
                if left and Finder(worker.store).search(left, [adoption.path]):
                    tx.insert(replace(adoption, snapshot=left))
        worker.store.flush()
        return also(tx)

    async def replace_all(folders: list[LockedFolder]) -> Result:
        result = await engine.write(save, durable=True)
        reach("purge.committed")
        for folder in folders:
            await folder.replace_snapshots(rewrite)
        return result

    return await engine.lock_project(worker.project, replace_all)


def _survey(
    reader: Reader,
    worker: FolderWorker,
    snapshots: set[str],
    guard_stores: list[Path],
    elsewhere: list[_Guarded],
    typed: list[str],
    progress: OnProgress,
) -> Purge:
    store, project = worker.store, worker.project
    chosen, everything = Finder(store), Finder(store)
    for done, snapshot in enumerate(snapshots):
        progress(Progress("Searching checkpoints", done, len(snapshots)))
        everything.search(snapshot)
    inside = _as_recorded(worker, list(filter(_is_inside, typed)), everything)
    paths = inside + [path for path in typed if not _is_inside(path)]
    holding = {snapshot for snapshot in snapshots if inside and chosen.search(snapshot, inside)}
    found = {path for places in chosen.blobs.values() for path in places}
    recorded = {fingerprint_of(store.read_blob(blob)) for blob in chosen.blobs.keys() - {_EMPTY}}
    guarded = _survey_guarded(guard_stores, PurgedPaths(paths, folding_of(worker.root)), recorded)
    known, within = [*found, *all_purged_paths(reader, project)], folding_of(worker.root).is_within
    for path in paths:
        is_guarded = any(within(each, path) for g in (guarded, *elsewhere) for each in g.paths)
        if not (is_guarded or any(EXACT.is_within(each, path) for each in known)):
            _check_unrecorded(reader, worker, path)
    blobs = {*chosen.blobs, *(object_id("blob", data) for data in guarded.contents)} - {_EMPTY}
    copies = {path for blob in blobs for path in everything.blobs.get(blob, ())} | guarded.copies
    versions = chain(map(store.read_blob, chosen.blobs), guarded.contents)
    phrases = phrases_in(chain(_on_disk(worker.root, paths), versions))
    held = queries.snapshots_in(reader, project)
    log = "--literal-pathspecs", "rev-list", "-1", "--all", "--", *inside
    guarded_versions = sum(each.versions for each in (guarded, *elsewhere))
    return Purge(
        paths=tuple(paths),
        versions=len(chosen.blobs) + guarded_versions,
        guarded_versions=guarded_versions,
        checkpoints=sum(snapshot in holding for _, snapshot, _, _ in held),
        copies=tuple(sorted(copies - found)),
        recorded_in=_recorded_elsewhere(reader, project, [*paths, *guarded.paths]),
        mentions=tuple(mentions(reader, project, paths, phrases)),
        committed=bool(inside and ask(worker.root, *log)),
    )


def _survey_guarded(stores: list[Path], purged: PurgedPaths, recorded: set[bytes]) -> _Guarded:
    """`recorded` has the fingerprints of the versions that checkpoints hold."""
    with ExitStack() as stack:
        every = [Holdings(stack.enter_context(closing(GuardStore(p))), purged) for p in stores]
        fingerprints = recorded.union(*(each.fingerprints for each in every))
        return _Guarded(
            {path for each in every for path in each.paths},
            sum(each.count for each in every),
            [data for e in every for data in e.contents(_LARGEST_COMPARED, _COMPARED_IN_ALL)],
            {path for each in every for path in each.others_with(fingerprints)},
        )


def _is_inside(path: str) -> bool:
    return not os.path.isabs(path)


def _absolute(worker: FolderWorker, paths: Iterable[str]) -> list[str]:
    return [os.path.join(worker.root, path) for path in paths]


def _recorded_elsewhere(reader: Reader, project: str, guarded: Iterable[str]) -> tuple[str, ...]:
    """The other projects' folders that these guarded files are in."""
    above = {str(each) for path in guarded if not _is_inside(path) for each in Path(path).parents}
    others = (each for each in every_project(reader) if each != project and above)
    folders = (folder for each in others for folder in folders_of(reader, each))
    return tuple(sorted(each.root for each in folders if each.head and each.root in above))


def _as_recorded(worker: FolderWorker, typed: list[str], everything: Finder) -> list[str]:
    """Expand each path to all its recorded spellings, plus any database side files."""
    folding, found = folding_of(worker.root), []
    recorded = [(path, blob) for blob, places in everything.blobs.items() for path in places]
    for path in typed:
        within = [(each, blob) for each, blob in recorded if folding.is_within(each, path)]
        depth = path.count("/") + 1
        spellings = {"/".join(each.split("/")[:depth]) for each, _ in within}
        found += sorted(spellings) or all_on_disk(worker.root, [path])
        versions = (worker.store.read_blob(blob) for each, blob in within if each in spellings)
        sides = {e for e, _ in recorded if folding.match(e, database_files(path)[1:])}
        if sides and (is_database(path, b"") or any(is_database(path, v) for v in versions)):
            found += sorted(sides)
    return list(dict.fromkeys(found))


def _check_unrecorded(reader: Reader, worker: FolderWorker, path: str) -> None:
    """An unrecorded file may be purged to exclude it, but a mistyped path must raise."""
    if not _is_inside(path):
        outside = f"{legible_name(path)} is outside the project"
        for folder in recorded_folders(reader, [str(each) for each in Path(path).parents]):
            raise NotFoundError(f"{outside}, in {legible_name(folder.root)}.", "Purge it there.")
        raise NotFoundError(f"{outside}, and no copy of it is guarded.", PATHS_HINT)
    exists = os.path.lexists(worker.root / path)
    real = relative_to_root(worker.root, str(worker.root / path))
    if not exists or real != path:
        raise NotFoundError(
            f"No checkpoint holds '{legible_name(path)}', so nothing was purged.",
            f"A symlink leads there. Purge '{legible_name(real)}'."
            if exists and real
            else PATHS_HINT,
        )


def _on_disk(root: Path, paths: list[str]) -> Iterator[bytes]:
    """Read the files from disk too, as a conversation can quote one that is in no checkpoint."""
    for file in filter(Path.is_file, (root / path for path in paths)):
        with suppress(PermissionError), file.open("rb") as opened:
            yield opened.read(QUOTED_BYTES)


def _count_again(store: ObjectStore, id: str, tx: Transaction) -> None:
    checkpoint = tx.get(Checkpoint, id)
    parent = tx.find(Checkpoint, checkpoint.parent)
    if checkpoint.snapshot:
        before = (parent.snapshot if parent else None) or checkpoint.base
        recount(tx, store, checkpoint.id, before, checkpoint.snapshot)


def _rewrite_other_refs(store: ObjectStore, purger: Purger) -> None:
    for name, snapshot in store.held().items():
        if not name.startswith(OURS) and purger.without(snapshot) != snapshot:
            store.hold(name, purger.without(snapshot), "Purged")
