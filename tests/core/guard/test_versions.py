"""What the log says happened, and the bytes that it can give back."""

import errno
import os
import random
import shutil
from time import time_ns
from types import SimpleNamespace

import pytest

from support.guarded import bytes_at, put
from turntree.core.guard import files, guard
from turntree.core.guard.copier import OVER_BUDGET
from turntree.core.guard.store import NOT_HELD, WRITTEN_IN_PLACE
from turntree.core.model.errors import StoreError
from turntree.core.model.guard_log import Happened, Held
from turntree.core.model.guarded import Harm, Loss

IGNORE = {".gitignore": "data/\n*.log\n"}
BIG = random.Random(0).randbytes(300_000)


@pytest.fixture
def no_reflinks(monkeypatch):
    monkeypatch.setattr(files, "reflink", lambda *_: False)


@pytest.fixture
def large(guarded_folder, no_reflinks):
    folder = guarded_folder(IGNORE | {"big": BIG}, max_file_mb=0.1)
    folder.look()
    return folder


def held(folder, path):
    return folder.store.content_of(folder.store.current(path).version).held


def test_a_growing_log_is_stored_once(guarded_folder):
    folder = guarded_folder(IGNORE | {"a.log": BIG})
    folder.look()
    stored, marks = folder.store.database.stored_bytes(), []
    for _ in range(20):
        marks.append(folder.store.mark)
        assert folder.shell("echo line >> a.log") == ()
    assert folder.store.database.stored_bytes() < stored + 100_000
    assert bytes_at(folder.store, "a.log", marks[7]) == BIG + b"line\n" * 7


def test_a_rewrite_that_is_longer_is_no_append(guarded_folder):
    folder = guarded_folder(IGNORE | {"a.log": BIG})
    folder.look()
    mark = folder.store.mark
    losses = folder.shell("printf X | dd of=a.log bs=1 seek=150000 conv=notrunc; echo >> a.log")
    assert losses == (Loss(path="a.log", harm=Harm.OVERWRITTEN, size=len(BIG)),)
    assert bytes_at(folder.store, "a.log", mark) == BIG


def test_the_same_bytes_a_rotation_and_a_move_to_a_recorded_path_are_no_loss(guarded_folder):
    folder = guarded_folder(IGNORE | {"a.log": "one", "data/b": "two", "data/c": "three"})
    folder.look()
    assert folder.shell("printf two > data/b; touch data/c") == () and not folder.store.entries()
    assert folder.shell("mv a.log b.log; echo new > a.log; mv data/c c") == ()
    moves = {e.path: e.moved_to for e in folder.store.entries() if e.happened is Happened.MOVED}
    assert moves == {"a.log": "b.log", "data/c": "c"}


def test_a_large_file_is_linked_and_outlives_deletion(large):
    mark = large.store.mark
    assert held(large, "big") is Held.LINK and large.store.database.stored_bytes() < len(BIG)
    assert large.shell("echo more >> big") == () == large.shell("chmod 0 big")
    assert large.shell("rm -f big") == (Loss(path="big", harm=Harm.DELETED, size=len(BIG) + 5),)
    large.restart()
    assert bytes_at(large.store, "big", mark) == BIG


def test_a_large_file_outlives_its_replacement_by_a_small_one(large):
    mark = large.store.mark
    (loss,) = large.shell("echo small > t; mv t big")
    assert (loss.harm, loss.lost) == (Harm.OVERWRITTEN, None)
    assert bytes_at(large.store, "big", mark) == BIG and not large.guarded()


@pytest.mark.parametrize("command", [": > big", "seq 99999 > big", "echo > big; rm big"])
def test_a_write_in_place_to_a_linked_file_is_said_to_be_lost(large, command):
    mark = large.store.mark
    large.shell("chmod 600 big")
    assert [each.lost for each in large.shell(command)] == [WRITTEN_IN_PLACE]
    with pytest.raises(StoreError, match="written in place"):
        bytes_at(large.store, "big", mark)


def test_a_large_file_that_is_named_for_a_redirect_is_copied_first(large):
    mark = large.store.mark
    large.guard.prepare(["big"], ["big"], all_files=True, seconds=600)
    assert [each.lost for each in large.shell(": > big")] == [None]
    assert bytes_at(large.store, "big", mark) == BIG


def test_many_waiting_files_are_linked_before_time_goes_on_copies(guarded_folder, monkeypatch):
    folder = guarded_folder({".gitignore": "data/", **{f"data/{n}": "x" for n in range(150)}})
    folder.look(copy=False)
    clock, copier = [1e12], folder.guard.copier

    def taking(seconds, work):
        return lambda *arguments: (clock.append(clock[-1] + seconds), work(*arguments))[1]

    monkeypatch.setattr(copier, "copy", taking(0.1, copier.copy))
    monkeypatch.setattr(copier, "link", taking(0.01, copier.link))
    with monkeypatch.context() as patch:
        patch.setattr(guard, "time", SimpleNamespace(monotonic=lambda: clock[-1], time_ns=time_ns))
        patch.setattr(guard, "_USUAL_BYTES_PER_SECOND", 10)
        folder.guard.prepare([], [], all_files=True, seconds=1)
    assert [(each.files, each.lost) for each in folder.shell("rm -r data")] == [(150, None)]


@pytest.mark.parametrize("whole_project", [False, True])
@pytest.mark.parametrize("can_link", [True, False])
def test_what_a_command_names_is_safe_though_the_time_is_up(
    guarded_folder, root, monkeypatch, whole_project, can_link
):
    folder = guarded_folder({".gitignore": "data/", **{f"data/{n}": "x" for n in range(50)}})
    folder.look(copy=False)
    if not can_link:
        monkeypatch.setattr(files, "hard_link", lambda *_: False)
        monkeypatch.setattr(folder.guard, "_can_link", lambda: False)
    folder.guard.prepare([str(root) if whole_project else "data"], [], all_files=True, seconds=0)
    assert [(each.files, each.lost) for each in folder.shell("rm -r data")] == [(50, None)]


def test_one_lost_file_in_a_deleted_folder_is_named(guarded_folder, root):
    folder = guarded_folder({".gitignore": "data/", "data/a": "a", "data/b": "b"})
    folder.look()
    (root / "data/late").write_text("late")
    folder.look(copy=False)
    losses = [(each.path, bool(each.lost)) for each in folder.shell("rm -r data")]
    assert losses == [("data/late", True), ("data/", False)]


@pytest.mark.parametrize("saved", [True, False])
def test_a_file_on_another_disk_is_held_open(guarded_folder, no_reflinks, monkeypatch, saved):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", refuse)
    folder = guarded_folder({"big": BIG}, max_file_mb=0.1)
    folder.look()
    mark = folder.store.mark
    assert held(folder, "big") is Held.DESCRIPTOR
    assert [each.lost for each in folder.shell("rm big")] == [None]
    assert bytes_at(folder.store, "big", mark) == BIG
    while saved and folder.guard.waiting:
        folder.guard.copy_waiting(0, strict=False)
    folder.restart()
    assert folder.store.version_at("big", mark).lost == (None if saved else NOT_HELD)
    assert not saved or bytes_at(folder.store, "big", mark) == BIG


@pytest.mark.parametrize("budget", [1 << 30, 1000])
def test_a_large_file_that_cannot_be_held_is_copied_if_there_is_room(
    guarded_folder, no_reflinks, monkeypatch, budget
):
    monkeypatch.setattr(files, "hard_link", lambda *_: False)
    monkeypatch.setattr(files, "may_hold_open", lambda _: False)
    folder = guarded_folder({"big": BIG}, max_file_mb=0.1, budget=budget)
    folder.look()
    mark, (loss,) = folder.store.mark, folder.shell("rm big")
    assert loss.lost == (OVER_BUDGET if budget < len(BIG) else None)
    assert loss.lost or bytes_at(folder.store, "big", mark) == BIG


def test_past_the_budget_small_files_are_copied_and_the_rest_linked(guarded_folder, no_reflinks):
    folder = guarded_folder(IGNORE | {"data/big": BIG, "data/small": "x"}, budget=len(BIG))
    folder.look()
    assert (held(folder, "data/small"), held(folder, "data/big")) == (Held.CHUNKS, Held.LINK)
    assert folder.store.current("data/big").problem == OVER_BUDGET


def test_what_there_was_no_time_to_copy_is_safe_from_deletion(guarded_folder, no_reflinks, root):
    folder = guarded_folder(IGNORE | {"data/a": BIG, "data/b": "two"})
    folder.look(copy=False)
    mark = folder.store.mark
    for path in ("data/a", "data/b"):
        folder.guard.copier.link(folder.store.current(path))
    assert [each.lost for each in folder.shell("rm data/a")] == [None]
    assert bytes_at(folder.store, "data/a", mark) == BIG
    assert held(folder, "data/b") is Held.CHUNKS and (root / "data/b").stat().st_nlink == 1


def test_what_a_running_tool_wrote_is_never_taken_for_the_earlier_version(guarded_folder, root):
    folder = guarded_folder(IGNORE | {"data/a": "old"})
    folder.look(copy=False)
    put(root, {"data/a": "new"})
    os.utime(root / "data/a", (1, 1))
    folder.guard.copy_waiting(600, strict=True)
    assert [each.lost for each in folder.shell("true")] == [files.NOT_COPIED]


def test_a_restart_copies_nothing_again_and_finds_what_went_meanwhile(guarded_folder, root):
    folder = guarded_folder(IGNORE | {"data/a": "one", "data/sub/b": "two"})
    os.utime(root / "data/a", (1, 1))
    folder.look()
    mark = folder.store.mark
    folder.restart()
    shutil.rmtree(root / "data/sub")
    folder.workspace.capture()
    folder.guard.detect()
    assert sorted(folder.guard.unlogged()) == ["data/sub", "data/sub/b"]
    folder.look()
    assert bytes_at(folder.store, "data/sub/b", mark) == b"two"


def test_dropping_a_version_frees_its_bytes_and_no_others(guarded_folder, sandbox):
    folder = guarded_folder(IGNORE | {"data/a": BIG + b"secret", "data/b": BIG})
    folder.look()
    folder.shell("rm data/a")
    (entry,) = folder.store.entries()
    folder.store.drop_versions([entry.number], "evicted")
    assert folder.store.entries()[0].before.lost == "evicted"
    assert bytes_at(folder.store, "data/b", 0) == BIG
    assert not any(b"secret" in each.read_bytes() for each in folder.store.path.glob("guard.db*"))


def on_disk(root):
    found = {}
    for above, folders, names in os.walk(root):
        for path in (os.path.join(above, name) for name in (*folders, *names)):
            name = os.path.relpath(path, root)
            if name.startswith("data/") or (name.endswith(".log") and name.count(".log") == 1):
                mode = os.lstat(path).st_mode & 0o777
                if os.path.islink(path):
                    found[name] = mode, os.fsencode(os.readlink(path))
                elif os.path.isfile(path):
                    found[name] = mode, (root / name).read_bytes()
    return found


def change_something(root, chance):
    def any_path():
        above = chance.choice(["data", "data/a", "data/a/b", "data/b", "src", "src/in", "."])
        return root / above / chance.choice(["a", "b"] if "data" in above else ["x.log", "y.log"])

    path, data = any_path(), chance.randbytes(chance.choice([0, 5, 5, 70_000]))
    action = chance.choice(["write", "write", "append", "remove", "move", "mode", "link", "wipe"])
    if action == "wipe":
        shutil.rmtree(root / chance.choice(["data", "data/a", "src", "src/in"]))
    elif action == "remove":
        path.unlink()
    elif action == "move" and path.is_file():
        path.rename(any_path())
    elif action == "move":
        (root / "data/a").rename(root / "data/b")
    elif action == "mode" and path.is_file():
        path.chmod(chance.choice([0o600, 0o755]))
    elif action == "link":
        path.symlink_to(f"/nowhere/{chance.random()}")
    elif action in ("write", "append"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab" if action == "append" else "wb") as file:
            file.write(data)


@pytest.mark.parametrize("seed", range(4))
def test_every_file_can_be_had_back_as_it_was_at_every_look(guarded_folder, root, seed):
    folder, chance, past = guarded_folder(IGNORE), random.Random(seed), []
    for _ in range(60):
        folder.look()
        past.append((folder.store.mark, on_disk(root)))
        assert folder.guarded() == past[-1][1].keys()
        if chance.random() < 0.05:
            folder.restart()
        for _ in range(chance.randint(1, 6)):
            try:
                change_something(root, chance)
            except OSError:
                continue  # the path is missing, or of the wrong kind
    for mark, expected in past:
        for path, (mode, data) in expected.items():
            version = folder.store.version_at(path, mark)
            assert (version.mode, b"".join(folder.store.read(version))) == (mode, data)
