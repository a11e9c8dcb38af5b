"""Syncing a store's refs with the database, which is the source of truth."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from ...db.cleanup import adoptions_in, snapshots_in
from ...db.reader import Reader
from ...db.transaction import Transaction
from ...engine.checkpoints import adoption_ref_name, base_ref_name, commit_message, ref_name
from ...engine.engine import Engine
from ...model.errors import StoreError
from ...model.records import Checkpoint
from ...objects.git_lines import GitLines
from ...objects.store import ObjectStore
from ...stages import reach

# With no restore under way, `restoring/` holds only what a crash left.
OURS = (ref_name(""), base_ref_name(""), adoption_ref_name(""), "restoring/")
"""The prefixes of the refs that are derived from the database."""
_RELEASES_AT_ONCE = 500


class Mismatch(NamedTuple):
    unheld: dict[str, str]
    """The missing or wrong refs, each with the snapshot that it should point at."""
    spare: list[str]


def needed(reader: Reader, project: str) -> dict[str, str]:
    """Every snapshot that the database refers to, under the name of its ref."""
    refs: dict[str, str | None] = {}
    for id, snapshot, base, is_parents in snapshots_in(reader, project):
        refs |= {ref_name(id): snapshot, base_ref_name(id): None if is_parents else base}
    for adoption in adoptions_in(reader, project):
        refs[adoption_ref_name(adoption.snapshot)] = adoption.snapshot
    return {name: snapshot for name, snapshot in refs.items() if snapshot}


async def mismatch(engine: Engine, project: str) -> Mismatch:
    store = await engine.folders.store(project)

    def compare(wanted: dict[str, str], refs: dict[str, str]) -> Mismatch:
        unheld = {ref: tree for ref, tree in wanted.items() if _tree(store, refs.get(ref)) != tree}
        return Mismatch(unheld, [ref for ref in refs if ref.startswith(OURS) and ref not in wanted])

    # One write command creates a checkpoint's ref and row, so a command sees both or neither.
    found = await engine.between_changes(
        project, lambda: engine.write(lambda tx: (needed(tx, project), store.refs.read()))
    )
    return await asyncio.to_thread(compare, *found)


async def reconcile(engine: Engine, project: str) -> Mismatch:
    """Fix the refs, and return the mismatch. Call within `Engine.clean`, before any repack."""
    store, found = await engine.folders.store(project), await mismatch(engine, project)

    def mend() -> None:
        # A snapshot can move between refs, so write all refs before deleting any.
        for name, snapshot in found.unheld.items():
            if store.has(snapshot):
                store.hold(name, snapshot, _message(engine.reader, name))
        store.flush()
        reach("gc.held")
        for start in range(0, len(found.spare), _RELEASES_AT_ONCE):
            store.release(*found.spare[start : start + _RELEASES_AT_ONCE])
        reach("gc.released")

    def drop_notes(tx: Transaction) -> None:
        if (notes := GitLines(store)).checkpoints():
            notes.keep_only({id for id, snapshot, *_ in snapshots_in(tx, project) if snapshot})

    await asyncio.to_thread(mend)
    await engine.write(drop_notes)
    return found


def _message(reader: Reader, ref: str) -> str:
    of = reader.find(Checkpoint, ref.removeprefix(ref_name("")))
    return commit_message(of.kind, of.label, of.created_at) if of else "what a step began from"


def _tree(store: ObjectStore, commit: str | None) -> str | None:
    with suppress(StoreError):  # a damaged commit holds nothing, and is replaced
        return store.tree_of(commit) if commit else None
    return None
