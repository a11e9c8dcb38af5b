"""On a disk that ignores case and Unicode normalization, as a Mac's does."""

import os

import pytest

from support.databases import Server, add_rows, rows_in
from support.folders import picture, shell, write_files
from support.recording import run, run_json, settled_log
from turntree.core.api import Kind, Project

pytestmark = pytest.mark.caseless

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


def snap(**options):
    return run_json("checkpoint", **options)["id"]


def respell(old, new):
    """`mv` takes the two names for the same file."""
    return f"mv {old} aside; mv aside {new}"


@pytest.mark.parametrize("old, new", [("Components", "components"), (COMPOSED, DECOMPOSED)])
@pytest.mark.parametrize("ignored", [{}, {".DS_Store": "finder"}])
@pytest.mark.parametrize("command", ["restore", "restore the path", "revert"])
def test_a_folder_comes_back_under_its_old_name(root, old, new, ignored, command):
    write_files(root, {".gitignore": ".DS_Store", f"{old}/a.js": "a", f"{old}/b.js": "b"})
    write_files(root / old, ignored)
    before, then = picture(root), snap()
    shell(f"{respell(old, new)}; echo more >> {new}/b.js")
    after, now = picture(root), snap()
    arguments = {"restore": [then], "restore the path": [then, old], "revert": [now]}[command]
    assert run_json(command.split()[0], *arguments, "--yes")["kept"] == []
    assert picture(root) == before
    run("undo", "--yes")
    assert picture(root) == after
    run("redo", "--yes")
    assert picture(root) == before


def test_a_folder_that_keeps_its_new_spelling_is_listed(root):
    write_files(root, {"Components/a.js": "a"})
    snap()
    shell(respell("Components", "components"))
    renamed = snap()
    write_files(root, {"components/later.js": "later"})
    [kept] = run_json("revert", renamed, "--yes")["kept"]
    assert "Components" in kept["path"] + kept["reason"]
    assert shell("ls components") == "a.js\nlater.js\n"


def test_a_file_that_became_a_folder_of_another_spelling_is_reverted(root):
    shell("echo text > Build")
    before = picture(root)
    snap()
    shell("rm Build; mkdir build; touch build/out")
    run("revert", snap(), "--yes")
    assert picture(root) == before


def test_a_revert_that_brings_back_another_spelling_conflicts(root):
    shell("echo old > Util.js")
    snap()
    shell("rm Util.js")
    deleted = snap()
    shell("echo new > util.js")
    assert "ignores case" in run("revert", deleted, "--yes", status=1).stderr
    assert run_json("revert", deleted, "--yes", "--on-conflict", "theirs")["kept"] == []
    assert shell("ls; cat util.js") == "Util.js\nold\n"


def test_a_wal_in_another_spelling_goes_with_its_database(root):
    add_rows(root / "dev.db", 1)
    then = snap()
    with Server(root / "Dev.db") as server:
        server.add(500)
        server.kill()
    run("restore", then, "dev.db", "--yes")
    assert rows_in(root / "dev.db") == 1


def test_a_revert_takes_a_wal_in_another_spelling_for_part_of_its_database(root):
    add_rows(root / "dev.db", 1)
    snap()
    add_rows(root / "dev.db", 5)
    seeded = snap()
    with Server(root / "Dev.db") as server:
        server.add(500)
        server.kill()
    assert "it is a database" in run("revert", seeded, "--yes", status=1).stderr
    run("revert", seeded, "--on-conflict", "theirs", "--yes")
    assert rows_in(root / "dev.db") == 1


def test_an_ignore_file_counts_in_any_spelling(root):
    then = snap()
    shell("echo secret | tee secret .GitIgnore")
    assert run_json("diff", then)["added"] == [".GitIgnore"]


def test_a_files_change_of_case_is_reverted(root):
    shell("echo text > README.md")
    snap()
    shell(respell("README.md", "readme.md"))
    run("revert", snap(), "--yes")
    assert os.listdir(root) == ["README.md"]
    run("undo", "--yes")
    assert os.listdir(root) == ["readme.md"]


@pytest.mark.parametrize(
    "there, written", [("README.md", "readme.md"), (f"{COMPOSED}/a", f"{DECOMPOSED}/A")]
)
def test_a_write_under_another_spelling_is_the_agents_step(project, agent, root, there, written):
    write_files(root, {there: "old\n"})
    with agent.turn("work"):
        agent.write(written, "new\n")
    [step] = settled_log(project, Kind.STEP)
    [change] = run_json("show", step.id)["changes"]
    assert (change["path"], change["author"], change["uncertain"]) == (there, step.session, False)


def test_an_ignored_file_edited_under_another_spelling_comes_back(project, agent, root):
    write_files(root, {".gitignore": "Local.json", "Local.json": "mine"})
    with agent.turn("work"):
        agent.write("local.JSON", "theirs")
    project.restore(settled_log(project, Kind.PROMPT)[0].id)
    assert (root / "Local.json").read_text() == "mine"


@pytest.fixture
def both_makefiles(root, sandbox):
    """A checkpoint from a disk that tells the two names apart."""
    linux, bundle = sandbox / "linux", sandbox / "session.bundle"
    write_files(linux, {"Makefile": "upper", "makefile": "lower", "other": "x"})
    taken = run_json("checkpoint", cwd=linux)
    run("export", taken["session"], "--to", bundle, "--yes", cwd=linux)
    run("delete", taken["session"], "--yes", cwd=linux)
    run("import", bundle)
    return taken["id"]


def test_names_that_differ_only_in_case_are_listed_in_a_restore(root, both_makefiles):
    [kept] = run_json("restore", both_makefiles, "--files", "--yes")["kept"]
    assert kept["path"] == "makefile"
    assert "ignores case" in kept["reason"] and "Makefile" in kept["reason"]
    assert shell("ls; cat Makefile") == "Makefile\nother\nupper"
    run("restore", both_makefiles, "makefile", "--yes")
    assert shell("ls; cat makefile") == "makefile\nother\nlower"


def test_names_that_differ_only_in_case_refuse_a_fork(root, disk, both_makefiles):
    assert "ignores case" in run("fork", both_makefiles, "--to", disk / "fork", status=1).stderr
    assert not (disk / "fork").exists()


def test_a_purge_takes_every_spelling(root):
    write_files(root, {"Conf/Creds.txt": "one", "other": ""})
    first = snap()
    shell(f"{respell('Conf', 'CONF')}; echo two > conf/creds.txt")
    snap()
    done = run_json("purge", "conf/creds.txt", "--yes")
    assert (done["paths"], done["versions"]) == (["CONF/Creds.txt", "Conf/Creds.txt"], 2)
    shell(f"{respell('CONF', 'conf')}; echo three > conf/creds.txt")
    assert not any(run_json("diff", first).values())
    assert run_json("include", "conf/CREDS.txt")["held_out"] == []


def test_path_arguments_are_taken_as_the_disk_takes_them(project, agent, root):
    write_files(root, {"Src/App.py": "1\n", "Src/Gone.py": "x\n"})
    then = snap()
    with agent.turn("work"):
        agent.bash("echo 2 >> Src/App.py; rm Src/Gone.py")
    [step] = settled_log(project, Kind.STEP)
    assert [line["origin"] for line in run_json("blame", "src/app.py")] == ["before", "agent"]
    assert [each["status"] for each in run_json("history", "src/app.py")] == ["modified"]
    assert [each["status"] for each in run_json("history", "src/gone.py")] == ["removed"]
    assert [each.path for each in project.revert(step.id, paths="src/app.py").changes] == [
        "Src/App.py"
    ]
    assert [each.path for each in project.restore(then, "SRC/gone.py").changes] == ["Src/Gone.py"]


def test_a_project_is_one_however_its_folder_is_spelled(root, disk):
    shell("echo 1 > f")
    then = snap()
    shell("echo 2 > f")
    Project(disk / "PROJECT").restore(then, disk / "Project" / "f")
    assert shell("cat f") == "1\n"
    shell(respell("project", "Project"), disk)
    assert then in [each.id for each in Project(disk / "Project").log()]


def test_what_git_ignores_in_another_case_is_neither_recorded_nor_deleted(root):
    shell("git init -q; echo secrets/ > .gitignore")
    assert shell("git config core.ignoreCase") == "true\n"
    then = snap()
    write_files(root, {"Secrets/prod.txt": "hunter2"})
    assert run_json("diff", then)["added"] == []
    snap()
    shell("git init -q --bare ../remote.git")
    run("push", root.parent / "remote.git", "--yes", "--allow-secrets")
    assert "prod.txt" not in shell("git -C ../remote.git rev-list --objects --all")
    run("restore", then, "--yes")
    assert (root / "Secrets/prod.txt").read_text() == "hunter2"


def test_a_tracked_file_in_an_ignored_folder_stays_covered_when_respelled(root):
    shell("git init -q; mkdir out; echo 1 > out/Keep; git add -A; echo out > .gitignore")
    shell(respell("out/Keep", "out/keep"))
    then = snap()
    shell("echo 2 > out/keep")
    assert run_json("diff", then)["modified"] == ["out/keep"]
