"""`doctor --self-test`: that it passes, that it can fail, and that it leaves nothing."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager

import psutil
import pytest
from msgspec.structs import astuple

from support.isolation import has_own_mounts
from support.recording import run, run_json, settled_log
from support.waiting import wait_for
from turntree.core.api.doctor import self_test
from turntree.core.demo import self_test_steps
from turntree.core.demo.self_test import PREFIX
from turntree.core.model.errors import TurntreeError
from turntree.core.model.home import Home
from turntree.core.protocol.client import stop_daemon


def everything_in(folder):
    return sorted(folder.rglob("*"))


def processes_in(sandbox):
    """The self-test's own processes, which all name its scratch folder or this sandbox."""
    commands = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    return [c for c in commands if f"{sandbox}/" in c and ("self_test" in c or PREFIX in c)]


@contextmanager
def own_disk(folder, options="size=20m"):
    if not has_own_mounts():
        pytest.skip("mounting a disk needs root")
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)
    os.chdir(folder)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_it_passes_and_leaves_nothing(root, sandbox):
    ignored_everywhere = sandbox / "home" / ".config" / "git" / "ignore"
    ignored_everywhere.parent.mkdir(parents=True)
    ignored_everywhere.write_text("data/\n*.txt\n")
    before = everything_in(sandbox)
    found = run_json("doctor", "--self-test")
    assert found["ok"] and not found["problems"]
    assert [(each["check"], each["verdict"]) for each in found["findings"]] == [
        (check, "ok")
        for check in ("scratch folder", "record", "restore", "undo", *["guarded files"] * 2)
    ]
    assert "Here those are kept as" in found["findings"][-1]["message"]
    assert (everything_in(sandbox), processes_in(sandbox)) == (before, [])


def test_on_a_disk_of_its_own_it_stays_out_of_the_projects_timeline(root, home, project):
    with own_disk(root):
        subprocess.run(["git", "init", "-q"], check=True)
        (root / "a.txt").write_text("a")
        first = project.checkpoint().checkpoint

        def look_meanwhile(_):
            taken = project.checkpoint()
            looks.append((taken.skipped, *astuple(project.diff(first.id, taken.checkpoint.id))))
            assert PREFIX not in subprocess.getoutput("git status --porcelain")

        looks = []
        found = self_test(root, home, look_meanwhile)
        assert found.ok
        assert [any(look) for look in looks] == [False] * 6
        assert f"{root}/{PREFIX}" in found.findings[0].message
        assert sorted(os.listdir(root)) == [".git", "a.txt"]
        assert {each.kind for each in settled_log(project)} == {"manual"}
        stop_daemon(home)


@pytest.mark.parametrize(
    ("options", "cause"), [("ro", "not a folder that you can write to"), ("size=16k", "No space")]
)
def test_a_disk_that_cannot_be_written_fails_it(root, sandbox, options, cause):
    with own_disk(root, options):
        done = run("doctor", "--self-test", status=1)
        assert cause in done.stdout and "work on this disk" not in done.stdout
        assert everything_in(root) == everything_in(sandbox / "tmp") == []


def test_a_hook_that_cannot_meet_its_deadline_fails_it(root, home, sandbox):
    home.create()
    home.config.write_text("[recording]\nhook_deadline_seconds = 0.000001\n")
    [problem] = json.loads(run("doctor", "--self-test", "--json", status=1).stdout)["problems"]
    assert problem["check"] == "record" and "did not answer in time" in problem["message"]
    assert (everything_in(sandbox / "tmp"), everything_in(home.path)) == ([], [home.config])


def test_a_restore_that_is_not_exact_fails_it(root, home, monkeypatch):
    steps = self_test_steps.Steps(root / "scratch", home)
    list(steps.prepare())
    list(steps.record())
    call = self_test_steps.Access.call

    def call_and_spoil(access, request):
        done = call(access, request)
        (access.root / "main.py").write_bytes(b"limit = 2\r\n")
        (access.root / "run.sh").chmod(0o644)
        (access.root / "empty").rmdir()
        return done

    monkeypatch.setattr(self_test_steps.Access, "call", call_and_spoil)
    wrong = "empty is missing, main.py has other bytes.* run.sh is -rw-r--r--, not -rwxr-x---"
    with pytest.raises(TurntreeError, match=wrong):
        list(steps.restore())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_it_leaves_nothing_when_interrupted(root, sandbox, number):
    before = everything_in(sandbox)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["turntree", "doctor", "--self-test"], **pipes) as command:
        wait_for(lambda: list(sandbox.glob(f"tmp/{PREFIX}*/*/turntree.db")), "the recording")
        command.send_signal(number)
        said, errors = command.communicate()
    assert command.returncode and not said and "Traceback" not in errors
    if number == signal.SIGKILL:
        wait_for(lambda: not processes_in(sandbox), "the clean-up")
    assert (everything_in(sandbox), processes_in(sandbox)) == (before, [])


def test_it_removes_what_a_power_cut_left_and_nothing_else(root, sandbox):
    with subprocess.Popen(["true"]) as ended:
        pass
    names = f"{PREFIX}{ended.pid}-0a1b2c3d", f"{PREFIX}{os.getpid()}-0a1b2c3d", f"{PREFIX}notes"
    for name in names:
        (sandbox / "tmp" / name / "project").mkdir(parents=True)
    assert self_test(root, Home.default()).ok
    assert set(os.listdir(sandbox / "tmp")) == set(names[1:])


def test_it_does_not_go_with_fix(root):
    assert "repairs nothing" in run("doctor", "--self-test", "--fix", status=2).stderr
