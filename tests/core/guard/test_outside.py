"""Files outside the project that a command names."""

import shutil

from support.guarded import bytes_at, put
from turntree.core.guard import outside


def name_for_a_tool(folder, *patterns, excluded=()):
    paths = outside.expand(map(str, patterns))
    folder.guard.add_outside(paths, excluded)
    folder.guard.prepare(paths, [], all_files=False, seconds=600)


def test_a_folder_is_guarded_but_for_what_is_excluded_or_rebuildable(guarded_folder, sandbox):
    other, folder = sandbox / "other", guarded_folder({})
    put(other, dict.fromkeys(["a", "sub/b", "node_modules/c", "recorded/d"], "mine"))
    folder.look()
    name_for_a_tool(folder, other, excluded=[str(other / "recorded")])
    assert folder.guarded() == {f"{other}/a", f"{other}/sub/b"}
    shutil.rmtree(other)
    assert [(each.path, each.files) for each in folder.shell("true")] == [(f"{other}/", 2)]
    folder.guard.release_outside()
    assert bytes_at(folder.store, f"{other}/sub/b", 0) == b"mine"


def test_a_redirect_through_a_symlink_guards_its_target(guarded_folder, sandbox):
    folder = guarded_folder({})
    put(sandbox, {"real": "mine"})
    (sandbox / "link").symlink_to("real")
    folder.look()
    name_for_a_tool(folder, sandbox / "link")
    assert [each.path for each in folder.shell(f"echo > {sandbox}/link")] == [f"{sandbox}/real"]


def test_files_past_the_limit_are_said_to_be_lost(guarded_folder, sandbox, monkeypatch):
    monkeypatch.setattr(outside, "MOST_FILES", 10)
    folder = guarded_folder({})
    put(sandbox, {f"other/many/{n}": "x" for n in range(20)})
    folder.look()
    name_for_a_tool(folder, sandbox / "other")
    shutil.rmtree(sandbox / "other/many")
    lost, kept = folder.shell("true")
    assert (lost.path, lost.lost) == (f"{sandbox}/other/many/", outside.TOO_MANY)
    assert kept.lost is None and 0 < kept.files < 10
