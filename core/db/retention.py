"""Which checkpoints something still refers to, so that thinning must keep them."""

from typing import Literal

from ..model.records import Checkpoint
from .reader import Reader

# An undo leads back to the operation that it reverses, so a recent one keeps the whole chain.
_UNPROTECTED = """
WITH RECURSIVE undoable (id, reverses, safety, head) AS (
    SELECT id, reverses, safety, head FROM operations WHERE created_at >= ?1 OR NOT done
    UNION SELECT o.id, o.reverses, o.safety, o.head
    FROM operations o JOIN undoable u ON o.id = u.reverses
)
SELECT * FROM checkpoints WHERE {} AND NOT pinned AND name IS NULL AND kind != 'manual'
    AND (kind != 'safety' OR created_at < ?1)
    AND session NOT IN (SELECT id FROM sessions WHERE pinned)
    AND id NOT IN (
        SELECT tip FROM branches UNION SELECT parent FROM branches WHERE parent IS NOT NULL
        UNION SELECT head FROM folders WHERE head IS NOT NULL
        UNION SELECT tip FROM conversations WHERE tip IS NOT NULL
        UNION SELECT safety FROM undoable UNION SELECT head FROM undoable)
ORDER BY seq
"""


def unprotected_checkpoints(
    reader: Reader, recent: str, by: Literal["project", "session", "ids"], value: str | list[str]
) -> list[Checkpoint]:
    """The oldest first. Operations and safety checkpoints count from the time `recent`."""
    where = "id IN (SELECT value FROM json_each(?2))" if by == "ids" else f"{by} = ?2"
    return reader.query(Checkpoint, _UNPROTECTED.format(where), recent, value)


def latest_editing_runs(reader: Reader, project: str) -> set[str | None]:
    """Each folder's latest run that changed or deleted a file."""
    sql = """SELECT run, max(seq) FROM checkpoints c
        WHERE project = ? AND run IS NOT NULL AND kind != 'prompt'
            AND EXISTS (SELECT 1 FROM changes WHERE checkpoint = c.id AND status != 'added')
        GROUP BY folder"""
    return {run for run, _ in reader.rows(sql, project)}
