"""The step after one that shuffled a 300,000-line file, against an ordinary step."""

import random
import subprocess

from support.benchmarks import at_most, heading, medians, sandbox, timed
from support.waiting import wait_for
from turntree.core.api import Kind, Project
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.home import Home
from turntree.core.protocol.client import stop_daemon

LINES = 300_000


def main():
    heading("A large edit")
    chance, lines = random.Random(0), [f"line {number}\n" for number in range(LINES)]
    with sandbox() as base:
        root, home = base / "project", Home.default()
        root.mkdir()
        (root / "large").write_text("".join(lines))
        project = Project(root)

        def shuffle():
            chance.shuffle(lines)
            (root / "large").write_text("".join(lines))
            return "shuffled"

        def step():
            agent.write("small", f"{chance.random()}\n")

        def log():
            subprocess.run(["turntree", "log"], cwd=root, check=True, capture_output=True)

        def after_a_step(work):
            step()
            return timed(work)

        def after_a_shuffle(work):
            agent.use("Bash", {"command": "shuffle"}, shuffle)
            seconds = timed(work)
            shuffled = [c for c in project.log() if c.kind is Kind.STEP and "shuffle" in c.label]
            wait_for(lambda: project.load(shuffled[-1].id).lines_added > LINES * 0.99, "the count")
            return seconds

        try:
            with ScriptedAgent(root, home, name="claude") as agent, agent.turn("Shuffle"):
                for name, work in ("Step", step), ("`log`", log):
                    samplers = lambda w=work: after_a_shuffle(w), lambda w=work: after_a_step(w)
                    times = medians(*samplers, rounds=5)
                    at_most(f"{name} after shuffling 300,000 lines / after a step", *times, 1.5)
        finally:
            stop_daemon(home)


if __name__ == "__main__":
    main()
