import random
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sql

from support.context_server import Caller, serving, serving_here
from support.recording import run, run_json
from turntree.core.model.errors import TurntreeError
from turntree.core.server import aggregates
from turntree.core.server import database as tables
from turntree.core.server.database import Database
from turntree.core.server.deployments import context_of, save_run
from turntree.core.server.tokens import create_token, revoke_token

PATH = "/api/deployments/d/context"
RUNNING = {"runId": "r1", "taskId": "t1", "agentType": "claude", "deployedId": "d"} | {
    "startedAt": "2026-01-05T09:00:00Z",
    "status": "running",
    "completedAt": None,
}
FINISHED = {
    "runId": "r1",
    "completedAt": "2026-01-05T09:05:00Z",
    "status": "complete",
    "duration": 300,
    "turnCount": 4,
    "totalTokens": 1500,
    "filesAccessed": [
        {"path": "a.py", "operation": "read", "timestamp": "2026-01-05T09:01:00Z"},
        {"path": "b.py", "operation": "edit"},
    ],
    "commandsExecuted": [{"command": "make"}, "make test"],
    "toolsUsed": {"Read": 1, "Edit": 1},
    "keyDecisions": ["Keep the API \x00\ud83d '; DROP TABLE runs; --"],
    "lastActivity": "Edit b.py",
}


@pytest.fixture
def team(database, token):
    with serving_here(database) as port:
        yield Caller(port, token)


def test_a_run_is_created_and_then_updated_in_place(team):
    assert [team.get("d")[key] for key in ("hasContext", "source")] == [False, "none"]
    status, receipt = team.post("d", **RUNNING)
    assert (status, receipt["success"], receipt["authStatus"]) == (200, True, "authenticated")
    assert team.get("d")["summary"]["currentTask"] == "t1"

    assert "updated" in team.post("d", **FINISHED)[1]["message"]

    reply = team.get("d")
    assert (reply["hasContext"], reply["source"]) == (True, "database")
    assert reply["lastRun"] == {"runId": "r1", "completedAt": "2026-01-05T09:05:00Z"}
    assert reply["summary"] == {
        "tasksCompleted": ["t1"],
        "currentTask": None,
        "filesModified": ["b.py"],
        "filesRead": ["a.py"],
        "toolsUsed": {"Read": 1, "Edit": 1},
        "totalTokens": 1500,
        "totalTurns": 4,
        "lastActivity": "Edit b.py",
    }
    assert "DROP TABLE" in reply["contextPrompt"]
    assert reply["contextSize"] == len(reply["contextPrompt"].encode())
    team.post("d", runId="r2", startedAt="2026-01-05T09:30:00+00:00", totalTokens=1)
    team.post("d", runId="r0", startedAt="2026-01-05T10:00:00+02:00", totalTokens=10)
    assert team.get("d") == team.get("d", "?runId=r2")
    totals = [team.get("d", f"?runId=r{n}")["summary"]["totalTokens"] for n in range(3)]
    assert totals == [10, 1510, 1511] and not team.get("d", "?runId=r9")["hasContext"]


def test_the_cached_aggregate_is_right_in_any_order(database, monkeypatch):
    monkeypatch.setattr(aggregates, "STRIDE", 3)
    chance, held = random.Random(5), {}
    for _ in range(120):
        name = f"r{chance.randrange(len(held) + 2)}"
        minute = held[name][0] if name in held and chance.random() < 0.8 else chance.randrange(60)
        held[name] = minute, chance.randrange(1000)
        fields = {"runId": name, "startedAt": f"2026-01-05T09:{minute:02}:00Z"}
        save_run(database, "team", "d", fields | {"totalTokens": held[name][1]})
        if chance.random() < 0.6:
            reply = context_of(database, "team", "d", None)
            assert reply.summary.total_tokens == sum(tokens for _, tokens in held.values())
            assert held[reply.last_run.run_id][0] == max(held.values())[0]
        order = sorted(held, key=lambda name: held[name][0])
        wanted = order[: chance.randrange(len(order)) + 1]
        reply = context_of(database, "team", "d", wanted[-1])
        assert reply.summary.total_tokens == sum(held[name][1] for name in wanted)


def test_any_run_is_read_by_adding_a_few(database, monkeypatch):
    monkeypatch.setattr(aggregates, "STRIDE", 4)
    for n in range(30):
        save_run(database, "team", "d", {"runId": f"r{n}", "totalTokens": 1})
    added, run_in = [], aggregates.run_in
    monkeypatch.setattr(aggregates, "run_in", lambda *row: added.append(row) or run_in(*row))

    def runs_added(run, tokens):
        added.clear()
        assert context_of(database, "team", "d", run).summary.total_tokens == tokens
        return len(added)

    assert max(runs_added(f"r{n}", n + 1) for n in range(30)) == 4
    assert runs_added(None, 30) == 1
    with database.reading() as connection:
        assert len(connection.execute(tables.aggregates.select()).all()) == 30 // 4 + 1
    save_run(database, "team", "d", {"runId": "r21", "totalTokens": 2})
    assert [runs_added("r18", 19), runs_added(None, 31), runs_added("r28", 30)] == [3, 10, 1]


def test_a_database_of_the_first_version_is_upgraded(database, location):
    for n in range(3):
        save_run(database, "team", "d", {"runId": f"r{n}", "totalTokens": 1})
    with database.writing() as connection:
        tables.aggregates.drop(connection)
        for column in ("earlier", "earlier_started", "earlier_run"):
            connection.exec_driver_sql(f"ALTER TABLE deployments ADD COLUMN {column} BIGINT")
        connection.execute(tables.versions.update().values(version=1))
    for _ in range(2):
        with closing(Database(location)) as upgraded:
            assert context_of(upgraded, "team", "d", None).summary.total_tokens == 3


def test_a_token_sees_only_its_own_accounts_deployments(team, database):
    colleague = Caller(team.port, create_token(database, "team")[1])
    stranger = Caller(team.port, create_token(database, "other")[1])
    team.post("d", **FINISHED)

    assert colleague.get("d")["hasContext"] and not stranger.get("d")["hasContext"]
    for path in ("/api/deployments", "/api/deployments/d/runs"):
        assert stranger.request("GET", path) == (200, [])
        assert Caller(team.port).request("GET", path)[0] == 401
    stranger.post("d", runId="r1", totalTokens=1)
    assert team.get("d")["summary"]["totalTokens"] == 1500

    revoke_token(database, colleague.token)
    for refused in (colleague, Caller(team.port), Caller(team.port, "guess")):
        assert refused.request("GET", PATH)[0] == refused.post("d", **RUNNING)[0] == 401
    assert team.get("d")["summary"]["currentTask"] is None


def test_anonymous_posts_where_they_are_allowed(database, token):
    with serving_here(database, allow_anonymous=True) as port:
        anonymous, team = Caller(port), Caller(port, token)
        team.post("d", **FINISHED)
        before = team.get("d")

        assert anonymous.post("open", **RUNNING)[1]["authStatus"] == "unauthenticated"
        assert anonymous.post("d", **RUNNING)[0] == 403
        assert anonymous.request("GET", "/api/deployments/open/context")[0] == 401
        assert Caller(port, "revoked").post("open", **RUNNING)[0] == 401
        assert team.get("d") == before and not team.get("open")["hasContext"]
        assert Caller(port, create_token(database, "system")[1]).get("open")["hasContext"]


def test_bad_posts_are_refused_by_name_and_change_nothing(team):
    for body, cause in {
        b"{": "not JSON",
        b"\xff\xfe\xfd": "not JSON",
        b"[" * 50_000: "not JSON",
        b"[]": "JSON object",
        b"{}": "runId",
        b'{"runId": "a\\u0000"}': "runId",
        b'{"runId": "r", "status": "lost"}': "status",
        b'{"runId": "r", "totalTokens": -1}': "totalTokens",
        b'{"runId": "r", "duration": NaN}': "duration",
        b'{"runId": "r", "startedAt": "noon"}': "ISO 8601",
        b'{"runId": "r", "version": "2.0"}': "version",
    }.items():
        status, answer = team.request("POST", PATH, body)
        assert (status, answer["success"]) == (422, False) and cause in answer["message"], body
    assert team.post("a%00", **RUNNING)[0] == 422
    assert team.post("d", runId="r", lastActivity="x" * 100_000)[0] == 413
    assert team.request("POST", PATH, iter([b" " * 60_000] * 2))[0] == 413
    assert team.request("GET", "/api/deployments") == (200, [])
    assert team.request("POST", PATH, b'\xef\xbb\xbf{"runId": "r"}\r\n')[0] == 200


def test_the_openapi_page_describes_the_bodies(team):
    anyone = Caller(team.port)
    described = anyone.request("GET", "/openapi.json")[1]
    post = described["paths"]["/api/deployments/{id}/context"]["post"]
    name = post["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
    assert described["components"]["schemas"][name]["properties"].keys() >= {*RUNNING, *FINISHED}
    assert "/openapi.json" in anyone.request("GET", "/docs")[1]


def test_runs_are_indexed_and_a_damaged_one_is_left_out(team, database):
    team.post("d", **RUNNING | FINISHED)
    team.post("d", runId="r2", totalTokens=7)
    with database.writing() as connection:
        indexes = sql.inspect(connection).get_indexes("runs")
        connection.execute(tables.runs.update().where(tables.runs.c.name == "r1").values(data=b"{"))
        connection.execute(tables.aggregates.update().values(data=b"{"))

    assert {c for i in indexes for c in i["column_names"]} >= {
        "deployment",
        "name",
        "status",
        "started",
    }
    reply = team.get("d")
    assert reply["summary"]["totalTokens"] == 7 and "r1 is damaged" in reply["warnings"][0]


def test_two_processes_share_a_database_and_lose_no_update(location):
    with serving(location, 2) as ports:
        made = run_json("token", "create", "team", "--database", location)
        callers = [Caller(port, made["token"]) for port in ports]

        def post(n):
            assert callers[n % 2].post("d", runId=f"r{n}", totalTokens=1)[0] == 200
            callers[n % 2].get("d")
            assert callers[1 - n % 2].post("d", runId=f"r{n}", turnCount=2)[0] == 200

        with ThreadPoolExecutor(12) as pool:
            list(pool.map(post, range(24)))
        summary = callers[0].get("d")["summary"]
        assert (summary["totalTokens"], summary["totalTurns"]) == (24, 48)

        with closing(Database(location)) as database, database.reading() as connection:
            assert made["token"][-20:] not in str(connection.execute(tables.tokens.select()).all())
        run("token", "revoke", made["id"][:8], "--database", location)
        assert callers[1].request("GET", PATH)[0] == 401
        listed = run("token", "list", "--database", location).stdout
        assert "revoked" in listed and made["token"] not in listed


def test_servers_that_open_a_new_sqlite_file_together_all_start(sandbox):
    count = 4
    together = threading.Barrier(count)

    def start(path):
        together.wait()
        return Database(str(path))

    with ThreadPoolExecutor(count) as pool:
        for path in (sandbox / f"{n}.db" for n in range(40)):
            for database in list(pool.map(start, [path] * count)):
                create_token(database, "team")
                with database.reading() as connection:
                    assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
                database.close()


def test_a_refused_sqlite_file_is_not_changed(sandbox):
    path = sandbox / "theirs.db"
    with closing(sqlite3.connect(path)) as theirs:
        theirs.execute("CREATE TABLE runs (name)")
    before = path.read_bytes()
    with pytest.raises(TurntreeError, match="another program's table"):
        Database(str(path))
    assert path.read_bytes() == before


def test_a_newer_or_foreign_database_is_refused(database, location):
    for change, cause in (
        (tables.versions.update().values(version=3), "schema version 3"),
        (sql.text("DROP TABLE context_schema"), "another program's table"),
    ):
        with database.writing() as connection:
            connection.execute(change)
        with pytest.raises(TurntreeError, match=cause):
            Database(location)


def test_serve_says_why_it_cannot_start(sandbox, home):
    (sandbox / "notes.txt").write_text("These are notes, and no database. " * 20)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "already in use" in run("serve", "--port", port, status=1).stderr
    assert (home.path / "server.db").stat().st_mode & 0o077 == 0
    for location, cause in {
        str(sandbox / "notes.txt"): "not a database",
        "mysql://127.0.0.1/db": "SQLite file or PostgreSQL",
        f"postgresql://user:hunter2@127.0.0.1:{port}/db": "cannot be used",
    }.items():
        with pytest.raises(TurntreeError, match=cause) as refusal:
            Database(location)
        assert "hunter2" not in refusal.value.message


def test_without_the_extra_it_says_how_to_install_it():
    without = "import sys; sys.modules['fastapi'] = None; import turntree.cli.main as m; m.main()"
    done = subprocess.run([sys.executable, "-c", without, "serve"], capture_output=True, text=True)
    assert done.returncode == 1 and "turntree[server]" in done.stderr
