import random
from itertools import pairwise

from support.contents import EMPTY_FOLDER, Link, Mode, entry_of, numbered
from turntree.core.features.revert.replay import Replay
from turntree.core.features.revert.steps import chained, pieces_between
from turntree.core.model.reports import Resolution
from turntree.core.objects.snapshots import compare, edit
from turntree.core.objects.store import ObjectStore
from turntree.core.workspace.names import EXACT

PATHS = ["a", "b", "a/a", "a/b", "b/a", "a/a/a"]
VALUES = [
    numbered(9),
    numbered(9, _1="x"),
    Mode(numbered(9), 0o755),
    b"\0",
    Link("a"),
    EMPTY_FOLDER,
]


def test_with_nothing_in_between_any_work_comes_out_and_goes_in_exactly(sandbox, root):
    store, chance = ObjectStore.create(sandbox / "store.git"), random.Random(0)
    entries = [*(entry_of(store, value) for value in VALUES), None, None]
    for attempt in range(150):
        snapshots = [None]
        for _ in range(4):
            snapshot = snapshots[-1]
            for path in chance.sample(PATHS, 3):
                snapshot = edit(store, snapshot, {path: chance.choice(entries)})
            snapshots.append(snapshot)
        first, last = snapshots[1], snapshots[-1]
        steps = (pieces_between(store, EXACT, *pair) for pair in pairwise(snapshots[1:]))
        pieces = chained([piece for step in steps for piece in step])
        backwards = [piece.reversed() for piece in reversed(pieces)]
        for start, steps, goal in ((first, pieces, last), (last, backwards, first)):
            replay = Replay(store, root, start, Resolution.MINE, "")
            for piece in steps:
                replay.apply(piece)
            result, _ = replay.finish()
            assert (compare(store, result, goal), replay.conflicts) == ([], {}), (attempt, steps)
