"""A restore overwrites only what it has stored, and deletes only what the target would hold."""

import os
import stat

import pytest

from support.folders import kept, picture, without_private
from turntree.core import stages
from turntree.core.model.errors import NotFoundError, RefusedError, StoreError
from turntree.core.model.files import Entry, EntryKind
from turntree.core.objects.snapshots import edit, entry_at
from turntree.core.workspace.folder import Target

BIG = b"x" * 20_000


def text(project, path):
    return (project.root / path).read_text()


def test_a_folder_ignored_since_stays_and_is_listed(project):
    snapshot = project.snap()
    project.write({".gitignore": "data/\n*.db\n", "data/x": "precious", "y.db": "too"})
    applied = project.restore(snapshot)
    assert kept(applied) == ["data/x", "y.db"]
    assert set(project.picture()) == {"data", "data/x", "y.db"}


@pytest.mark.parametrize(
    "rules",
    [".gitignore", "sub/.gitignore", ".git/info/exclude", "~/.config/git/ignore", "~/chosen"],
)
@pytest.mark.parametrize("pattern", ["notes.txt", "*"])
def test_a_file_ignored_at_the_target_stays_once_the_rule_is_gone(project, rules, pattern):
    project.shell("git init -q; mkdir -p sub ~/.config/git; echo mine > sub/notes.txt")
    if rules == "~/chosen":
        project.shell("git config --global core.excludesFile '~/chosen'")
    project.shell(f"echo '{pattern}' > {rules}")
    snapshot = project.snap()
    assert "sub/notes.txt" not in project.files(snapshot)
    project.shell(f"rm {rules}")
    assert "sub/notes.txt" in project.files()
    assert kept(project.restore(snapshot)) == ["sub/notes.txt"]
    assert text(project, "sub/notes.txt") == "mine\n"


def test_a_file_added_by_force_since_stays(project):
    project.shell("git init -q; echo '*.log' > .gitignore; echo mine > a.log")
    snapshot = project.snap()
    project.shell("git add -f a.log")
    assert kept(project.restore(snapshot)) == ["a.log"]


@pytest.mark.parametrize("before", ["true", "mkdir lib", "mkdir lib; echo other > lib/f"])
def test_a_repository_cloned_since_stays_whole(project, before):
    project.shell("git init -q ../up; cd ../up; echo 1 > f; git add f; git commit -qm one")
    project.shell(before)
    snapshot = project.snap()
    project.shell("rm -rf lib; git clone -q ../up lib; echo wip > lib/g")
    clone = picture(project.root, skip=())
    assert kept(project.restore(snapshot)) == ["lib"]
    assert picture(project.root, skip=()) == clone


def test_a_path_named_inside_a_new_repository_is_restored_but_nothing_is_deleted(project):
    project.write({"app/f": "old"})
    snapshot = project.snap()
    project.shell("git init -q app; echo new > app/f; echo new > app/g")
    assert kept(project.restore(snapshot, paths=("app",))) == ["app/g"]
    assert text(project, "app/f") == "old"


@pytest.mark.parametrize("change", ["head -c 20000 /dev/zero > f", "echo f >.gitignore; echo 2 >f"])
def test_a_file_that_is_no_longer_covered_is_saved_before_it_is_overwritten(project, change):
    project.write({"f": "1"})
    snapshot = project.snap()
    project.shell(change)
    assert "f" not in project.files()
    after = project.picture()
    applied = project.restore(snapshot)
    assert text(project, "f") == "1"
    project.undo(applied)
    assert project.picture() == after


def test_undo_takes_away_what_a_restore_put_into_an_ignored_folder(project):
    project.write({"out/a": "1", "out/sub/b": "1"})
    snapshot = project.snap()
    project.shell("echo out > .gitignore; rm -r out/sub; echo 2 > out/a; echo mine > out/c")
    after = project.picture()
    applied = project.restore(snapshot)
    assert (text(project, "out/sub/b"), kept(applied)) == ("1", ["out/c"])
    project.undo(applied)
    assert project.picture() == after


def test_a_file_too_large_on_either_side_stays(project):
    project.write({"shrinks": BIG})
    snapshot = project.snap()
    project.write({"shrinks": "small", "new/big": BIG, "new/small": "x"})
    applied = project.restore(snapshot)
    assert kept(applied) == ["new/big", "shrinks"]
    assert set(project.picture()) == {"new", "new/big", "shrinks"}


def test_a_file_too_large_even_to_rescue_is_not_overwritten(project):
    project.write({"f": "1"})
    snapshot = project.snap()
    os.truncate(project.root / "f", 1 << 30)
    assert kept(project.restore(snapshot)) == ["f"]
    assert (project.root / "f").stat().st_size == 1 << 30


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_linked_worktree_is_untouched(project, when):
    project.shell("git init -q; echo 1 > f; git add f; git commit -qm one")
    project.shell("git worktree add -q wt" if when == "before" else "mkdir wt; echo 0 > wt/f")
    snapshot = project.snap()
    project.shell("test -e wt/.git || { rm -r wt; git worktree add -q wt; }; echo 2 | tee f wt/f")
    assert project.files() == {"f": b"2\n"}
    assert kept(project.restore(snapshot)) == ["wt"]
    assert (text(project, "f"), text(project, "wt/f")) == ("1\n", "2\n")


@pytest.mark.parametrize("rule_then", ["", ".env"])
def test_a_local_env_survives_an_imported_checkpoint(project, rule_then):
    project.write({".gitignore": rule_then})
    imported = without_private(project.store, project.snap())
    project.write({".gitignore": ".env", ".env": "KEY=1"})
    assert kept(project.restore(imported)) == [".env"]
    assert text(project, ".env") == "KEY=1"


def test_a_file_put_on_the_keep_list_since_stays(project):
    project.write({".gitignore": "*.pem", "a.pem": "key"})
    snapshot = project.snap()
    project.reopen(keep=("*.pem",))
    assert kept(project.restore(snapshot)) == ["a.pem"]


def test_undo_brings_back_what_the_user_wrote_after_the_last_checkpoint(project):
    project.write({"f": "v1"})
    snapshot = project.snap()
    project.write({"f": "v2"})
    project.undo(project.restore(snapshot))
    assert text(project, "f") == "v2"


@pytest.mark.parametrize("lost", ["blob", "tree", "snapshot", "damaged blob"])
def test_a_target_with_missing_objects_is_refused_before_any_write(project, lost):
    project.write({"a": "1", "d/z": "lost"})
    snapshot = project.snap()
    project.write({"a": "2", "d/z": "2"})
    name = {"tree": ":files/d", "snapshot": ""}.get(lost, ":files/d/z")
    victim = project.shell(f"git -C {project.store.path} rev-parse {snapshot}{name}").strip()
    os.unlink(project.store.loose_file(victim))
    if lost == "damaged blob":
        project.store.write_loose(victim, "blob", b"other bytes")
    project.store.reopen()
    before = project.picture()
    with pytest.raises(StoreError):
        project.restore(snapshot)
    assert project.picture() == before


@pytest.mark.parametrize("damage", [os.unlink, lambda file: os.truncate(file, 5)])
def test_a_copy_that_the_store_lost_is_stored_again_before_the_file_goes(project, damage):
    snapshot = project.snap()
    project.write({"f": "only copy"})
    plan = project.plan(snapshot)
    damage(project.store.loose_file(entry_at(project.store, plan.safety, "f").blob))
    project.undo(project.apply(plan))
    assert text(project, "f") == "only copy"


@pytest.mark.parametrize("ignored", [False, True])
def test_a_symlink_to_the_outside_is_replaced_and_never_followed(project, disk, ignored):
    project.write({"d/f": "inside", "../outside/f": "outside", "../outside/g": "outside"})
    snapshot, outside = project.snap(), picture(disk / "outside")
    project.shell("rm -r d; ln -s ../outside d" + "; echo d > .gitignore" * ignored)
    applied = project.restore(snapshot, paths=("d/f",))
    assert (picture(disk / "outside"), text(project, "d/f")) == (outside, "inside")
    project.undo(applied)
    assert os.readlink(project.root / "d") == "../outside"


def test_a_symlink_that_appears_after_the_plan_is_not_followed_either(project, disk):
    project.write({"a": "1", "d/f": "1", "../outside/f": "outside"})
    snapshot = project.snap()
    project.write({"a": "2", "d/f": "2"})
    plan = project.plan(snapshot)
    project.shell("rm -r d; ln -s ../outside d")
    before = project.picture()
    with pytest.raises(RefusedError, match="as it was"):
        project.apply(plan)
    assert (project.picture(), text(project, "../outside/f")) == (before, "outside")


def test_a_file_linked_from_outside_keeps_its_bytes_there(project):
    project.write({"f": "1"})
    snapshot = project.snap()
    project.shell("echo 2 > f; ln f ../twin")
    project.restore(snapshot)
    assert text(project, "../twin") == "2\n"


def test_a_pipe_in_the_way_stays_and_the_rest_is_restored(project):
    project.write({"f": "1", "d/f": "1", "other": "1"})
    snapshot = project.snap()
    project.shell("rm -r f d other; mkfifo f d new")
    assert kept(project.restore(snapshot)) == ["d", "f", "new"]
    assert stat.S_ISFIFO((project.root / "f").lstat().st_mode)
    assert text(project, "other") == "1"


def test_a_folder_with_ignored_files_is_not_removed_for_a_file_or_for_nothing(project):
    project.write({".gitignore": "*.o", "was-file": "1"})
    snapshot = project.snap()
    project.shell("rm was-file; mkdir was-file new; touch was-file/a.o new/a.o new/a.c")
    assert kept(project.restore(snapshot)) == ["new/a.o", "was-file"]
    assert set(project.picture()) == {".gitignore", "was-file", "was-file/a.o", "new", "new/a.o"}


@pytest.mark.parametrize("moment", ["restore.journalled", "restore.staged"])
def test_what_changes_between_plan_and_write_is_saved_first(project, monkeypatch, moment):
    project.write({"edited": "1", "deleted": "1"})
    snapshot, before = project.snap(), project.picture()
    project.shell("echo 2 > edited; rm deleted; mkdir new; echo 2 > new/a")
    plan, late = project.plan(snapshot), {}

    def interfere(stage):
        if stage == moment:
            project.write({"edited": "late", "deleted": "late", "new/a": "late", "new/b/c": "late"})
            late.update(picture(project.root, skip=[p.name for p in project.root.glob(".turnt*")]))

    monkeypatch.setattr(stages, "observer", interfere)
    applied = project.apply(plan)
    monkeypatch.undo()
    assert project.picture() == before
    assert project.store.held()[project.hold] == applied.safety != plan.safety
    project.undo(applied)
    assert project.picture() == late


@pytest.mark.parametrize("arrival", ["git init -q new", "mkfifo new/pipe"])
def test_a_late_arrival_that_cannot_be_saved_calls_the_restore_off(project, arrival):
    project.write({"a": "1"})
    snapshot = project.snap()
    project.write({"a": "2", "new/f": "2"})
    plan = project.plan(snapshot)
    project.shell(arrival)
    before = picture(project.root, skip=())
    with pytest.raises(RefusedError, match="as it was"):
        project.apply(plan)
    assert picture(project.root, skip=()) == before


def test_a_write_in_the_instant_between_the_two_renames_survives(project, monkeypatch):
    project.write({"f": "1"})
    snapshot = project.snap()
    project.write({"f": "2"})
    write = {"restore.displaced": {"f": "3"}}
    monkeypatch.setattr(stages, "observer", lambda stage: project.write(write.get(stage, {})))
    with pytest.raises(RefusedError, match="another program"):
        project.restore(snapshot)
    assert sorted(project.files().values()) == [b"2", b"3"]


def test_chosen_paths_are_restored_and_no_others(project):
    project.write({"a": "1", "d/b": "1", "d/c": "1", "dd": "1", "gone/e": "1", "gone/f": "1"})
    snapshot = project.snap()
    project.shell("echo -n 2 | tee a d/b d/new dd; rm -r d/c gone; mkdir n; touch n/x")
    plan = project.plan(snapshot, paths=("./d/", "gone/e", "n/x"))
    project.apply(plan)
    assert project.files() == {"a": b"2", "d/b": b"1", "d/c": b"1", "dd": b"2", "gone/e": b"1"}
    assert project.snap() == plan.result
    assert not (project.root / "n").exists()


def test_a_preview_changes_nothing(project):
    snapshot = project.snap()
    project.write({"a": "1"})
    before = project.picture(), project.root.stat().st_mtime_ns
    plan = project.workspace.plan(Target(snapshot), full=False)
    assert [(change.path, change.new) for change in plan.changes] == [("a", None)]
    assert (project.picture(), project.root.stat().st_mtime_ns) == before


def test_a_path_on_neither_side_is_not_found(project):
    with pytest.raises(NotFoundError, match="typo"):
        project.plan(project.snap(), paths=("typo",))


@pytest.mark.parametrize("path", ["../x", "/etc/hostname", ".git/config", "a/../../x", "a/.git"])
def test_a_path_that_leaves_the_root_or_enters_git_is_refused(project, path):
    file = Entry(EntryKind.FILE, project.store.write_blob(b"x"))
    with pytest.raises(RefusedError):
        project.plan(project.snap(), paths=(path,))
    with pytest.raises(RefusedError):
        project.plan(project.snap(), overrides={path: file})


@pytest.mark.parametrize("name", [b"..", b".git", b"../x", b"a/b"])
def test_a_tree_from_elsewhere_cannot_smuggle_such_a_path_in(project, name):
    store = project.store
    files = store.write_tree([(b"100644", name, bytes.fromhex(store.write_blob(b"x")))])
    with pytest.raises((RefusedError, StoreError)):
        project.plan(store.write_tree([(b"40000", b"files", bytes.fromhex(files))]))


def test_a_restore_never_writes_into_a_data_folder(project):
    project.excluded = [project.root / "agent"]
    project.reopen()
    project.write({"agent/transcript": "now"})
    file = Entry(EntryKind.FILE, project.store.write_blob(b"then"))
    target = edit(project.store, None, {"agent/transcript": file})
    assert kept(project.restore(target)) == ["agent"]
    assert text(project, "agent/transcript") == "now"
