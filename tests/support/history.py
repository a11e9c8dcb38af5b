"""Long or branching histories, written straight to the database."""

import sqlite3
from contextlib import closing

import msgspec

from turntree.core.db import rows, schema
from turntree.core.db.connection import connect, transaction
from turntree.core.db.reader import Reader
from turntree.core.db.search import index_is_behind, index_some
from turntree.core.model.records import Branch, Checkpoint, Folder, Kind, Session
from turntree.core.model.states import SessionState

AT = "2025-03-04T10:00:00.000+00:00"
PROJECT = FOLDER = "project"
SESSION = "session"


def insert(home, *records):
    home.create()
    with closing(sqlite3.connect(home.database)) as database, database:
        if not database.execute("PRAGMA user_version").fetchone()[0]:
            database.execute("PRAGMA auto_vacuum = INCREMENTAL")
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(schema.upgrade_script(0))
        for record in records:
            names = ", ".join(f'"{name}"' for name in record.__struct_fields__)
            values = rows.encode(msgspec.structs.astuple(record))
            marks = ", ".join("?" * len(values))
            database.execute(
                f"INSERT INTO {rows.TABLES[type(record)]} ({names}) VALUES ({marks})", values
            )


def execute(home, sql, *parameters):
    """Change the database behind the daemon's back, as damage would."""
    with closing(sqlite3.connect(home.database)) as database, database:
        assert database.execute(sql, parameters).rowcount


def session(id=SESSION, **fields):
    usual = {"agent": "claude", "state": SessionState.ENDED, "created_at": AT, "updated_at": AT}
    return Session(id=id, project=PROJECT, folder=FOLDER, **usual | fields)


def identifier(seq):
    return f"{seq:08x}".ljust(16, "0")


def tree(rows):
    """Checkpoints and their branches, from each one's fields. `parent` is a `seq`, from 1."""
    checkpoints, branches, tips = [], {}, {}
    for seq, fields in enumerate(rows, 1):
        parent = fields.get("parent", seq - 1)
        name = tips.pop(parent, None) or (f"branch-{len(branches) + 1}" if branches else "main")
        tips[seq] = name
        own = {"id": identifier(seq), "parent": identifier(parent) if parent else None}
        usual = {"session": SESSION, "kind": Kind.STEP, "label": f"Edit {seq}", "snapshot": None}
        place = {"seq": seq, "project": PROJECT, "folder": FOLDER, "branch": name}
        checkpoints.append(Checkpoint(**usual | place | {"created_at": AT} | fields | own))
        fork = branches[name].parent if name in branches else own["parent"]
        branches[name] = Branch(project=PROJECT, name=name, parent=fork, tip=own["id"])
    return checkpoints, list(branches.values())


def seed(home, root, rows, *more):
    """A project at `root` whose position is the last of these checkpoints."""
    checkpoints, branches = tree(rows)
    folder = Folder(id=FOLDER, project=PROJECT, root=str(root), head=checkpoints[-1].id)
    insert(home, folder, session(), *checkpoints, *branches, *more)
    return checkpoints


def turns(count, steps=2):
    for turn in range(count):
        run = {"run": f"run-{turn}"}
        yield run | {"kind": Kind.PROMPT, "label": f"Prompt {turn}"}
        for step in range(steps):
            yield run | {"label": f"Edit src/part_{turn}_{step}.py", "lines_added": 3}
        yield run | {"kind": Kind.TURN, "label": f"Prompt {turn}"}


def index_now(home):
    """Do what the daemon would do at its next quiet moment."""
    with closing(connect(home.database)) as connection:
        while index_is_behind(Reader(home.database)):
            with transaction(home.database, connection, durable=False) as tx:
                index_some(tx)
