"""A command's start, and memory with a huge transcript. Name rows to run only those."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from bench_checkpoints import Recorded

from support.benchmarks import at_most, heading, medians, row, sandbox, timed
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.protocol.client import daemon_pid, stop_daemon
from turntree.core.text import byte_size

TRANSCRIPT_BYTES = 200_000_000
MOST_MEMORY = 200_000_000


def sessions(scene):
    def run(*command):
        done = subprocess.run(command, cwd=scene.root, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def listed():
        assert run("turntree", "sessions").count(b"\n") == 1 + 20

    environment = os.environ | {"TURNTREE_HOME": str(scene.home.path)}
    for number in range(20):
        with ScriptedAgent(scene.root, scene.home, name="claude") as agent, agent.turn("Count"):
            agent.write("a.txt", str(number))
    baseline = partial(run, sys.executable, "-c", "import click, sqlite3")
    for state in ("a daemon running", "no daemon"):
        times = medians(partial(timed, listed), partial(timed, baseline), rounds=31)
        at_most(f"sessions, {state} / importing click, sqlite3", *times, 2)
        stop_daemon(scene.home)


def grow_at_once(agent):
    """The daemon then meets it all in one piece, which takes more memory than following it."""
    transcript = agent.transcript
    agent.transcript = transcript.with_name("draft")
    agent.append("user", "Read it all")
    while agent.transcript.stat().st_size < TRANSCRIPT_BYTES:
        agent.say(os.urandom(2000).hex(" ", 4))
    agent.transcript = agent.transcript.replace(transcript)


def memory(scene):
    def peak(work):
        """Each piece of work has a new daemon, so that the peak is its own."""
        scene.settle()
        status = Path(f"/proc/{daemon_pid(scene.home)}/status").read_text()
        used = int(status.partition("VmHWM:")[2].split()[0]) * 1024
        row(f"Daemon's peak memory: {work}", byte_size(used), "under 200 MB", used < MOST_MEMORY)
        stop_daemon(scene.home)

    def forked(result):
        [path] = Path.home().glob(f".claude/projects/*/{result['resume'][-1]}.jsonl")
        assert path.stat().st_size >= TRANSCRIPT_BYTES
        return path

    with scene.agent as agent:
        agent.hook("UserPromptSubmit", prompt="Read it all")
        grow_at_once(agent)
        agent.write("a.txt", "one")
        agent.finish()
        scene.settle()
        target = scene.project.current().id
        with agent.turn("Go on"):
            agent.write("a.txt", "two")
    peak("recording 200 MB of transcript")
    scene.command("restore", target, "--dry-run")
    peak("a restore's preview")
    forked(scene.command("restore", target, "--yes"))
    peak("the restore")
    forked(scene.command("undo", "--yes"))
    peak("its undo")
    forked(scene.command("fork", target, "--to", str(scene.root.with_name("fork"))))
    peak("a fork")
    restored = forked(scene.command("restore", target, "--yes"))
    agent = ScriptedAgent(scene.root, scene.home, name="claude", resume=restored.stem)
    agent.transcript, agent.leaf = restored, None
    with agent, agent.turn("Try again"):
        agent.write("a.txt", "three")
    peak("a restore, and going on from it")


ROWS = [sessions, memory]


def main(names):
    known = {each.__name__: each for each in ROWS}
    if not known.keys() >= set(names):
        raise SystemExit(f"The rows are: {' '.join(known)}")
    heading("Commands")
    for name in names or known:
        with sandbox() as base:
            (base / "project").mkdir()
            scene = Recorded(base / "project")
            try:
                known[name](scene)
            finally:
                stop_daemon(scene.home)


if __name__ == "__main__":
    main(sys.argv[1:])
