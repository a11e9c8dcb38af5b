import os
import random

import pytest

from support.soundness import git_on
from turntree.core.model.files import Entry, EntryKind
from turntree.core.objects.footprint import Footprint
from turntree.core.objects.object_sizes import object_sizes
from turntree.core.objects.repository import packed_size
from turntree.core.objects.snapshots import edit
from turntree.core.objects.store import ObjectStore

SIZE = 200_000


@pytest.fixture(params=["git", "libgit2"])
def repack(request, monkeypatch):
    def run(store):
        with monkeypatch.context() as patch:
            patch.setenv("PATH", os.environ["PATH"] if request.param == "git" else "")
            store.repack()

    return run


@pytest.fixture
def versions(sandbox, repack):
    """A packed store: a file, four small edits of it, its first tenth, and another file."""
    store, data = ObjectStore.create(sandbox / "store.git"), random.Random(0).randbytes(SIZE)
    contents = [data[: n * 1000] + b"edit" + data[n * 1000 :] for n in range(5)]
    contents += [data[: SIZE // 10], random.Random(1).randbytes(SIZE)]
    snapshots = [
        edit(store, None, {"a/b": Entry(EntryKind.FILE, store.write_blob(each))})
        for each in contents
    ]
    for number, snapshot in enumerate(snapshots):
        store.hold(f"checkpoints/{number}", snapshot, "")
    repack(store)
    return store, snapshots


def test_sizes_and_delta_bases_are_those_that_git_reports(versions):
    store, _ = versions
    fields = "--batch-check=%(objectname) %(objectsize:disk) %(deltabase)"
    lines = git_on(store.path, "cat-file", "--batch-all-objects", fields).decode().splitlines()
    sizes = object_sizes(store)
    assert any(each.delta_base for each in sizes.values())
    assert sorted(lines) == sorted(
        f"{raw.hex()} {each.size - 32} {(each.delta_base or bytes(20)).hex()}"
        for raw, each in sizes.items()
    )


@pytest.mark.parametrize("kept", [[0], [4], [1, 3], [5], [5, 0], [6, 2], range(7)])
def test_it_predicts_the_size_after_a_repack(versions, repack, kept):
    store, snapshots = versions
    footprint = Footprint(store)
    for number in kept:
        footprint.add([snapshots[number]])
    store.release(*(f"checkpoints/{number}" for number in range(7) if number not in kept))
    repack(store)
    assert footprint.bytes == pytest.approx(packed_size(store.path), abs=SIZE / 40)


def test_what_does_not_fit_is_not_counted(versions):
    store, snapshots = versions
    footprint = Footprint(store)
    footprint.add(snapshots[:1])
    counted = footprint.bytes
    assert not footprint.add(snapshots[6:], limit=counted + SIZE / 2)
    assert footprint.add(snapshots[:1], limit=counted)
    assert footprint.bytes == counted
    footprint.add(snapshots[6:])
    assert footprint.bytes > counted + SIZE
