"""Real SQLite databases, and programs that hold files open."""

import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

SERVER = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    connection.execute(line).fetchall()
    print(flush=True)
connection.close()
"""


class Server:
    """Another process with a connection, as a development server has."""

    def __init__(self, path, journal_mode="wal"):
        self.process = subprocess.Popen(
            [sys.executable, "-c", SERVER, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.execute(f"PRAGMA journal_mode = {journal_mode}")
        self.execute("CREATE TABLE IF NOT EXISTS t (x)")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.stdin.close()
        self.process.wait()
        self.process.stdout.close()

    def execute(self, sql):
        self.process.stdin.write(f"{sql}\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline(), sql

    def add(self, count):
        self.execute(f"INSERT INTO t VALUES {', '.join(['(hex(randomblob(8)))'] * count)}")

    def kill(self):
        """Its `-wal` stays behind, with rows that the main file lacks."""
        self.process.kill()
        self.process.wait()


def add_rows(path, count, journal_mode="wal"):
    with Server(path, journal_mode) as server:
        server.add(count)


def rows_in(path):
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return connection.execute("SELECT count(*) FROM t").fetchone()[0]


@contextmanager
def held_open(path, mode):
    """`cat` with the file as its standard error. Gives its process id."""
    with open(path, mode) as file:
        process = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stderr=file)
    with process:
        yield process.pid
