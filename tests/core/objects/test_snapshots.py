import os

import pytest

from support.folders import without_private
from turntree.core.model.errors import RefusedError, StoreError
from turntree.core.model.files import Entry, EntryKind
from turntree.core.objects.snapshots import Difference, compare, edit, entry_at, list_folder, walk
from turntree.core.objects.store import ObjectStore

FOLDER = Entry(EntryKind.FOLDER, None, 0o755)


@pytest.fixture
def store(sandbox):
    return ObjectStore.create(sandbox / "store.git")


@pytest.fixture
def file(store):
    def make(text="x", mode=0o644, private=False):
        return Entry(EntryKind.FILE, store.write_blob(text.encode()), mode, private)

    return make


def test_every_kind_of_entry_comes_back(store, file):
    entries = {
        "%": Entry(EntryKind.FOLDER, None, 0o700),
        "%/%": file(mode=0o600),
        ".env": file(mode=0o600, private=True),
        "a": FOLDER,
        "a/empty": Entry(EntryKind.FOLDER, None, 0o2775),
        "a.sh": file(mode=0o755),
        "link": Entry(EntryKind.SYMLINK, store.write_blob(b"nowhere"), 0o777),
        os.fsdecode(b"\xff\n"): file(mode=0o664),
    }
    snapshot = edit(store, None, entries)
    assert dict(walk(store, snapshot)) == entries
    assert all(entry_at(store, snapshot, path) == entry for path, entry in entries.items())
    assert list(list_folder(store, snapshot, "a")) == ["empty"]
    assert [path for path, _ in walk(store, snapshot, "a")] == ["a/empty"]
    assert entry_at(store, snapshot, "a.sh/below") is None


def test_equal_folders_have_equal_ids_however_they_were_reached(store, file):
    direct = edit(store, None, {"a/b": file()})
    detour = edit(store, direct, {"c/d/e": file(mode=0o600), "a/.env": file(private=True)})
    assert edit(store, detour, {"c/d/e": None, "a/.env": None}) == direct


def test_compare_reports_a_folder_only_if_it_is_empty_or_its_mode_changed(store, file):
    old = edit(store, None, {"swap": file(), "kept/f": file(), "gone/f": file()})
    locked = Entry(EntryKind.FOLDER, None, 0o700)
    new = edit(store, old, {"swap/f": file(), "kept": locked, "gone": None, "empty": FOLDER})
    assert compare(store, old, new) == [
        Difference("empty", None, FOLDER),
        Difference("gone/f", file(), None),
        Difference("kept", FOLDER, locked),
        Difference("swap", file(), None),
        Difference("swap/f", None, file()),
    ]
    assert edit(store, old, {d.path: d.new for d in compare(store, old, new)}) == new
    assert [d.path for d in compare(store, None, old)] == ["gone/f", "kept/f", "swap"]


def test_without_private_leaves_no_trace_of_private_files(store, file):
    public = edit(store, None, {"src/a": file()})
    secret = file("key", 0o600, private=True)
    both = edit(store, public, {"src/.env": secret, "build/secret/token": secret})
    assert [d.path for d in compare(store, public, both)] == ["build/secret/token", "src/.env"]
    assert without_private(store, both) == public


@pytest.mark.parametrize("path", ["", "/etc/x", "../x", "a/../b", ".git/config", "a/.GIT/x", "a\0"])
def test_a_path_outside_the_project_is_refused(store, file, path):
    with pytest.raises(RefusedError):
        edit(store, None, {path: file()})


@pytest.mark.parametrize("snapshot", ["0" * 40, "1" * 40, "nonsense"])
def test_an_unknown_snapshot_is_a_store_error(store, snapshot):
    with pytest.raises(StoreError):
        list_folder(store, snapshot)
