"""Searching messages, labels, changed paths, losses and git events.

SQL only finds candidates, so no character is special to it. `Query.matches` decides.
"""

import re
from collections.abc import Iterator
from itertools import islice

from ..model.records import Checkpoint, Folder, Kind, Message, Role
from ..model.remarks import git_remark, loss_remark
from ..model.search import Hit, Query
from .checkpoints import REMARKED
from .conversations import END
from .reader import Reader
from .rows import text
from .sessions import IN_PROJECT
from .transaction import Transaction

SEARCHED = "('prompt', 'reply', 'call')"
"""The roles that are indexed. The triggers in the index's migration list them too."""

_WORDS_IN_SQL = 8
_TRIGRAMS = 24
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_INDEX_BATCH = 500


def _like(query: Query, column: str) -> tuple[str, list[str]]:
    """An SQL condition that is true for at least every match, and its parameters."""
    patterns = [f"%{''.join(map(_for_like, word[:100]))}%" for word in query.words[:_WORDS_IN_SQL]]
    return " AND ".join([f"CAST({column} AS TEXT) LIKE ?"] * len(patterns)), patterns


def _trigrams(query: Query) -> str:
    """The query for the index. Empty if every word is too short for it."""
    runs = (word[n : n + 3] for word in query.words for n in range(len(word) - 2))
    usable = [run for run in dict.fromkeys(runs) if not _UNSTORABLE.search(run)]
    spread = usable[:: len(usable) // _TRIGRAMS + 1]
    return " ".join('"{}"'.format(run.replace('"', '""')) for run in spread)


def _for_like(character: str) -> str:
    """LIKE ignores case only for ASCII, so other cased letters become wildcards."""
    cased = not character.isascii() and character.lower() != character.upper()
    return "_" if cased or _UNSTORABLE.match(character) else character


def search(reader: Reader, project: str | None, query: Query, limit: int) -> list[Hit]:
    """The latest hits in one project or, given None, in all."""
    if not query.words:
        return []
    sources = _messages, _labels, _paths, _remarks
    hits = [hit for source in sources for hit in islice(source(reader, project, query), limit)]
    return sorted(hits, key=lambda hit: hit.at or "", reverse=True)[:limit]


def _messages(reader: Reader, project: str | None, query: Query) -> Iterator[Hit]:
    like, patterns = _like(query, "m.text")
    mine = f"""SELECT c.id FROM conversations c JOIN sessions s ON s.id = c.session
               WHERE ?1 IS NULL OR {IN_PROJECT}"""
    wanted = f"""m.role IN {SEARCHED} AND +m.conversation IN ({mine}) AND {like} AND NOT EXISTS (
        SELECT 1 FROM messages first WHERE first.id = m.id AND first.seq < m.seq
        AND first.text = m.text AND +first.conversation IN ({mine}))"""
    trigrams = _trigrams(query)
    reached = reader.value("SELECT reached FROM search_progress") if trigrams else 0
    unindexed = f"""SELECT m.seq, m.text FROM messages m WHERE {wanted}
                    AND m.seq > ? AND m.seq < ? ORDER BY m.seq DESC LIMIT 100"""
    indexed = f"""SELECT m.seq, m.text FROM search_index i CROSS JOIN messages m ON m.seq = i.rowid
                  WHERE {wanted} AND search_index MATCH ? AND i.rowid < ?
                  ORDER BY i.rowid DESC LIMIT 100"""
    for sql, bound, before in ((unindexed, reached, END), (indexed, trigrams, reached + 1)):
        while before > 1 and (page := reader.rows(sql, project, *patterns, bound, before)):
            for seq, stored_text in page:
                if query.matches(text(stored_text)):
                    yield from _hit_at(reader, project, seq, query)
            before = page[-1][0] if len(page) == 100 else 0


def _hit_at(reader: Reader, project: str | None, seq: int, query: Query) -> Iterator[Hit]:
    sql = """SELECT s.id, f.root, s.created_at FROM conversations c
             JOIN sessions s ON s.id = c.session JOIN folders f ON f.id = s.folder WHERE c.id = ?"""
    for message in reader.all(Message, seq=seq):
        for session, root, began in reader.rows(sql, message.conversation):
            checkpoint = checkpoint_of(reader, message, project)
            if checkpoint:
                root = reader.value("SELECT root FROM folders WHERE id = ?", checkpoint.folder)
            yield Hit(
                kind=message.role,
                text=query.excerpt(_from_root(message, text(root), query)),
                checkpoint=checkpoint.id if checkpoint else None,
                session=checkpoint.session if checkpoint else session,
                root=text(root),
                at=message.at or (checkpoint.created_at if checkpoint else began),
                tool=message.tool,
            )


def _from_root(message: Message, root: str, query: Query) -> str:
    shorter = message.text.replace(f"{root}/", "")
    return shorter if message.role is Role.CALL and query.matches(shorter) else message.text


def checkpoint_of(reader: Reader, message: Message, project: str | None) -> Checkpoint | None:
    """A prompt's own checkpoint, or else the first one that was taken after the message.

    Of those taken at one moment in several projects, it is the one in `project`.
    """
    conversation = message.conversation
    if message.subagent:
        where = "conversation = ? AND subagent IS NULL AND call = ? ORDER BY start"
        message = reader.first_where(Message, where, conversation, message.subagent) or message
    latest = """conversation = ? AND position <= ?
                ORDER BY position DESC, kind = 'prompt' DESC, project IS NOT ?, seq"""
    before = reader.first_where(Checkpoint, latest, conversation, message.start, project)
    if message.role is Role.PROMPT and before and before.kind is Kind.PROMPT:
        return before
    earliest = "conversation = ? AND position >= ? ORDER BY position, project IS NOT ?, seq"
    return reader.first_where(Checkpoint, earliest, conversation, message.end, project) or before


def _labels(reader: Reader, project: str | None, query: Query) -> Iterator[Hit]:
    """The user's names for checkpoints, and the reasons given for them."""
    words = "trim(coalesce(c.name, '') || ' ' || iif(c.kind = 'manual', c.label, ''))"
    like, patterns = _like(query, words)
    sql = f"""SELECT CAST({words} AS BLOB), c.id, c.session, f.root, c.created_at
        FROM checkpoints c CROSS JOIN folders f ON f.id = c.folder
        WHERE (c.kind = 'manual' OR c.name IS NOT NULL) AND c.project = coalesce(?, c.project)
        AND {like} ORDER BY c.seq DESC"""
    for label, id, session, root, at in reader.rows(sql, project, *patterns):
        if query.matches(text(label)):
            yield Hit("label", query.excerpt(text(label)), id, session, text(root), at)


def _paths(reader: Reader, project: str | None, query: Query) -> Iterator[Hit]:
    """Each path's latest change, whether or not a tool call names it."""
    like, patterns = _like(query, "h.path")
    sql = f"""SELECT h.path, c.id, c.session, f.root, c.created_at, max(c.seq) AS latest
        FROM changes h CROSS JOIN checkpoints c ON c.id = h.checkpoint
        CROSS JOIN folders f ON f.id = c.folder
        WHERE c.project = coalesce(?, c.project) AND {like}
        GROUP BY h.path, c.project ORDER BY latest DESC"""
    for stored, id, session, root, at, _ in reader.rows(sql, project, *patterns):
        if query.matches(path := text(stored)):
            yield Hit("path", path, id, session, text(root), at, path=path)


def _remarks(reader: Reader, project: str | None, query: Query) -> Iterator[Hit]:
    """Destroyed guarded files and events in git. Their words are not stored, so all are read."""
    where = f"{REMARKED} AND project = coalesce(?, project) ORDER BY seq DESC"
    for each in reader.where(Checkpoint, where, project):
        found = [("loss", loss_remark(loss).words) for loss in each.losses]
        for kind, words in found + [("git", git_remark(event).words) for event in each.git_events]:
            if query.matches(words):
                root = reader.get(Folder, each.folder).root
                yield Hit(kind, query.excerpt(words), each.id, each.session, root, each.created_at)


def newest_message(reader: Reader) -> int:
    return reader.value("SELECT max(seq) FROM messages") or 0


def index_is_behind(reader: Reader) -> bool:
    sql = "SELECT stale OR reached < ? FROM search_progress"
    return bool(reader.value(sql, newest_message(reader)))


def index_some(tx: Transaction) -> None:
    """Index one batch of messages."""
    if tx.value("SELECT stale FROM search_progress"):
        # A deleted entry stays in the index, hidden, until the index is merged.
        tx.execute("INSERT INTO search_index (search_index) VALUES ('optimize')")
    batch = f"""(SELECT seq, role, text FROM messages
        WHERE seq > (SELECT reached FROM search_progress) ORDER BY seq LIMIT {_INDEX_BATCH})"""
    searched = f"SELECT seq, text FROM {batch} WHERE role IN {SEARCHED}"
    tx.execute(f"INSERT INTO search_index (rowid, text) {searched}")
    last = f"SELECT coalesce(max(seq), reached) FROM {batch}"
    tx.execute(f"UPDATE search_progress SET stale = 0, reached = ({last})")
