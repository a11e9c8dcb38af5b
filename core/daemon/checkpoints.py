"""Writing a checkpoint down: its objects first, durably, and then its row."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from ..db.tree import branch_after
from ..engine.authorship import Account, Author
from ..model.errors import StoreError
from ..model.records import (
    NO_AGENT,
    OUTSIDE,
    TURNTREE,
    Change,
    Checkpoint,
    Conversation,
    Folder,
    Kind,
    Session,
    Status,
    new_id,
    now,
)
from ..objects.diff import line_counts, status_of
from ..objects.snapshots import Difference, compare
from ..objects.store import ObjectStore
from ..stages import reach
from ..workspace.usergit import head_commit
from .quotas import make_room
from .station import Station

LABEL_LIMIT = 2000
COUNT_INLINE = 200


@dataclass
class Sighting:
    """The files as just seen, with who changed them. It keeps their objects from a repack."""

    snapshot: str
    account: Account
    lease: object
    at: str = field(default_factory=now)


def sight(station: Station, snapshot: str | None = None) -> Sighting:
    """Close the ledger for a checkpoint of the latest look. Call it under the station's lock."""
    snapshot = snapshot or station.ledger.seen
    assert snapshot is not None, "look first"
    account = station.ledger.close()
    return Sighting(snapshot, account, station.store.share(snapshot, account.base or snapshot))


def ref_name(checkpoint: str) -> str:
    return f"checkpoints/{checkpoint}"


def base_ref_name(checkpoint: str) -> str:
    """Holds a checkpoint's `base`, where that is not its parent's snapshot."""
    return f"bases/{checkpoint}"


def commit_message(kind: Kind, label: str, at: str) -> str:
    """For stock git, and for `doctor` should the database be lost."""
    return f"{kind}: {label}\n\nTaken: {at}"


async def record(
    station: Station,
    sighting: Sighting,
    kind: Kind,
    label: str,
    session: str,
    *,
    after: Checkpoint | None = None,
    said: Checkpoint | None = None,
    new_branch: str | None = None,
    attach: Callable[[str], Struct] | None = None,
    **fields: Any,
) -> Checkpoint:
    """Add a checkpoint after the folder's head, from a queued job or under `exclusive`.

    `fields` are further fields of `Checkpoint`. Without a conversation it keeps that of `said`, or
    else its parent's. `after` is a parent other than the head. `attach` makes, from its id, a
    record to go with it.
    """
    daemon, store = station.daemon, station.store
    parent, identifier = after or station.head(), new_id()
    before, base = parent.snapshot if parent else None, sighting.account.base
    label = label[:LABEL_LIMIT]

    def hold() -> tuple[list[Difference], dict[str, Any], str | None]:
        store.hold(
            ref_name(identifier), sighting.snapshot, commit_message(kind, label, sighting.at)
        )
        if base and base != before:
            store.hold(base_ref_name(identifier), base, "what a step began from")
        store.flush()
        reach("checkpoint.flushed")
        differences = _differences(store, before, sighting.snapshot)
        counts = _count_lines(store, differences) if len(differences) <= COUNT_INLINE else {}
        return differences, counts, head_commit(station.root)

    differences, counts, git_head = await asyncio.to_thread(hold)
    await daemon.gaps.collect()
    # What was missed while this waited to be written belongs to the next checkpoint.
    gaps = [gap for gap in daemon.gaps.open_in(station.id) if gap.at <= sighting.at]
    lived = fields.get("conversation")
    if (kept := said or parent) and not lived:
        # The parent's position may have been resolved meanwhile.
        kept = said or daemon.reader.get(Checkpoint, kept.id)
        fields |= {"conversation": kept.conversation, "position": kept.position}
        fields |= {"anchor": kept.anchor, "out_of_step": kept.out_of_step}
    unexplained = Author(OUTSIDE, True) if base == before else Author(TURNTREE)
    changes = [
        Change(
            checkpoint=identifier,
            path=difference.path,
            status=status_of(difference),
            author=(author := sighting.account.authors.get(difference.path, unexplained)).name,
            uncertain=author.uncertain,
        )
        for difference in differences
    ]
    async with daemon.writer.transaction(durable=kind in (Kind.SAFETY, Kind.MANUAL)) as write:
        branch = branch_after(daemon.reader, station.project, parent, identifier, new_branch)
        checkpoint = Checkpoint(
            id=identifier,
            seq=daemon.reader.value("SELECT coalesce(max(seq), 0) + 1 FROM checkpoints"),
            project=station.project,
            folder=station.id,
            parent=parent.id if parent else None,
            session=session,
            branch=branch.name,
            kind=kind,
            label=label,
            created_at=sighting.at,
            snapshot=sighting.snapshot,
            base=base,
            git_head=git_head,
            files_changed=len(differences),
            files_deleted=sum(map(_deletes_a_file, _less_moves(differences))),
            gap=" ".join(gap.cause for gap in gaps) or None,
            **counts,
            **fields,
        )
        await write.insert(checkpoint)
        await write.insert(*changes)
        if attach:
            await write.insert(attach(identifier))
        await write.insert(branch, on_conflict="DO UPDATE SET tip = excluded.tip")
        await write.update(Folder, station.id, head=identifier)
        await write.update(Session, session, updated_at=checkpoint.created_at)
        if lived:
            await write.update(Conversation, lived, tip=identifier)
        for gap in gaps:
            await write.update(type(gap), gap.id, checkpoint=identifier)
        reach("checkpoint.inserted")
    daemon.publish("checkpoint", project=station.project, session=session, id=identifier)
    make_room(daemon, session)
    if not counts:
        daemon.spawn(_count_later(station, checkpoint, differences))
    return checkpoint


async def own_session(station: Station) -> str:
    """The session that holds a folder's checkpoints made with no agent."""
    daemon = station.daemon
    session = daemon.reader.first(Session, folder=station.id, agent=NO_AGENT)
    return (session or await daemon.interpreter.create(station, NO_AGENT, station.root.name)).id


def tally(
    store: ObjectStore, before: str | None, after: str
) -> tuple[list[Difference], dict[str, int]]:
    """What differs between two snapshots, and the fields of `Checkpoint` that count it."""
    differences = _differences(store, before, after)
    deleted = sum(map(_deletes_a_file, differences))
    files = {"files_changed": len(differences), "files_deleted": deleted}
    return differences, files | _count_lines(store, differences)


def _differences(store: ObjectStore, before: str | None, after: str) -> list[Difference]:
    """The first checkpoint is where history starts, so nothing counts as changed in it."""
    try:
        return compare(store, before, after) if before else []
    except StoreError as error:
        logging.warning("A checkpoint's parent is damaged, so its changes are unknown: %s", error)
        return []


def _less_moves(differences: list[Difference]) -> list[Difference]:
    """A file that was only moved has not been deleted, and none of its lines has changed."""
    gone = {each.old.blob: each for each in differences if each.old and not each.new}
    come = {each.new.blob: each for each in differences if each.new and not each.old}
    moved = {side[blob].path for blob in gone.keys() & come.keys() if blob for side in (gone, come)}
    return [each for each in differences if each.path not in moved]


def _deletes_a_file(difference: Difference) -> bool:
    old = difference.old
    return status_of(difference) is Status.REMOVED and bool(old and old.blob)


def _count_lines(store: ObjectStore, differences: list[Difference]) -> dict[str, int]:
    try:
        counts = [line_counts(store, change) for change in _less_moves(differences)]
    except StoreError as error:
        logging.warning("A checkpoint's lines cannot be counted: %s", error)
        counts = []
    return {"lines_added": sum(c[0] for c in counts), "lines_removed": sum(c[1] for c in counts)}


async def _count_later(
    station: Station, checkpoint: Checkpoint, differences: list[Difference]
) -> None:
    counts = await asyncio.to_thread(_count_lines, station.store, differences)
    await station.daemon.writer.update(Checkpoint, checkpoint.id, **counts)
    station.daemon.publish("changed", project=station.project, id=checkpoint.id)
