"""Cases in which a copy could be stale or missing while it is said to be safe."""

import os
import sqlite3
from contextlib import closing

import pytest

from support.guarded import bytes_at, put
from turntree.core.guard import files
from turntree.core.guard.protection import LINKS_OUTSIDE, protection_of, survey
from turntree.core.model.config import Config
from turntree.core.model.guarded import Harm

IGNORE = {".gitignore": "data\ndev.db*\nnode_modules\n"}
BIG = b"0123456789" * 30_000


@pytest.fixture(autouse=True)
def no_reflinks(monkeypatch):
    monkeypatch.setattr(files, "reflink", lambda *_: False)


def unprotected(folder):
    return protection_of(folder.store, folder.root, Config(), folder.guard.left_out()).at_risk


def test_a_link_to_a_folder_outside_shows_as_unprotected(guarded_folder, root, sandbox):
    put(sandbox, {"elsewhere/a": "mine"})
    folder = guarded_folder(IGNORE | {"src/a": "a"})
    for name in ("data", "src/recorded", "node_modules"):
        (root / name).symlink_to(sandbox / "elsewhere")
    for name, target in {"inner": "src", "file": sandbox / "elsewhere/a", "loop": "loop"}.items():
        (root / name).symlink_to(target)
    folder.look()
    for lines in (unprotected(folder), survey(root, Config(), [], sandbox / "state").at_risk):
        assert [(each.path, each.reason) for each in lines] == [
            ("data/", LINKS_OUTSIDE),
            ("src/recorded/", LINKS_OUTSIDE),
        ]


def test_a_move_out_of_the_project_is_a_loss(guarded_folder, sandbox):
    folder = guarded_folder(IGNORE | {"data/a": "mine"})
    folder.look()
    folder.guard.add_outside([f"{sandbox}/aside"], [])
    (loss,) = folder.shell(f"mv data/a {sandbox}/aside")
    assert (loss.path, loss.harm, loss.lost) == ("data/a", Harm.DELETED, None)


def test_a_change_of_mode_just_before_a_link_is_seen(guarded_folder, root, monkeypatch):
    monkeypatch.setattr(files.access, "settles_at", lambda _: 0)
    folder = guarded_folder({"big": BIG}, max_file_mb=0.1)
    folder.look(copy=False)
    (root / "big").chmod(0o400)
    folder.guard.prepare([], [], all_files=True, seconds=600)
    folder.look()
    assert folder.store.current("big").version.mode == 0o400


def test_a_file_held_open_is_saved_if_it_went_just_before_closing(
    guarded_folder, root, monkeypatch
):
    monkeypatch.setattr(files, "hard_link", lambda *_: False)
    folder = guarded_folder({"big": BIG, "cut": BIG, "stays": BIG}, max_file_mb=0.1)
    folder.look()
    mark = folder.store.mark
    (root / "cut").write_bytes(b"")
    (root / "cut").unlink()
    (root / "big").unlink()
    folder.guard.save_before_closing()
    assert len(os.listdir(folder.store.path / "held")) == 1
    folder.restart()
    assert [(e.path, bool(e.lost)) for e in folder.shell("true")] == [("cut", True), ("big", False)]
    assert bytes_at(folder.store, "big", mark) == BIG


def test_a_commit_to_the_log_on_a_full_disk_leaves_no_stale_copy(guarded_folder, root, monkeypatch):
    folder = guarded_folder(IGNORE)
    with closing(sqlite3.connect(root / "dev.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 AS x")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        folder.look()
        monkeypatch.setattr(folder.store, "free_space", lambda: -1)
        database.execute("DELETE FROM t")
        assert [(each.path, each.lost) for each in folder.shell("true")] == [("dev.db", None)]
        assert [each.path for each in unprotected(folder)] == ["dev.db"]


def test_a_file_in_the_cloud_is_not_read_until_it_is_downloaded(guarded_folder, root, monkeypatch):
    folder = guarded_folder(IGNORE | {"data/a": "mine"})
    with monkeypatch.context() as patch:
        patch.setattr(files, "_flags_of", lambda _: files.SF_DATALESS)
        folder.look()
    (line,) = unprotected(folder)
    assert "cloud" in line.reason and not line.safe_from_deletion
    (root / "data/a").chmod(0o600)
    folder.look()
    assert not unprotected(folder)
    assert bytes_at(folder.store, "data/a", folder.store.mark) == b"mine"
