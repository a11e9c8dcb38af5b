"""Taking one session back to a checkpoint, which may be of any session in its project."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...db.tree import files_of, is_ancestor
from ...model.errors import RefusedError
from ...model.records import Checkpoint, Session, short
from ...model.reports import Restoration
from ...workspace.folder import Target
from ..recording.adoptions import before_first_edits
from .restores import Intent, Options, perform

if TYPE_CHECKING:
    from ..services import Daemon


async def return_to(
    daemon: "Daemon", session: Session, target: Checkpoint, kind: str, options: Options
) -> Restoration:
    """Restore the target's files, and the session's own conversation as it stood by then."""
    if target.project != session.project:
        raise RefusedError(f"Checkpoint {short(target.id)} is of another project than the session.")
    station, snapshot = await daemon.stations.of(session.folder), files_of(target)

    def intend() -> Intent:
        said = _last_said(daemon, session, daemon.reader.get(Checkpoint, target.id))
        conversation, position = (said.conversation, said.position) if said else (None, None)
        return Intent(
            kind,
            f"{'Roll back to' if kind == 'rollback' else 'Restore'} {short(target.id)}",
            replace(target, conversation=conversation, position=position),
            lambda _: Target(snapshot, None, before_first_edits(station, target)),
            moves_head=True,
            moves_conversation=True,
            session=session.id,
        )

    return await perform(station, intend, options)


def _last_said(daemon: "Daemon", session: Session, target: Checkpoint) -> Checkpoint | None:
    """The latest checkpoint on the way to `target` that holds the session's own conversation."""
    reader = daemon.reader
    where = """conversation IN (
                   SELECT id FROM conversations WHERE agent = ?1 AND session IN (
                       WITH RECURSIVE line(id) AS (
                           SELECT ?2 UNION SELECT forked_from FROM sessions JOIN line USING (id))
                       SELECT id FROM line))
               AND seq <= ?3 ORDER BY seq DESC"""
    earlier = reader.where(Checkpoint, where, session.agent, session.id, target.seq)
    return next((each for each in earlier if is_ancestor(reader, each, target)), None)
