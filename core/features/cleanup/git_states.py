"""Cleaning up a project's saved states of git. Call these within `Engine.clean`."""

import asyncio
from functools import partial
from pathlib import Path

from ...db.folders import folders_of, purged_paths
from ...db.git_states import named_states
from ...disk import store_errors
from ...engine.engine import Engine
from ...gitstate.collecting import Collector
from ...gitstate.store import StateStore
from ...workspace.usergit import git_folders


async def collect_git_states(
    engine: Engine, project: str, *, erasing: bool = False, only_if_worthwhile: bool = False
) -> None:
    reader, store = engine.reader, StateStore.at(engine.home.git_states(project))

    def collect() -> None:
        roots = (Path(folder.root) for folder in folders_of(reader, project))
        sources = list({git_folders(root)[1].resolve() / "objects" for root in roots})
        named = partial(named_states, reader, project)
        collector = Collector(store, named, sources, purged_paths(reader, project))
        with store_errors("clean up the saved states of git"):
            if not only_if_worthwhile or collector.is_worthwhile():
                collector.collect(erasing)

    await asyncio.to_thread(collect)
