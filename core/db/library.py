"""The SQLite library that Python was built with: what it must have, and opening a database."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from ..model.errors import StoreError

OLDEST = (3, 34)
"""The first release with the trigram tokenizer. No query may use anything newer."""

# A build of any release can leave these out.
_FEATURES = {
    "the JSON functions": "SELECT value FROM json_each('[]')",
    "FTS5": "CREATE VIRTUAL TABLE words USING fts5 (text)",
    "FTS5's trigram tokenizer": "CREATE VIRTUAL TABLE runs USING fts5 (text, tokenize = 'trigram')",
}


def connect(database: Path | str, **options: Any) -> sqlite3.Connection:
    check()
    connection: sqlite3.Connection = sqlite3.connect(database, **options)
    make_durable(connection)
    return connection


def make_durable(connection: sqlite3.Connection) -> None:
    """On macOS, have a sync flush the drive. A reader needs it too: the last one checkpoints."""
    connection.executescript("PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON")


@cache
def check() -> None:
    """Refuse a library that would otherwise fail later, with a syntax error."""
    has = f"This Python has SQLite {sqlite3.sqlite_version}"
    hint = "Install turntree with another Python, such as one from `uv python install`."
    if sqlite3.sqlite_version_info < OLDEST:
        raise StoreError(f"{has}, and turntree needs {OLDEST[0]}.{OLDEST[1]} or later.", hint)
    with closing(sqlite3.connect(":memory:")) as probe:
        for feature, sql in _FEATURES.items():
            try:
                probe.execute(sql)
            except sqlite3.OperationalError as error:
                raise StoreError(f"{has} without {feature}, which turntree needs.", hint) from error
