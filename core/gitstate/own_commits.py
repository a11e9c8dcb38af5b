"""The note of how far HEAD's reflog has been read, and which of its commits the user made."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from ..objects.notes import Notes
from ..workspace.git_moves import Move, moves_in, read_reflog

MOST_KEPT = 200

_PLAIN_COMMIT = re.compile(r"commit(?: \((?:initial|amend)\))?:")
"""Not a merge, a cherry-pick or `turntree commit`."""


class Judged(Struct):
    size: int
    tail: bytes
    """The last entry that was read, which finds the place again after git has expired entries."""
    by_user: list[Move] = []


def commits_since(top: Path | None, judged: Judged | None) -> tuple[list[Move], Judged]:
    """The commits that are yet to be judged, and the reflog's end. A lost place gives none."""
    start = judged.size - len(judged.tail) if judged else 0
    log = read_reflog(top, start) if top else b""
    if top and judged and not log.startswith(judged.tail):
        start, log = 0, read_reflog(top)
    log = log[: log.rfind(b"\n") + 1]
    last = log[log.rfind(b"\n", 0, -1) + 1 :]
    is_known = judged is not None and judged.tail in log
    new = log[log.index(judged.tail) + len(judged.tail) :] if judged and is_known else b""
    commits = [move for move in moves_in(new) if _PLAIN_COMMIT.match(move.action)]
    return [move._replace(action="") for move in commits], Judged(start + len(log), last)


def load_judged(store: Path, folder: str) -> Judged | None:
    try:
        return msgspec.json.decode(Notes(store, "own-commits").read(folder) or b"", type=Judged)
    except msgspec.DecodeError:  # There is none yet, or a power cut tore it.
        return None


def save_judged(store: Path, folder: str, judged: Judged) -> None:
    Notes(store, "own-commits").write(folder, msgspec.json.encode(judged))
