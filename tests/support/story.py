"""A short recorded session with a branch, whose ids and times are the same on every run."""

import hashlib
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from turntree.core.api import Project
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.protocol.client import stop_daemon

START = datetime(2025, 3, 4, 9, 30, tzinfo=UTC)
NOW = START + timedelta(hours=2)

GREETING = 'def greet(name):\n    """Say hello."""\n    return "Hello, " + name\n'


def record_story(root, home):
    (root / "notes").mkdir(parents=True)
    (root / "notes" / "ideas.md").write_text("# Ideas\n\n- wave\n- bow\n")
    (root / "scratch.txt").write_text("junk\n")
    project = Project(root, home=home.path)
    with ScriptedAgent(root, home) as agent:
        with agent.turn("Write a greeting", "`greet` is in **greet.py**."):
            agent.write("greet.py", GREETING)
            agent.write("test_greet.py", "from greet import greet\n\nassert greet('Al')\n")
        project.settle()
        good = project.current()
        with agent.turn("Clean up", "I removed what was not used."):
            agent.bash("rm -r notes scratch.txt")
    with ScriptedAgent(root, home, resume=project.restore(good.id).resume[-1]) as agent:
        agent.begin("Use an f-string, and keep my notes")
        agent.edit("greet.py", '"Hello, " + name', 'f"Hello, {name}!"')
        agent.bash("rm scratch.txt")
        agent.finish("Done. Your notes are untouched.")
    project.settle()
    stop_daemon(home)
    make_repeatable(home)
    return project


def make_repeatable(home):
    with closing(sqlite3.connect(home.database)) as database, database:
        run = database.execute
        ids = run("SELECT id FROM checkpoints ORDER BY seq").fetchall()
        ids += run("SELECT id FROM sessions ORDER BY rowid").fetchall()
        for table in ("checkpoints", "sessions", "folders", "branches", "changes", "operations",
                      "runs", "conversations", "model_calls"):  # fmt: skip
            for _, column, kind, *_ in run(f"PRAGMA table_info({table})").fetchall():
                for number, (old,) in enumerate(ids if kind == "TEXT" else ()):
                    new = hashlib.sha256(bytes([number])).hexdigest()[: len(old)]
                    whole = f"replace(replace({column}, ?, ?), ?, ?)"
                    run(f"UPDATE {table} SET {column} = {whole}", (old, new, old[:8], new[:8]))
        at = f"strftime('%Y-%m-%dT%H:%M:%fZ', {START.timestamp()} + rowid * 50, 'unixepoch')"
        run(f"UPDATE checkpoints SET created_at = {at}")
        run(f"UPDATE operations SET created_at = {at}")
        run(f"UPDATE messages SET at = {at}")
        run(f"UPDATE sessions SET created_at = {at}, updated_at = {at}")
        run("UPDATE model_calls SET input = 2100, output = 60, cost_usd = 0.009")
        run("UPDATE model_calls SET at = ?", (START.isoformat(),))
