"""The checkpoints that a review replays, and what has been accepted."""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

from ..model.authors import NOT_SESSIONS, OUTSIDE
from ..model.records import Kind
from ..model.review import Acceptance
from .reader import Reader
from .rows import text

_IDS_AT_ONCE = 500


class Authored(NamedTuple):
    author: str
    uncertain: bool = False
    run: str | None = None


class Recorded(NamedTuple):
    id: str
    seq: int
    at: str
    base: str | None
    snapshot: str
    folded: int
    authors: dict[str, Authored]
    usual_author: Authored
    """Of a path that is not in `authors`, because the step only undid an edit made before it."""
    during: str | None = None
    """The run that was going on while its changes were made."""


_REVIEWED = "folder = ?1 AND to_review AND snapshot IS NOT NULL"
_STATE = "seq || substr(snapshot, 1, 8) || ifnull(substr(base, 1, 8), '') || folded"
_FINGERPRINTED = f"SELECT group_concat({_STATE}) FROM checkpoints WHERE {_REVIEWED} AND seq <= ?2"

# One statement, so that the fingerprint and the rows agree.
_SINCE = f"""
SELECT NULL AS seq, group_concat({_STATE}), {", ".join(["NULL"] * 11)}
    FROM checkpoints WHERE {_REVIEWED}
UNION ALL
SELECT c.seq, c.id, c.created_at, c.base, c.snapshot, c.folded, c.kind, c.session, c.run,
    h.path, iif(s.id IS NULL AND h.author NOT IN (?3, ?4, ?5), ?3, h.author), h.uncertain,
    iif(h.author = c.session, c.run, (SELECT id FROM runs WHERE session = h.author
        AND created_at <= c.created_at ORDER BY rowid DESC))
FROM (SELECT * FROM checkpoints WHERE {_REVIEWED} AND seq > ?2) c
    LEFT JOIN changes h ON h.checkpoint = c.id
    LEFT JOIN sessions s ON s.id = h.author
ORDER BY 1
"""


def fingerprint(reader: Reader, folder: str, last_seq: int) -> str:
    """Changes whenever a checkpoint up to `last_seq` is thinned, purged or deleted."""
    return _hashed(reader.value(_FINGERPRINTED, folder, last_seq))


def recorded_since(reader: Reader, folder: str, seq: int) -> tuple[list[Recorded], str]:
    """The checkpoints after `seq`, and the fingerprint up to the last of them."""
    state, *rows = reader.rows(_SINCE, folder, seq, *NOT_SESSIONS)
    found: list[Recorded] = []
    for seq, id, at, base, snapshot, folded, kind, session, run, path, *change in rows:
        if not found or found[-1].seq != seq:
            usual = Authored(session, False, run) if kind == Kind.STEP else Authored(OUTSIDE)
            during = None if kind == Kind.PROMPT else run
            found.append(Recorded(id, seq, at, base, snapshot, folded, {}, usual, during))
        if path is not None:
            found[-1].authors[text(path)] = Authored(change[0], bool(change[1]), change[2])
    return found, _hashed(state[1])


def _hashed(state: str | None) -> str:
    return hashlib.blake2b((state or "").encode(), digest_size=16).hexdigest()


def acceptance_ids(reader: Reader, folder: str) -> list[str]:
    sql = "SELECT id FROM acceptances WHERE folder = ? AND NOT undone"
    return [id for (id,) in reader.rows(sql, folder)]


def acceptances(reader: Reader, ids: Collection[str]) -> list[Acceptance]:
    every, found = list(ids), []
    for start in range(0, len(every), _IDS_AT_ONCE):
        some = every[start : start + _IDS_AT_ONCE]
        found += reader.where(Acceptance, f"id IN ({', '.join('?' * len(some))})", *some)
    return found
