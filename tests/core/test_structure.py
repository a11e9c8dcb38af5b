"""The rules of docs/architecture.md that import-linter cannot check."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = {
    str(path.relative_to(ROOT)): path.read_text()
    for top in ("core", "tui", "cli")
    for path in (ROOT / top).rglob("*.py")
}
SQL = re.compile(
    r"\b(SELECT|INSERT|UPDATE|DELETE|PRAGMA|WHERE|ORDER BY|ON CONFLICT|DO NOTHING|IS NOT|IS NULL)\b"
    r"|\b(AND|OR|NOT|IN) [\w(]|[=<>] \?"
)


def files_with(pattern, under=""):
    return {n for n, text in SOURCES.items() if n.startswith(under) and re.search(pattern, text)}


def outside(names, *folders):
    return {name for name in names if not name.startswith(folders)}


def has_sql(text):
    constants = (node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant))
    return any(isinstance(each, str) and SQL.search(each) for each in constants)


def test_sql_is_only_in_the_database_layer_and_the_server():
    with_sql = {name for name, text in SOURCES.items() if has_sql(text)}
    raw = files_with(r"\b(reader|tx)\.(rows|value|query|where|first_where|execute|insert_or)\b")
    assert "core/db/checkpoints.py" in with_sql & raw
    assert not outside(with_sql | raw, "core/db/", "core/server/")


def test_only_the_engines_writer_opens_a_write_transaction():
    opening = files_with(r"\b[tT]ransaction\(|BEGIN IMMEDIATE")
    assert outside(opening, "core/db/", "core/server/") == {"core/engine/writer.py"}


def test_one_function_moves_a_head():
    moving = r"(Folder|update_all)\b[^\n]*\bhead=|UPDATE folders|\"head\""
    assert files_with(moving, "core") == {"core/engine/checkpoints.py"}


@pytest.mark.parametrize(
    "call", [r"asyncio\.Lock", r"\.wait_until_applied\(", r"engine\.catch_up\("]
)
def test_no_feature_holds_a_lock_or_waits_for_others_writes(call):
    callers = files_with(call, "core")
    assert callers and not outside(callers, "core/engine/", "core/daemon/")


def test_the_architecture_names_every_package():
    page = (ROOT / "docs" / "architecture.md").read_text()
    packages = {Path(name).parent.name for name in SOURCES if name.endswith("__init__.py")}
    assert [name for name in sorted(packages) if not re.search(rf"[`/]{name}[`/]", page)] == []
