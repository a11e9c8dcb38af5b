"""The real engine, in one process, under a seeded scheduler. A seed repeats its interleaving."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from support.in_process import IN_MEMORY
from support.simulation import Simulation
from turntree.core.engine import transitions
from turntree.core.engine.folder_worker import FolderWorker
from turntree.core.features.record import handlers, requests
from turntree.core.model.records import Checkpoint

SEEDS, SEEDS_PER_TEST = 1000, 50


def simulate(seeds):
    happened = Counter()
    for seed in seeds:
        base = Path(tempfile.mkdtemp(dir=IN_MEMORY)).resolve()
        try:
            (simulation := Simulation(base, seed)).run()
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
        finally:
            shutil.rmtree(base)
        happened += simulation.rules.happened
    return happened


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, SEEDS, SEEDS_PER_TEST))
def test_every_rule_holds_in_every_interleaving(first):
    happened = simulate(range(first, first + SEEDS_PER_TEST))
    expected = {"checkpoints", "restores", "pauses", "thinned", "failed writes", "destroyed"}
    assert expected <= happened.keys()


def test_a_seed_repeats_its_interleaving():
    assert [simulate([seed]) for seed in range(5)] == [simulate([seed]) for seed in range(5)]


def read_before_the_transaction(monkeypatch):
    async def amend(engine, request, call):
        known = engine.reader.get(Checkpoint, request.id)
        fields = {"name": request.name or known.name, "pinned": request.pinned or known.pinned}
        await engine.write(lambda tx: tx.update(Checkpoint, known.id, **fields))

    monkeypatch.setitem(handlers.routes, requests.AmendCheckpoint, amend)


def commit_the_state_before_the_run(monkeypatch):
    def commit_first(tx, context, create_run=transitions._create_run):
        tx.execute("COMMIT")
        tx.execute("BEGIN IMMEDIATE")
        create_run(tx, context)

    monkeypatch.setattr(transitions, "_create_run", commit_first)


def wait_for_the_database_in_the_folder(monkeypatch):
    async def lock(worker, work):
        async def wait_and_work(folder):
            await worker._writer.wait_until_applied()
            await folder.finish_interrupted()
            return await work(folder)

        return await worker.post(wait_and_work)

    monkeypatch.setattr(FolderWorker, "lock", lock)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("put_back", "rule"),
    [
        (read_before_the_transaction, "a label and a pin both hold"),
        (commit_the_state_before_the_run, "no session is running without a run"),
        (wait_for_the_database_in_the_folder, "no hook waits for the database"),
    ],
)
def test_it_finds_a_race_that_is_put_back(put_back, rule, monkeypatch):
    put_back(monkeypatch)
    with pytest.raises(AssertionError, match=rule):
        simulate(range(SEEDS))
