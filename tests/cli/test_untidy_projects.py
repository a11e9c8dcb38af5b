"""What restores and diffs make of other version control, large files, links and a slow start."""

import os

import pytest

from support.folders import shell
from support.recording import run, run_json, settled_log
from support.traps import Traps
from support.waiting import wait_for
from turntree.core.api import Kind
from turntree.core.demo.agent import ScriptedAgent

HG = "hg --config ui.username=test"


def snap():
    return run_json("checkpoint")["id"]


@pytest.mark.slow
def test_mercurial_keeps_its_commits(root):
    shell(f"hg init; echo 1 > f; {HG} commit -Aqm first")
    then = snap()
    shell(f"echo 2 > f; {HG} commit -qm second")
    done = run_json("restore", then, "--yes")
    assert ([each["path"] for each in done["changes"]], done["kept"]) == (["f"], [])
    assert shell("hg verify -q; hg log -T '{desc} '; cat f") == "second first 1\n"


@pytest.mark.parametrize("folder", [".hg", ".jj", ".svn", "vendor/lib/.hg"])
def test_other_version_controls_folders_are_left_alone(root, folder):
    shell(f"mkdir -p {folder}/store; echo 1 | tee f {folder}/store/head")
    then = snap()
    shell(f"echo 2 | tee f {folder}/store/head {folder}/store/second")
    run("restore", then, "--yes")
    assert shell(f"cat f {folder}/store/*") == "1\n2\n2\n"


@pytest.mark.parametrize("ignored", ["", ".svn/"])
def test_the_files_beside_other_version_controls_folder_are_restored(root, ignored):
    shell(f"echo '{ignored}' > .gitignore; mkdir -p lib/.svn; echo 1 | tee lib/a lib/b lib/.svn/db")
    then = snap()
    shell("echo 2 | tee lib/a lib/new; rm lib/b")
    assert run_json("restore", then, "--yes")["kept"] == []
    assert shell("cat lib/*") == "1\n1\n"


def test_a_bare_repository_keeps_its_commits(root):
    push = "git commit -q --allow-empty -m {}; git push -q backup.git HEAD:main"
    shell(f"git init -q; git init -q --bare backup.git; {push.format('first')}")
    then = snap()
    shell(push.format("second"))
    assert [each["path"] for each in run_json("restore", then, "--yes")["kept"]] == ["backup.git"]
    assert shell("git -C backup.git log --format=%s main") == "second\nfirst\n"
    shell("rm -r backup.git/objects/* backup.git/refs/*")
    run("restore", then, "--yes")
    assert shell("git -C backup.git log --format=%s main") == "first\n"


def test_a_file_that_grows_past_the_limit_shows_as_too_large(project, agent, root):
    (root / "data.csv").write_text("a\nb\n")
    before = snap()
    with agent.turn("fill it"):
        agent.bash("truncate -s 51M data.csv")
    [step] = settled_log(project, Kind.STEP)
    assert (step.files_changed, step.files_deleted, step.lines_removed) == (1, 0, 0)
    summary = run_json("diff", before, step.id)
    assert summary["removed"] == []
    assert summary["skipped"] == [{"path": "data.csv", "reason": "larger than 50 MB"}]
    assert run("diff", before, "--names").stdout == "S data.csv (larger than 50 MB)\n"
    patch = run("diff", before)
    assert (patch.stdout, "data.csv  larger than 50 MB" in patch.stderr) == ("", True)
    shown = run("show", step.id).stdout
    assert "S data.csv" in shown and "larger than 50 MB" in shown and "deleted" not in shown
    assert [each["status"] for each in run_json("history", "data.csv")] == ["skipped"]
    shell("echo small > data.csv; echo 1 > other")
    series = run_json("export", f"{before}..{snap()}", "--to", "../s.patch", "--yes")
    assert series["left_out"] == summary["skipped"]
    assert "b/data.csv" not in (root.parent / "s.patch").read_text()


@pytest.mark.parametrize("command", ["restore", "revert"])
def test_the_preview_says_that_a_hard_link_will_break(root, command):
    shell("echo 1 > a; ln a b")
    then = snap()
    shell("echo 2 >> a")
    target = then if command == "restore" else snap()
    assert "breaks the hard link of a, b" in run(command, target, "--dry-run").stdout


def test_a_first_scan_that_races_the_agent_saves_small_untracked_files_first(
    project, root, home, sandbox
):
    shell("git init -q; mkdir src; echo old > src/old.py; git add -A; git commit -qm one")
    shell("echo new > src/new.py; mkdir assets video")
    for number in range(20):
        (root / ("assets", "video", ".")[number % 3] / f"{number}.bin").write_bytes(
            os.urandom(16) * (1 << 17)
        )
    home.create()
    home.config.write_text("[recording]\nhook_deadline_seconds = 0.5\n")
    with Traps(home, sandbox) as traps:
        agent = ScriptedAgent(root, home)
        # The scan is held up at its third file until the agent has done its damage.
        with traps.armed("stall", ("capture.file", 3)):
            agent.hook("SessionStart", source="startup")
            wait_for(lambda: traps.sprung(("capture.file", 3)), "the first scan")
            agent.begin("tidy up")
            agent.bash("rm -rf src")
        agent.finish()
        project.restore(settled_log(project, Kind.PROMPT)[0].id, ["src"])
    assert shell("cat src/new.py src/old.py") == "new\nold\n"
