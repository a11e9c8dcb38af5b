"""`review reject` takes out the agent's lines alone, and the agent is told."""

import os
import sqlite3
from contextlib import closing

import pytest

from support.recording import run, run_json
from turntree.core.api import RefusedError, review
from turntree.core.api.reject import reject, unreject
from turntree.core.model.review import Part

SERVER = [{"id": "server", "type": "shell", "status": "running"}]
LINES = [f"line {number}\n" for number in range(1, 41)]


def text(**changed):
    return "".join(changed.get(f"n{n}", line) for n, line in enumerate(LINES, 1))


def tree(root):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.stat().st_mode, path.is_file() and path.read_bytes()

    return {str(path.relative_to(root)): describe(path) for path in root.rglob("*")}


def hunk_ids(project):
    return [hunk.id for file in project.review().files for hunk in file.hunks]


def test_one_hunk_goes_and_the_users_edits_stay_through_undo_and_redo(project, agent, root):
    file = root / "a.py"
    file.write_text(text())
    with agent.turn("change two"):
        agent.write("a.py", text(n5="bad idea\n", n30="good idea\n"))
    file.write_text("mine\n" + file.read_text())
    first, second = hunk_ids(project)

    assert "write  a.py" in run("review", "reject", "--hunk", first, "--dry-run").stdout
    assert "no terminal" in run("review", "reject", "--hunk", first, status=1).stderr
    assert "bad idea" in file.read_text()
    done = run_json("review", "reject", "--hunk", first[:6], "--yes")
    assert [each["path"] for each in done["changes"]] == ["a.py"] and done["waiting"] is None
    assert file.read_text() == "mine\n" + text(n30="good idea\n")
    assert hunk_ids(project) == [second]

    file.write_text(file.read_text() + "later\n")
    project.undo()
    assert file.read_text() == "mine\n" + text(n5="bad idea\n", n30="good idea\n") + "later\n"
    assert hunk_ids(project) == [first, second]
    project.redo()
    assert file.read_text() == "mine\n" + text(n30="good idea\n") + "later\n"
    assert hunk_ids(project) == [second]

    assert "a.py:6: took out `bad idea`, and put back `line 5`" in agent.begin("go on")
    agent.finish()
    project.undo()
    assert "your changes are back in: a.py" in agent.begin("again")
    agent.finish()
    assert agent.begin("and again") == ""


def test_every_kind_of_change_is_taken_out_exactly(project, agent, root):
    for name in ("moved", "edited-and-moved", "gone/deep/file", "script", "to-link", "case", *"xy"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("".join(f"{name} {line}" for line in LINES))
    (root / "image").write_bytes(b"\0old")
    (root / "link").symlink_to("script")
    (root / "users-empty").mkdir()
    (root / ".gitignore").write_text(".env\n")
    (root / ".env").write_text("KEY=old-secret\n")
    (root / ".env").chmod(0o600)
    (root / os.fsdecode(b"caf\xe9")).write_text("no newline")
    before = tree(root)
    with agent.turn("all kinds"):
        agent.bash("mkdir made")
        agent.write("made/deep/one", "1\n")
        agent.write("made/two", "2\n")
        agent.bash("touch users-empty/empty; mkdir to; mv moved to/; rm -r gone; chmod +x script")
        agent.bash("mv edited-and-moved renamed; sed -i 3d renamed; ln -sfn image link")
        agent.bash(r"printf '\0new' >image; rm to-link; ln -s x to-link; printf ' 2' >>caf*")
        agent.write(".env", "KEY=new-secret\n")
        agent.bash("mv case Case")
    after = tree(root)

    project.reject("made/deep")
    assert not (root / "made/deep").exists() and (root / "made/two").exists()
    assert project.reject().kept == ()
    assert tree(root) == before and project.review().files == ()
    project.undo(), project.undo()
    assert tree(root) == after
    project.redo(), project.redo()
    assert tree(root) == before

    notice = agent.begin("next")
    assert ".env:1: took out 1 line, and put back 1 line" in notice and "secret" not in notice
    assert "made/two: the file was deleted" in notice and "rename to to/moved was undone" in notice

    agent.bash("mv x z")
    agent.bash("mv y x")  # one rejected rename frees the name that the other needs
    agent.finish()
    assert project.reject().kept == () and tree(root) == before
    assert project.review().files == ()
    project.undo()
    assert [(x.old_path, x.path) for x in project.review().files] == [("y", "x"), ("x", "z")]


def test_a_file_that_took_the_name_is_never_overwritten(project, agent, root):
    for name in ("old", "deleted", "was-a-file", "other"):
        (root / name).write_text("".join(f"{name} {line}" for line in LINES))
    with agent.turn("move and delete"):
        agent.bash("mv old new; rm deleted was-a-file; echo more >>other")
    for name in ("old", "deleted", "was-a-file/inside"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("mine\n")
    before = tree(root)
    assert "taken the name old" in run("review", "reject", "new", "--yes", status=1).stderr
    done = run_json("review", "reject", "--yes")
    assert [each["path"] for each in done["changes"]] == ["other"]
    assert {"new", "deleted", "was-a-file"} == {each["path"] for each in done["kept"]}
    assert tree(root) | {"other": None} == before | {"other": None}


def test_a_database_is_not_parted_from_its_log(project, agent, root):
    with closing(sqlite3.connect(root / "app.db")) as database:
        database.execute("CREATE TABLE t (x)")
    with agent.turn("write"):
        agent.bash(r"printf '\0' >>app.db; printf '\0log' >app.db-wal")
    before = tree(root)
    with pytest.raises(RefusedError, match="database with a log"):
        project.reject("app.db")
    assert tree(root) == before


def test_what_may_be_the_users_stays_unless_asked_for(project, agent, root):
    agent.begin("serve")
    agent.write("certain", "1\n")
    agent.finish(background_tasks=SERVER)
    for name in ("one", "two"):
        (root / name).write_text(f"{name}\n")
    agent.begin("more")
    agent.finish(background_tasks=SERVER)

    done = project.reject()  # a server that never ends does not make it wait
    assert done.uncertain == tuple(each.path for each in done.kept) == ("one", "two")
    assert set(tree(root)) == {"one", "two"}
    assert "--uncertain" in run("review", "reject", "one", "--yes", status=1).stderr
    project.reject(hunks=hunk_ids(project)[0])
    assert set(tree(root)) == {"two"}
    run("review", "reject", "--uncertain", "--yes")
    assert tree(root) == {}


def test_many_rejections_are_all_told_and_each_is_undone_by_its_id(project, agent, root):
    with agent.turn("many"):
        agent.bash("for n in 1 2 3 4 5 6 7 8; do echo text $n >f$n; done; seq 3 >lines")
    *whole, lines = hunk_ids(project)
    done = [reject(project, parts=[Part(each)]) for each in whole]
    with pytest.raises(RefusedError, match="not turntree's last change"):
        unreject(project, done[0].rejection)
    unreject(project, done[-1].rejection)
    review.read(project)
    last = reject(project, parts=[Part(lines, (1,))])
    assert (root / "lines").read_text() == "1\n3\n"
    (root / "lines").write_text("rewritten\n")
    with pytest.raises(RefusedError, match="changed since"):
        unreject(project, last.rejection)
    assert set(tree(root)) == {"f8", "lines"}
    notice = agent.begin("next")
    assert all(f"f{n}:" in notice for n in range(1, 8)) and "f8" not in notice
