"""How much disk a project takes."""

from pathlib import Path

from ..model.usage import DiskUsage
from .folders import first_root, purged_paths
from .reader import Reader

_BESIDE_FILES = """
SELECT total(size), total(length(data)) FROM (
    SELECT size, data FROM state_records WHERE checkpoint IN (
        SELECT id FROM checkpoints WHERE project = ?1)
    UNION ALL
    SELECT size, data FROM chunks WHERE conversation IN (
        SELECT c.id FROM conversations c JOIN sessions s ON s.id = c.session WHERE s.project = ?1))
"""
_TRANSCRIPTS = """SELECT total(k.size), total(length(k.data)) FROM sessions s
    JOIN conversations c ON c.session = s.id JOIN chunks k ON k.conversation = c.id
    WHERE s.project = ?"""


def disk_usage(reader: Reader, project: str, store: Path, size: int, budget: int) -> DiskUsage:
    """`size` and `budget` are those of the store, in bytes."""
    sql = "SELECT kind, count(*), sum(pinned) FROM checkpoints WHERE project = ? GROUP BY kind"
    kinds = reader.rows(sql, project)
    [(original, stored)] = reader.rows(_TRANSCRIPTS, project)
    sql = "SELECT thinned, thinned_at FROM cleanups WHERE project = ?"
    thinned, thinned_at = next(map(tuple, reader.rows(sql, project)), (0, None))
    return DiskUsage(
        root=str(first_root(reader, project)),
        store=str(store),
        store_bytes=size,
        budget_bytes=budget,
        transcript_bytes=int(stored),
        transcript_original_bytes=int(original),
        sessions=reader.value("SELECT count(*) FROM sessions WHERE project = ?", project),
        checkpoints=sum(count for _, count, _ in kinds),
        kinds={kind: count for kind, count, _ in kinds},
        pinned=sum(pinned for _, _, pinned in kinds),
        thinned=thinned,
        thinned_at=thinned_at,
        purged=purged_paths(reader, project),
    )


def bytes_in_database(reader: Reader, project: str) -> tuple[int, int]:
    """The size of its transcripts and saved states, before and after compression."""
    [(plain, packed)] = reader.rows(_BESIDE_FILES, project)
    return int(plain), int(packed)
