"""An eight-hour session of 5,000 steps, replayed through the real hook and daemon.

The clock is fast: a step stands for 5.76 s, so a periodic checkpoint falls due every 312 steps.
The first half is turns of 50 steps, and the second is one long run.
"""

import os
import subprocess
import time
from statistics import median

import psutil

from support.benchmarks import at_most, duration, heading, medians, row, sandbox, timed
from turntree.core.api import Project
from turntree.core.api.access import access
from turntree.core.api.context import session_context, session_summary
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.features.context.requests import StoreContexts, TakePeriodicCheckpoint
from turntree.core.model.home import Home
from turntree.core.protocol.client import daemon_pid, stop_daemon
from turntree.core.text import byte_size

STEPS = int(os.environ.get("TURNTREE_BENCH_STEPS", 5000))
INTERVALS = 16
TURN = 50
SAMPLE = 100
FILES = 400


def source(number):
    return f"src/part_{number % 20}/module_{number % FILES}.py"


def step(agent, number):
    if number % 7:
        agent.write(source(number), f"VERSION = {number}\n" + "# a line that stays\n" * 40)
    else:
        agent.bash(f"echo '# checked at step {number}' >> {source(number)}")


def replay(project, home):
    """Each step's time, and the daemon's processor time and memory after it."""
    times, processor, memory = [], [], []
    with ScriptedAgent(project.root, home) as agent:
        agent.begin("Task 0")
        access(project).call(StoreContexts())
        daemon, session = psutil.Process(daemon_pid(home)), project.sessions()[0].id
        for number in range(STEPS):
            if number and number % TURN == 0 and number <= STEPS // 2:
                agent.finish()
                agent.begin(f"Task {number // TURN}")
            if number and number % (STEPS // INTERVALS) == 0:
                access(project).call(TakePeriodicCheckpoint(session))
            started = time.perf_counter()
            step(agent, number)
            times.append(time.perf_counter() - started)
            processor.append(sum(daemon.cpu_times()[:2]))
            memory.append(daemon.memory_info().rss)
        agent.finish()
    return session, times, processor, memory


def command(*arguments):
    line = ["turntree", *arguments]
    return lambda: timed(lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL))


def report(project, session, times, processor, memory):
    first, last = median(times[:SAMPLE]), median(times[-SAMPLE:])
    at_most("A step: the last hundred / the first hundred", last, first, 1.5)
    first, last = processor[SAMPLE] - processor[0], processor[-1] - processor[-SAMPLE - 1]
    at_most("The daemon's processor time for those", last, first, 1.5)
    quarter = STEPS // 4
    third, fourth = max(memory[-2 * quarter : -quarter]), max(memory[-quarter:])
    at_most("Daemon memory: last quarter / third quarter", fourth, third, 1.1, byte_size)
    row("Daemon memory by quarter", ", ".join(map(byte_size, memory[quarter - 1 :: quarter])))

    summary, reply = session_summary(project, session), session_context(project, session)
    assert sum(reply.summary.tools_used.values()) == STEPS
    assert sum(each.occasion == "interval" for each in summary.checkpoints) >= INTERVALS - 1
    context, sessions = medians(command("context", session), command("sessions"), rounds=9)
    at_most("`context`, with its prompt / `sessions`", context, sessions, 2)
    row("The resumption prompt", byte_size(reply.context_size))
    row("`summary`", duration(medians(command("summary", session), rounds=3)[0]))


def main():
    heading(f"A long session: {STEPS:,} steps")
    with sandbox() as base:
        root, home = base / "project", Home.default()
        for number in range(FILES):
            (root / source(number)).parent.mkdir(parents=True, exist_ok=True)
            (root / source(number)).write_text("VERSION = 0\n")
        os.chdir(root)
        try:
            project = Project(root)
            report(project, *replay(project, home))
        finally:
            stop_daemon(home)
            os.chdir(base.parent)


if __name__ == "__main__":
    main()
