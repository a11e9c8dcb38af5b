"""The context server under 50 clients at once, and with 100,000 runs.

It runs on SQLite, and on PostgreSQL too where that is installed.
"""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from support.benchmarks import at_most, heading, medians, row, sandbox, timed
from support.context_server import Caller, postgres_programs, running_postgres, serving
from turntree.core.features.context.encoding import encode
from turntree.core.model.context import FileAccess, RunContext, RunStatus
from turntree.core.server.aggregates import STRIDE
from turntree.core.server.database import Database, deployments, runs
from turntree.core.server.tokens import create_token

CLIENTS, RUNS_EACH, UPDATES = 50, 2, 3
FEW, MANY = 1_000, 100_000
PER_DEPLOYMENT = 20


def token_for(location):
    with closing(Database(location)) as database:
        return create_token(database, "team")[1]


def post_at_once(location):
    """Two processes, one deployment, and each update of a run sent to the other process."""
    token, start = token_for(location), threading.Barrier(CLIENTS)
    with serving(location, 2) as ports:
        callers = [Caller(port, token) for port in ports]

        def client(number):
            start.wait()
            for run in range(RUNS_EACH):
                for update in range(1, UPDATES + 1):
                    caller = callers[(number + update) % 2]
                    status, answer = caller.post("all", runId=f"{number}-{run}", turnCount=update)
                    assert status == 200, answer

        with ThreadPoolExecutor(CLIENTS) as pool:
            seconds = timed(lambda: list(pool.map(client, range(CLIENTS))))
        sent = CLIENTS * RUNS_EACH * UPDATES
        kept = callers[0].get("all")["summary"]["totalTurns"]
    row(f"{CLIENTS} clients at once: updates kept", f"{kept} of {sent}", "all", kept == sent)
    row("Posts a second", f"{sent / seconds:.0f}")


def seed(location, count):
    """Half of the runs are in the deployment `long`, and the rest in many short ones."""
    names = ["long", *(f"short-{n}" for n in range(count // 2 // PER_DEPLOYMENT))]

    def stored(n):
        run = RunContext(
            run_id=f"run-{n}",
            request=f"Carry out task {n:06}, and test it",
            status=RunStatus.COMPLETE,
            total_tokens=1,
            files_accessed=tuple(FileAccess(path=f"src/{(n + k) % 50}.py") for k in range(5)),
            files_modified=(f"src/{n % 50}.py",),
            tools_used={"Read": 5, "Edit": 1},
        )
        deployment = 1 if n % 2 else 2 + n // 2 % (len(names) - 1)
        place = {"deployment": deployment, "name": run.run_id, "started": n}
        return place | {"status": "complete", "data": encode(run)}

    with closing(Database(location)) as database, database.writing() as connection:
        named = [{"id": id, "name": name, "account": "team"} for id, name in enumerate(names, 1)]
        connection.execute(deployments.insert(), named)
        connection.execute(runs.insert(), list(map(stored, range(count))))
        connection.exec_driver_sql("ANALYZE")
    return random.Random(1).sample(names[1:], 20)


def read_at_scale(new_database):
    with ExitStack() as stack:
        short, long, old, first = [], [], [], []
        for count in (FEW, MANY):
            names = seed(location := new_database(), count)
            caller = Caller(stack.enter_context(serving(location))[0], token_for(location))
            # Posts keep the aggregate cached. These runs bypassed them, so a first read builds it.
            first.append(timed(lambda c=caller: c.get("long")))
            assert caller.get("long")["summary"]["totalTokens"] == count // 2
            short.append(
                lambda c=caller, n=names: timed(lambda: [c.get(name) for name in n]) / len(n)
            )
            long.append(lambda c=caller: timed(lambda: c.get("long")))
            # Runs from the last tenth, at every distance from a stored aggregate.
            asked = [f"?runId=run-{count * 9 // 10 + 1 + 2 * n}" for n in range(STRIDE)]
            old.append(
                lambda c=caller, q=asked: timed(lambda: [c.get("long", x) for x in q]) / len(q)
            )
        few, many = medians(*short, rounds=9)
        at_most(f"A read at {MANY:,} runs / at {FEW:,}", many, few, 1.5)
        few, many = medians(*long, rounds=51)
        at_most("The same, of the deployment with half of them", many, few, 1.5)
        few, many = medians(*old, rounds=9)
        at_most("The same, as far as an earlier run", many, few, 1.5)
        row(f"Rebuilding the cache of {MANY // 2:,} runs", f"{first[1]:.1f} s")


def measure(title, new_database):
    heading(f"The context server on {title}")
    post_at_once(new_database())
    read_at_scale(new_database)


def main():
    with sandbox() as base:
        files = (str(base / f"{number}.db") for number in range(3))
        measure("SQLite", lambda: next(files))
        if postgres_programs():
            with running_postgres() as new_database:
                measure("PostgreSQL", new_database)
        else:
            print("PostgreSQL is not installed, so it was not measured.")


if __name__ == "__main__":
    main()
