"""What turntree needs of SQLite, and asks of it."""

import ast
import re
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from support.recording import settled_log
from turntree.core.api.doctor import diagnose
from turntree.core.db import connection, library
from turntree.core.db.guard import GuardDatabase
from turntree.core.db.reader import Reader
from turntree.core.model.errors import StoreError
from turntree.core.model.findings import Repair
from turntree.core.protocol.client import stop_daemon
from turntree.core.server.database import Database


@pytest.fixture(autouse=True)
def unchecked():
    library.check.cache_clear()


def pretend_release(monkeypatch, *release):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", release)
    monkeypatch.setattr(sqlite3, "sqlite_version", ".".join(map(str, release)))
    library.check.cache_clear()


@pytest.mark.skipif(Path(sys.prefix).name != ".venv-old_sqlite", reason="make test-old-sqlite")
def test_the_oldest_release_is_the_one_that_is_tested():
    assert sqlite3.sqlite_version_info == (*library.OLDEST, 0)


def test_no_query_has_syntax_that_the_oldest_release_lacks():
    newer = re.compile(
        r"RETURNING|MATERIALIZED|DROP COLUMN|(RIGHT|FULL)( OUTER)? JOIN|DISTINCT FROM|\) STRICT"
        r"|CONFLICT DO UPDATE|->>|table_list|contentless_delete|\b(unixepoch|octet_length)\("
    )
    sources = [
        path for path in Path(library.__file__).parent.rglob("*") if path.suffix in (".py", ".sql")
    ]
    assert len(sources) > 20
    assert [
        (path.name, word[0]) for path in sources for word in newer.finditer(path.read_text())
    ] == []


def whole_statements(source):
    """The strings in a module that are a whole statement, and not a piece of one."""
    nodes = list(ast.walk(ast.parse(source.read_text())))
    pieces = {piece for node in nodes if isinstance(node, ast.JoinedStr) for piece in node.values}
    texts = (n.value for n in nodes if isinstance(n, ast.Constant) and n not in pieces)
    whole = re.compile(r"\s*(SELECT|INSERT|UPDATE|DELETE|WITH) [^{]*[^{ ]")
    return [text for text in texts if isinstance(text, str) and whole.fullmatch(text)]


@pytest.mark.parametrize("of_guard", [False, True])
def test_every_fixed_statement_compiles(sandbox, of_guard):
    modules = Path(library.__file__).parent.glob("*.py")
    chosen = (path for path in modules if (path.stem in ("guard", "guard_upkeep")) == of_guard)
    found = [statement for path in chosen for statement in whole_statements(path)]
    assert len(found) > (10 if of_guard else 50)
    if of_guard:
        GuardDatabase(sandbox / "a.db", writable=True).close()
    connect = sqlite3.connect if of_guard else connection.connect
    with closing(connect(sandbox / "a.db")) as database:
        for statement in found:
            with suppress(sqlite3.ProgrammingError):  # it compiled, and lacks only its parameters
                database.execute(f"EXPLAIN {statement}")


@pytest.mark.parametrize(
    "use",
    [connection.connect, lambda path: Reader(path).value("SELECT 1"), lambda p: Database(str(p))],
)
def test_an_older_release_is_refused_before_anything_is_written(use, sandbox, monkeypatch):
    pretend_release(monkeypatch, 3, 31, 1)
    with pytest.raises(StoreError, match=r"has SQLite 3\.31\.1, and turntree needs 3\.34 or later"):
        use(sandbox / "new.db")
    assert not (sandbox / "new.db").exists()


def test_a_build_without_full_text_search_is_refused(monkeypatch):
    class WithoutFts(sqlite3.Connection):
        def execute(self, sql):
            return super().execute(sql.replace("fts5", "absent"))

    monkeypatch.setattr(sqlite3, "connect", WithoutFts)
    with pytest.raises(StoreError, match="without FTS5"):
        library.check()


def test_doctor_does_not_take_an_older_release_for_damage(project, agent, home, root, monkeypatch):
    with agent.turn("Work"):
        agent.write("a.txt", "a")
    settled_log(project)
    stop_daemon(home)
    before = home.database.read_bytes()
    with monkeypatch.context() as patch:
        pretend_release(patch, 3, 33, 0)
        [problem] = diagnose(root, home, Repair.FULLY).problems
    assert (problem.check, problem.fix) == ("database", None)
    assert "needs 3.34" in problem.message and "another Python" in problem.hint
    assert home.database.read_bytes() == before


def test_every_connection_flushes_the_drive_on_a_mac(sandbox):
    asked = "SELECT * FROM pragma_fullfsync, pragma_checkpoint_fullfsync"
    with closing(connection.connect(sandbox / "a.db")) as writer:
        assert tuple(writer.execute(asked).fetchone()) == (1, 1)
    assert tuple(Reader(sandbox / "a.db").rows(asked)[0]) == (1, 1)
    with closing(Database(str(sandbox / "server.db"))) as server, server.reading() as reading:
        assert tuple(reading.exec_driver_sql(asked).one()) == (1, 1)
