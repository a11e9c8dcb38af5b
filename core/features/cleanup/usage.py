"""How much disk a project takes."""

from ...db.folders import first_root, purged_paths
from ...db.reader import Reader
from ...model.config import MEGABYTE, load_config
from ...model.home import Home
from ...model.usage import DiskUsage

_TRANSCRIPTS = """SELECT total(k.size), total(length(k.data)) FROM sessions s
    JOIN conversations c ON c.session = s.id JOIN chunks k ON k.conversation = c.id
    WHERE s.project = ?"""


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
