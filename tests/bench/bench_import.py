"""Importing a gigabyte of transcripts, against a bare `json.loads` of the same lines."""

import json
import os
import random
import sys
import textwrap
from pathlib import Path

import psutil

from support.benchmarks import at_most, heading, row, sandbox, timed
from support.past import ClaudePast
from turntree.core.api import Project, importing
from turntree.core.api.access import access
from turntree.core.model.home import Home
from turntree.core.protocol.client import daemon_pid, stop_daemon

MEGABYTES = int(sys.argv[1]) if len(sys.argv) > 1 else 1024
SESSION_MEGABYTES = 4


def write_session(root, name, source, chance):
    """Reads, commands and edits of real source code, with the fields that Claude Code adds."""

    def excerpt(usual):
        size = min(int(chance.expovariate(1 / usual)), 50_000)
        start = chance.randrange(len(source) - size)
        return source[start : start + size]

    session, size = ClaudePast(root, name), 0
    while size < SESSION_MEGABYTES << 20:
        begun = len(session.records)
        session.add("user", excerpt(200))
        for _ in range(10):
            path = f"{root}/file{chance.randrange(50)}.py"
            tool, arguments, usual = chance.choice(
                [
                    ("Read", {"file_path": path}, 6000),
                    ("Bash", {"command": excerpt(80)}, 1500),
                    ("Edit", {"file_path": path, "old_string": excerpt(300)}, 800),
                ]
            )
            session.use(
                tool, **arguments, **({"new_string": excerpt(400)} if tool == "Edit" else {})
            )
            result = session.records[-1]
            result["message"]["content"][0]["content"] = text = excerpt(usual)
            result["toolUseResult"] = {"type": "text", "content": text}
        session.reply(excerpt(500))
        for record in session.records[begun:]:
            record |= {"userType": "external", "version": "2.1.358", "gitBranch": "main"}
            size += len(json.dumps(record))
    return session.save()


def load_lines(paths):
    for path in paths:
        with path.open("rb") as file:
            for line in file:
                json.loads(line)


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return psutil.Process(pid).memory_info().rss / 2**20


def main():
    heading(f"Importing {MEGABYTES:,} MB of transcripts")
    library = sorted(Path(textwrap.__file__).parent.glob("*.py"))
    source = "".join(path.read_text(errors="replace") for path in library)
    with sandbox() as base:
        chance, roots = random.Random(7), [base / f"project{n}" for n in range(8)]
        for root in roots:
            root.mkdir()
        count = MEGABYTES // SESSION_MEGABYTES
        paths = [write_session(roots[n % 8], f"s{n}", source, chance) for n in range(count)]
        project, home = Project(roots[0]), Home.default()
        project.subscribe().close()
        os.sync()  # or the import would wait for the generated files to reach the disk
        try:
            bare = timed(lambda: load_lines(paths))
            first = timed(lambda: importing.import_transcripts(project))
            second = timed(lambda: importing.import_transcripts(project))
            memory = peak_megabytes(daemon_pid(home))
        finally:
            stop_daemon(home)
        assert access(project).reader.value("SELECT count(*) FROM sessions") == count
        at_most("First import / json.loads", first, bare, 5)
        at_most("Second import / first", second, first, 0.02)
        row("The daemon's peak memory", f"{memory:.0f} MB", "under 300 MB", memory < 300)


if __name__ == "__main__":
    main()
