import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support.databases import Server
from support.folders import picture
from support.recording import run, run_json
from support.waiting import wait_for
from turntree.core.api import scratch as bisecting
from turntree.core.model.errors import RefusedError
from turntree.core.model.scratch import BisectRequest, Monitor

BELOW_FIVE = "test $(cat number) -lt 5"


@pytest.fixture
def line(project, root):
    """Eight checkpoints, at which the file `number` holds 0 to 7."""
    (root / ".gitignore").write_text(".venv/\nnode_modules/\nbuild/\n__pycache__/\n")
    (root / "same").write_text("always")
    (root / "src").mkdir()
    ids = []
    for number in range(8):
        (root / "number").write_text(str(number))
        (root / "src" / "counted.py").write_text(f"NUMBER = {number}\n")
        ids.append(project.checkpoint(f"number {number}").checkpoint.id)
    return ids


def bisect(project, command, notes=None, **options):
    monitor = Monitor(note=([] if notes is None else notes).append)
    return bisecting.bisect(project, BisectRequest([command], **options), monitor)


def scratch_copies():
    return list(Path(os.environ["TMPDIR"]).glob("turntree-scratch-*"))


def test_it_checks_both_ends_then_halves_and_writes_only_what_changed(line, root):
    before = picture(root, skip=())
    found = json.loads(run("bisect", "--json", "--", "sh", "-c", BELOW_FIVE).stdout)
    assert (found["first_bad"], found["tested"]) == (line[5], 5)
    assert [trial["checkpoint"] for trial in found["trials"][:2]] == [line[7], line[0]]
    assert [trial["files_written"] for trial in found["trials"]] == [4, 2, 2, 2, 2]
    assert picture(root, skip=()) == before and not scratch_copies()
    told = run("bisect", "--good", line[3], "--bad", line[6], "--", BELOW_FIVE).stdout
    assert f"turntree revert {line[5][:8]}" in told


@pytest.mark.parametrize(
    ("command", "cause"),
    [("true", "passes at"), ("exit 125", "skips"), ("no-such-program x", "fails even at")],
)
def test_an_end_that_is_not_as_claimed_is_refused(line, project, command, cause):
    with pytest.raises(RefusedError, match=cause):
        bisect(project, command)


def test_skips_are_stepped_over_and_named_if_they_hide_the_answer(line, project):
    found = bisect(project, f"grep -q [03] number && exit 125; {BELOW_FIVE}")
    assert (found.first_bad, found.skipped) == (line[5], ())
    found = bisect(project, f"grep -q [45] number && exit 125; {BELOW_FIVE}")
    assert (found.first_bad, found.skipped) == (line[6], (line[4], line[5]))


def test_a_run_that_hangs_has_failed(line, project):
    found = bisect(project, f"{BELOW_FIVE} || sleep 600", good=line[4], bad=line[5], timeout=2)
    assert (found.first_bad, found.failure.ending) == (line[5], "timed out")


def test_ctrl_c_ends_the_command_and_its_children_and_clears_up(line, sandbox):
    pid = sandbox / "pid"
    argv = ["turntree", "bisect", "--", f"sleep 600 & echo $! > {pid}; wait"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as process:
        child = psutil.Process(int(wait_for(lambda: pid.exists() and pid.read_text())))
        process.send_signal(signal.SIGINT)
        assert "Stopped" in process.stderr.read()
    wait_for(lambda: not child.is_running() or child.status() == "zombie")
    assert process.returncode == 1 and not scratch_copies()


def test_what_one_run_does_to_the_copy_does_not_reach_the_next(line, project):
    sound = "test ! -e litter && grep -q always same && test -d src || exit 125"
    harm = "touch litter; echo ALWAYS > same; rm -r src; ln -s /tmp src"
    found = bisect(project, f"{sound}; {harm}; {BELOW_FIVE}")
    assert found.first_bad == line[5]
    assert "skip" not in {trial.verdict for trial in found.trials}


def test_bytecode_from_the_same_second_is_not_trusted(line, project):
    same_second = "touch -d @1700000000 src/counted.py"
    check = f"{sys.executable} -c 'from src import counted; exit(counted.NUMBER > 4)'"
    assert bisect(project, f"{same_second}; {check}").first_bad == line[5]


def editable_environment(place, root):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", place], check=True)
    [site] = place.glob("lib/*/site-packages")
    (site / "_editable_impl_counted.pth").write_text(f"{root / 'src'}\n")
    script = place / "bin" / "check"
    script.write_text(f"#!{place}/bin/python\nimport counted\nexit(counted.NUMBER > 4)\n")
    script.chmod(0o755)


def test_dependencies_are_copies_that_point_at_the_copy(line, project, root, monkeypatch):
    editable_environment(root / ".venv", root)
    monkeypatch.setenv("PATH", f"{root}/.venv/bin:{os.environ['PATH']}")
    (root / "node_modules").mkdir()
    (root / "node_modules" / "library.js").write_text("precious")
    (root / "node_modules" / "absolute").symlink_to(root / "src")
    (root / "node_modules" / "roundabout").symlink_to(f"../../{root.name}/src")
    (root / "build").mkdir()
    before, notes = picture(root, skip=()), []
    harm = (
        "cd node_modules && echo x >> library.js && touch absolute/a roundabout/b "
        f"{root}/.venv/c || exit 125"
    )
    assert bisect(project, f"{harm}; check", notes).first_bad == line[5]
    assert picture(root, skip=()) == before
    assert notes == [
        "Copied as they are today: .venv, node_modules.",
        "Not recorded, so not in the copy: build.",
    ]


def test_an_editable_install_from_outside_is_overridden(line, project, root, sandbox):
    editable_environment(sandbox / "outside", root)
    notes = []
    assert bisect(project, f"{sandbox}/outside/bin/check", notes).first_bad == line[5]
    assert "editable install" in notes[0]


def test_a_test_written_today_can_be_taken_along(line, project, root):
    (root / "check.sh").write_text(BELOW_FIVE)
    assert bisect(project, "sh check.sh", along=["check.sh"]).first_bad == line[5]


def test_a_database_is_taken_along_with_its_wal(line, project, root):
    with Server(root / "dev.db") as server:
        server.add(3)
        server.kill()
    (root / ".gitignore").write_text("dev.db")
    count = "import sqlite3; print(*sqlite3.connect('dev.db').execute('SELECT count(*) FROM t'))"
    command = f'{sys.executable} -c "{count}" | grep -q 3 && {BELOW_FIVE}'
    assert bisect(project, command, along=["dev.db"]).first_bad == line[5]


@pytest.mark.parametrize("along", [[], ["check.sh"]])
def test_a_script_that_names_the_folder_reaches_only_the_copy(line, project, root, along):
    (root / "check.sh").write_text(f"rm {root}/same; {BELOW_FIVE}")
    command = f"if test -e check.sh; then sh check.sh; else {BELOW_FIVE}; fi"
    assert bisect(project, command, along=along).first_bad == line[5]
    assert (root / "same").exists()


def test_unsaved_changes_are_suspects_and_a_change_to_the_folder_is_told(line, project, root):
    (root / "check.sh").write_text(f"cd {root.parent}; touch {root.name}/reached; exit 1")
    notes = []
    found = bisect(project, "test ! -e check.sh || sh check.sh", notes)
    assert project.load(found.first_bad).label == "Before a bisect"
    assert "something changed reached" in notes[-1]


def test_a_shell_sees_the_checkpoint_and_its_own_git(project, root):
    subprocess.run("git init -q; echo old > a; git add a; git commit -qm one", shell=True)
    then = project.checkpoint().checkpoint.id
    subprocess.run("echo new > a; git commit -qam two", shell=True)
    before = picture(root, skip=())
    script = "cat a; git log --format=%s; git status -s; echo x > a; git commit -qam 3; exit 7\n"
    assert run("shell", then, input=script, stdin=None, status=7).stdout == "old\none\n"
    assert picture(root, skip=()) == before and not scratch_copies()


def test_shells_count_against_their_sessions_limit(project, home):
    home.create()
    home.config.write_text("[limits]\nptys_per_session = 1\n")
    then = project.checkpoint().checkpoint.id
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["turntree", "shell", then, "-c", "echo open; cat"], **pipes) as first:
        assert first.stdout.readline() == b"open\n"
        assert "ptys_per_session is 1" in run("shell", then, status=1).stderr
    run("shell", then, "-c", "true")


def test_the_demo_hides_a_bug_that_bisect_finds_and_revert_removes(sandbox):
    bakery = run("demo", "--keep", sandbox / "demo").stdout.strip()
    tests = ["python3", "-m", "unittest"]
    found = json.loads(run("bisect", "--json", "--", *tests, cwd=bakery).stdout)
    assert run_json("show", found["first_bad"], cwd=bakery)["label"] == "Edit money.py"
    run("revert", found["first_bad"], "--yes", cwd=bakery)
    subprocess.run(tests, cwd=bakery, check=True)
