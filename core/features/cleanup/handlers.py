"""Handlers for gc, deleting sessions, purging paths and including them again.

Every job updates the database, then syncs the refs with it, and only then repacks. A crash
therefore leaves unreferenced objects at worst.
"""

from functools import partial

from msgspec.structs import replace

from ...db.cleanup import unpurge_path
from ...db.folders import all_purged_paths
from ...engine.folder_worker import FolderWorker
from ...engine.locked_folder import LockedFolder
from ...model.errors import NotFoundError
from ...model.reports import Deletion, GcResult, Purge, Skipped
from ...protocol.requests import Call, Routes
from ...text import legible_name
from ...workspace.coverage import HELD_OUT, PURGED
from ...workspace.names import folding_of
from . import deletion, purging
from .guarded_stores import collect_guarded
from .packing import Packer
from .requests import CollectGarbage, DeleteSession, Include, PurgePaths
from .thinning import Collector

routes = Routes[Packer]()


@CollectGarbage.handler(routes)
async def collect_garbage(packer: Packer, request: CollectGarbage, call: Call) -> GcResult:
    worker = await _recorded(packer, call)
    collector = Collector(packer, worker.project, worker.store, call.progress)
    work = collector.preview if request.dry_run else collector.run

    async def collect() -> GcResult:
        # Guarded files first, as a step whose losses are gone for good can be thinned.
        days = request.older_than
        guarded = await collect_guarded(packer.engine, worker.project, days, request.dry_run)
        return replace(await work(days), guarded=guarded)

    return await packer.engine.clean(worker.project, collect)


@DeleteSession.handler(routes)
async def delete_session(packer: Packer, request: DeleteSession, call: Call) -> Deletion:
    packer.engine.links.remove_unused()
    return await deletion.delete(packer, request, call.progress)


@PurgePaths.handler(routes)
async def purge(packer: Packer, request: PurgePaths, call: Call) -> Purge:
    if not request.dry_run:
        packer.engine.links.forget_prompts()
    return await purging.purge(packer, await _recorded(packer, call), request, call.progress)


@Include.handler(routes)
async def include(packer: Packer, request: Include, call: Call) -> list[Skipped]:
    engine, worker = packer.engine, await _recorded(packer, call)
    within, project = folding_of(worker.root).is_within, worker.project

    async def record_again(folders: list[LockedFolder]) -> list[Skipped]:
        here, chosen = next(each for each in folders if each.id == worker.id), set()
        held = dict.fromkeys(await here.held_out(), HELD_OUT)
        held |= dict.fromkeys(all_purged_paths(engine.reader, project), PURGED)
        for path in request.paths:
            if not (below := {each for each in held if path == "." or within(each, path)}):
                raise NotFoundError(
                    f"'{legible_name(path)}' was neither purged nor left out by a restore.",
                    "`turntree include` lists what was. For an ignored file, see recording.keep.",
                )
            chosen |= below
        for path in chosen:
            if held[path] == HELD_OUT:
                await here.include(path)
            else:
                await engine.write(partial(unpurge_path, project=project, path=path), durable=True)
        for each in folders if any(held[path] == PURGED for path in chosen) else ():
            await each.close()
        return [
            Skipped(path, reason) for path, reason in sorted(held.items()) if path not in chosen
        ]

    return await engine.lock_project(project, record_again)


async def _recorded(packer: Packer, call: Call) -> FolderWorker:
    if worker := await packer.engine.folders.known(call.root):
        return worker
    raise NotFoundError(f"Nothing has been recorded in {call.root}.")
