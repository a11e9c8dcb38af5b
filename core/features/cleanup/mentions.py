"""Which conversations name a file, or quote it."""

import json
import posixpath
import re
from collections.abc import Iterable

from ...db import transcripts
from ...db.conversations import conversations_of_project, stored_under
from ...db.reader import Reader
from ...model.reports import Mention

QUOTED_BYTES = 64 * 1024
"""How many bytes of each version of a file are used for the search."""
MOST_PHRASES = 200
SHORTEST_PHRASE = 8

_VALUE = re.compile(r"""[=:]\s*["']?([^\s"']+)""")
_OVERLAP = 1024


def phrases_in(contents: Iterable[bytes]) -> list[str]:
    """Strings that would show a file was quoted: the values of settings, then whole lines."""
    values: dict[str, None] = {}
    lines: dict[str, None] = {}
    for data in contents:
        text = data[:QUOTED_BYTES].decode(errors="replace")
        values |= dict.fromkeys(_VALUE.findall(text))
        lines |= dict.fromkeys(line.strip()[:120] for line in text.splitlines())
    return [phrase for phrase in values | lines if len(phrase) >= SHORTEST_PHRASE][:MOST_PHRASES]


def mentions(
    reader: Reader, project: str, paths: Iterable[str], phrases: Iterable[str]
) -> list[Mention]:
    names, quotes = _as_in_json(map(posixpath.basename, paths)), _as_in_json(phrases)
    found: dict[str, Mention] = {}
    for conversation in conversations_of_project(reader, project):
        stored = stored_under(reader, conversation)
        quoted = _holds(reader, stored, quotes)
        if quoted or _holds(reader, stored, names):
            earlier = found.get(conversation.session) or Mention(session=conversation.session)
            files = (*earlier.agent_files, *filter(None, [conversation.path]))
            found[conversation.session] = Mention(
                session=earlier.session, quotes=quoted or earlier.quotes, agent_files=files
            )
    return list(found.values())


def _as_in_json(texts: Iterable[str]) -> set[bytes]:
    return {
        json.dumps(text, ensure_ascii=escaped)[1:-1].encode(errors="replace")
        for text in texts
        for escaped in (True, False)
    }


def _holds(reader: Reader, conversation: str, needles: set[bytes]) -> bool:
    for file in (transcripts.MAIN_FILE, *transcripts.side_files(reader, conversation)):
        window = b""
        for _, piece in transcripts.pieces(reader, conversation, file):
            window = window[-_OVERLAP:] + piece
            if any(needle in window for needle in needles):
                return True
    return False
