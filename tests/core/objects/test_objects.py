import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.crashing import at_stage, die, in_child
from support.folders import Project, shell
from support.soundness import losses
from turntree.core import stages
from turntree.core.model.errors import StoreError
from turntree.core.model.files import Entry, EntryKind
from turntree.core.objects.repository import has_linked_packs
from turntree.core.objects.snapshots import edit, entry_at
from turntree.core.objects.store import ObjectStore


@pytest.fixture
def store(sandbox):
    return ObjectStore.create(sandbox / "store.git")


def snapshot_of(store, text):
    return edit(store, None, {"d/f": Entry(EntryKind.FILE, store.write_blob(text.encode()))})


def text_in(store, snapshot):
    return store.read_blob(entry_at(store, snapshot, "d/f").blob).decode()


def test_stock_git_reads_what_is_held_and_only_the_owner_can(store):
    store.hold("checkpoints/a", snapshot_of(store, "old"), "first")
    store.hold("checkpoints/a", snapshot := snapshot_of(store, "new"), "second")
    assert store.held() == {"checkpoints/a": snapshot}
    assert store.blob_size(entry_at(store, snapshot, "d/f").blob) == 3
    for _ in range(2):
        assert (
            shell("git fsck --no-dangling; git show checkpoints/a:files/d/f", store.path) == "new"
        )
        store.repack()
    assert store.path.stat().st_mode & 0o077 == 0
    store.release("checkpoints/a")
    assert store.held() == {}


@pytest.mark.parametrize("git", [True, False], ids=["git", "libgit2"])
def test_a_repack_keeps_only_what_is_needed(store, monkeypatch, git):
    if not git:
        monkeypatch.setenv("PATH", "/nowhere")
    names = ["held", "kept", "leased", "dropped"]
    held, kept, leased, dropped = (snapshot_of(store, name) for name in names)
    store.hold("checkpoints/held", held, "")
    store.hold("checkpoints/dropped", dropped, "")
    lease = store.lease(kept, leased)
    store.repack()
    reader = ObjectStore(store.path)
    assert reader.has(dropped)
    store.release("checkpoints/dropped")
    store.repack()
    assert [text_in(reader, each) for each in (held, *lease.snapshots)] == names[:3]
    assert (store.has(dropped), list(store.loose_objects())) == (False, [])
    assert text_in(store, snapshot_of(store, "dropped")) == "dropped"


def test_a_repack_drops_the_users_history_but_not_what_a_workspace_relies_on(root, sandbox):
    shell("git init -q; echo gone > f; git add f; git commit -qm 1; echo now > f; git gc -q")
    project = Project(root, sandbox / "data")
    project.workspace.capture()
    gone = shell("git rev-parse HEAD:f").strip()
    assert project.store.has(gone)
    project.store.repack()
    assert not (project.store.has(gone) or has_linked_packs(project.store.path))
    project.write({"g": ""})
    assert project.files() == {"f": b"now\n", "g": b""}


@pytest.mark.parametrize("stage", ["started", "packed", "pruning"])
@pytest.mark.parametrize("packed", [False, True])
def test_a_checkpoint_during_a_repack_neither_waits_nor_is_lost(store, monkeypatch, stage, packed):
    monkeypatch.setattr("turntree.core.objects.store._DELETIONS_PER_TURN", 1)
    garbage = snapshot_of(store, "wanted again")
    if packed:
        store.hold("checkpoints/garbage", garbage, "")
        store.repack()
        store.release("checkpoints/garbage")
    store.hold("checkpoints/other", snapshot_of(store, "other"), "")

    def checkpoint():
        store.hold("checkpoints/again", snapshot_of(store, "wanted again"), "")
        store.hold("checkpoints/new", snapshot_of(store, "new"), "")

    def interleave(reached):
        if reached == f"repack.{stage}":
            stages.observer = None
            with ThreadPoolExecutor() as pool:
                pool.submit(checkpoint).result(timeout=30)

    monkeypatch.setattr(stages, "observer", interleave)
    store.repack()
    reader = ObjectStore(store.path)
    assert {text_in(reader, each) for each in reader.held().values()} == {
        "other",
        "wanted again",
        "new",
    }


def test_a_repack_killed_at_any_stage_loses_nothing_and_is_swept_up(store, sandbox):
    store.hold("checkpoints/packed", snapshot_of(store, "packed"), "")
    store.repack()
    store.hold("checkpoints/loose", snapshot_of(store, "loose"), "")
    for number in itertools.count(1):
        path = shutil.copytree(store.path, sandbox / str(number))
        finished = in_child(lambda n=number, p=path: (at_stage(n, die), ObjectStore(p).repack()))
        copy = ObjectStore.create(path)
        assert {text_in(copy, each) for each in copy.held().values()} == {"packed", "loose"}
        shell("git fsck --no-dangling", path)
        copy.repack()
        assert (len(os.listdir(path / "objects/pack")) <= 3, list(path.rglob("tmp_*"))) == (
            True,
            [],
        )
        if finished:
            break
    assert number > 5


def test_an_object_torn_by_a_power_cut_does_not_pass_for_stored(store):
    blob = store.write_blob(b"content")
    os.truncate(store.loose_file(blob), 9)
    for read in (store.read_blob, store.blob_size):
        with pytest.raises(StoreError):
            read(blob)
    assert not ObjectStore.create(store.path).has(blob)


def test_an_inspection_names_the_paths_that_are_missing(store):
    snapshot = snapshot_of(store, "x")
    assert losses(store, snapshot) == {}
    os.unlink(store.loose_file(entry_at(store, snapshot, "d/f").blob))
    assert losses(store, snapshot, "1" * 40) == {snapshot: {"d/f"}, "1" * 40: {""}}


def test_the_same_files_are_stored_once(store):
    snapshot_of(store, "x")
    size = store.size()
    snapshot_of(store, "x")
    assert store.size() == size > 0
