"""What a turn changed, leaving out what others changed meanwhile."""

from collections.abc import Mapping

from ..model.authors import GIT
from ..model.records import Checkpoint, Kind, Role
from ..model.remarks import remarks_on
from ..model.timeline_rows import Tally, Turn
from .checkpoints import REMARKED
from .conversations import messages_at
from .reader import Reader
from .rows import text

IN_TURN = (Kind.PROMPT, Kind.STEP, Kind.TIMER, Kind.TURN)
IS_IN_TURN = f"kind IN {tuple(map(str, IN_TURN))}"
LAST_OF_TURN = f"""(SELECT max(seq) FROM checkpoints
                    WHERE run = c.run AND folder = c.folder AND {IS_IN_TURN})"""
"""A turn that works in several folders folds to one row in each."""


def last_of_turn(reader: Reader, checkpoint: Checkpoint) -> Checkpoint:
    where = f"seq = (SELECT {LAST_OF_TURN} FROM checkpoints c WHERE seq = ?)"
    return reader.first_where(Checkpoint, where, checkpoint.seq) or checkpoint


def summarise_turn(reader: Reader, last: Checkpoint, recounted: Mapping[int, Tally]) -> Turn:
    """The turn up to `last`. `recounted` replaces the stored counts of some, by their `seq`."""
    here, place = "run = ? AND folder = ?", (last.run, last.folder)
    first = reader.first_where(Checkpoint, f"{here} ORDER BY seq", *place) or last
    work = f"{here} AND seq <= ? AND kind != 'prompt' AND {IS_IN_TURN}"
    up_to, tally = (*place, last.seq), Tally()
    counts = f"SELECT seq, {', '.join(Tally._fields)} FROM checkpoints WHERE {work}"
    for seq, *stored in reader.rows(counts, *up_to):
        tally = tally.plus(recounted.get(seq) or Tally(*stored))
    remarked = reader.where(Checkpoint, f"{work} AND {REMARKED} ORDER BY seq", *up_to)
    prompted = first.kind is Kind.PROMPT
    latest = messages_at(reader, last, last=1) if last.position else []
    return Turn(
        first.label if prompted and last.kind is not Kind.TURN else last.label,
        latest[0].text if latest and latest[0].role in (Role.REPLY, Role.NOTICE) else "",
        first.snapshot if prompted else first.base,
        first,
        last,
        tuple(loss for each in remarked for loss in each.losses),
        tuple(remarks_on(*remarked)),
        tally,
    )


def own_paths(reader: Reader, turn: Turn) -> tuple[str, ...] | None:
    """The paths that a turn changed, if others changed any meanwhile. Otherwise None."""
    sql = """SELECT h.path, max(c.run IS ?1 AND (h.author = c.session
                                OR (c.kind = 'step' AND (h.author = ?2 OR h.uncertain))))
        FROM checkpoints c CROSS JOIN changes h ON h.checkpoint = c.id
        WHERE c.seq >= ?3 AND c.seq <= ?4 AND +c.folder = ?5 GROUP BY h.path"""
    first, last = turn.first, turn.last
    start = first.seq + (first.kind is Kind.PROMPT)
    found = reader.rows(sql, last.run, GIT, start, last.seq, last.folder)
    own = tuple(text(path) for path, is_own in found if is_own)
    return None if len(own) == len(found) else own
