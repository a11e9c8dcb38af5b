"""How much disk a project takes."""

from msgspec import Struct

from ...db.folders import first_root, purged_paths
from ...db.reader import Reader
from ...model.config import MEGABYTE, load_config
from ...model.home import Home
from ...text import byte_size

_TRANSCRIPTS = """SELECT total(k.size), total(length(k.data)) FROM sessions s
    JOIN conversations c ON c.session = s.id JOIN chunks k ON k.conversation = c.id
    WHERE s.project = ?"""


class DiskUsage(Struct, frozen=True, kw_only=True):
    """One project's. The budget applies to `store_bytes`, which is its files' history."""

    root: str
    store: str | None = None
    store_bytes: int = 0
    budget_bytes: int
    transcript_bytes: int = 0
    transcript_original_bytes: int = 0
    sessions: int = 0
    checkpoints: int = 0
    kinds: dict[str, int] = {}
    pinned: int = 0
    thinned: int = 0
    thinned_at: str | None = None
    purged: tuple[str, ...] = ()


def disk_usage(home: Home, reader: Reader, project: str) -> DiskUsage:
    from ...objects.store import ObjectStore  # pygit2 is slow to import

    root, path = first_root(reader, project), home.store(project)
    sql = "SELECT kind, count(*), sum(pinned) FROM checkpoints WHERE project = ? GROUP BY kind"
    kinds = reader.rows(sql, project)
    [(original, stored)] = reader.rows(_TRANSCRIPTS, project)
    sql = "SELECT thinned, thinned_at FROM cleanups WHERE project = ?"
    thinned, thinned_at = next(map(tuple, reader.rows(sql, project)), (0, None))
    return DiskUsage(
        root=str(root),
        store=str(path),
        store_bytes=ObjectStore(path).size(),
        budget_bytes=int(load_config(home, root).storage.budget_mb * MEGABYTE),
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


def over_budget(size: int, budget: int) -> str:
    return (
        f"Over the disk budget: {byte_size(size)} of {byte_size(budget)}. Thinning keeps the "
        "current files, branch tips, pinned and manual checkpoints, and the way back from recent "
        "deletions, overwrites and restores. Raise storage.budget_mb, ignore large files, or give "
        "up history with `turntree gc --older-than DAYS` or `turntree delete SESSION`."
    )
