"""`doctor --self-test`: running its steps in scratch folders, and always removing those.

The steps run in a process of their own, `python -m turntree.core.demo.self_test ROOT HOME`, which
prints a finding on each line. It stops and cleans up as soon as its input closes, so nothing is
left however its caller ends.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
import psutil

from ..model.config import load_config
from ..model.errors import TurntreeError, describe
from ..model.findings import Diagnosis, Finding, Verdict
from ..model.home import Home
from ..model.reports import OnProgress, Progress
from ..processes import identify
from ..workspace.access import remove
from ..workspace.roots import find_root

PREFIX = ".turntree-self-test-"
LIMIT_SECONDS = 120
SIZE_LIMIT_MB = 0.1
STEPS = ("scratch folder", "record", "restore", "undo", "guarded files")
STOPPING = (signal.SIGTERM, signal.SIGALRM)


def self_test(directory: Path, home: Home, progress: OnProgress = lambda _: None) -> Diagnosis:
    """Record, restore and undo on the disks of this project and data folder, changing neither."""
    root, findings = find_root(directory.resolve(), ()), list[Finding]()
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, root, home.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as tester:
        assert tester.stdout
        try:
            for line in tester.stdout:
                findings.append(msgspec.convert(json.loads(line), Finding))
                progress(Progress("Testing", len({each.check for each in findings}), len(STEPS)))
        finally:
            _, errors = tester.communicate()  # closes its input, and waits for it to clean up
    if tester.returncode:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
        message = f"It stopped early: {cause or f'exit status {tester.returncode}'}."
        findings.append(Finding("self-test", Verdict.PROBLEM, message))
    return Diagnosis.of(findings)


def main(root: Path, users: Home) -> None:
    from .self_test_steps import Steps

    def stop(number: int, _: object) -> None:
        _ignore_signals()
        late = number == signal.SIGALRM
        sys.exit(f"it took more than {LIMIT_SECONDS} seconds" if late else "it was interrupted")

    def stop_with_caller() -> None:
        os.read(0, 1)
        signal.pthread_kill(main_thread, signal.SIGTERM)

    main_thread = threading.get_ident()
    for number in STOPPING:
        signal.signal(number, stop)
    signal.alarm(LIMIT_SECONDS)
    threading.Thread(target=stop_with_caller, daemon=True).start()
    check = STEPS[0]
    with ExitStack() as cleanup:
        try:
            project = cleanup.enter_context(_scratch_beside(root)) / "project"
            # The space is as in macOS's own data folder.
            home = Home(cleanup.enter_context(_scratch_beside(users.path)) / "turntree data")
            cleanup.callback(_end_processes, home)
            _configure(home, users)
            steps = Steps(project, home)
            work = (steps.prepare, steps.record, steps.restore, steps.undo, steps.guard)
            for check, step in zip(STEPS, work, strict=True):
                for verdict, message in step():
                    _report(Finding(check, verdict, message))
        except TurntreeError as error:
            if PREFIX in (error.hint or ""):  # such as the daemon's log, which is about to go
                error.hint = None
            _report(Finding.of(check, error))
        except OSError as error:
            _report(Finding(check, Verdict.PROBLEM, describe(error)))
        finally:
            _ignore_signals()


def _report(finding: Finding) -> None:
    os.write(1, json.dumps(msgspec.to_builtins(finding)).encode() + b"\n")


def _ignore_signals() -> None:
    for number in STOPPING:
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def _scratch_beside(folder: Path) -> Iterator[Path]:
    """A new folder on the same disk: among the temporary files if they are there, else inside."""
    folder = next(each for each in (folder, *folder.parents) if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise TurntreeError(f"{folder} is not a folder that you can write to.")
    temporary = Path(tempfile.gettempdir()).resolve()
    place = temporary if temporary.stat().st_dev == folder.stat().st_dev else folder
    _remove_abandoned(place)
    scratch = place / f"{PREFIX}{os.getpid()}-{os.urandom(4).hex()}"
    try:
        scratch.mkdir(0o700)
        (scratch / ".gitignore").write_text("*\n")  # so neither git nor a checkpoint takes it
        yield scratch
    finally:
        _remove(scratch)


def _remove(scratch: Path) -> None:
    with suppress(FileNotFoundError):
        for name in sorted(os.listdir(scratch), key=lambda name: name == ".gitignore"):
            remove(scratch / name)
        scratch.rmdir()


def _remove_abandoned(place: Path) -> None:
    """Remove the user's scratch folders whose process was killed outright, as by a power cut."""
    for old in place.glob(f"{PREFIX}*"):
        named = re.fullmatch(r"(\d{1,9})-[0-9a-f]{8}", old.name.removeprefix(PREFIX))
        with suppress(FileNotFoundError):
            ours = not old.is_symlink() and old.is_dir() and old.stat().st_uid == os.geteuid()
            if named and ours and not psutil.pid_exists(int(named[1])):
                _remove(old)


def _configure(home: Home, users: Home) -> None:
    """Take over only the settings that say how to record, and never the context server."""
    recording = load_config(users).recording
    home.create()
    home.config.write_text(
        f'[recording]\nwatcher = "{recording.watcher}"\n'
        f"hook_deadline_seconds = {recording.hook_deadline_seconds}\n"
        f"max_file_mb = {SIZE_LIMIT_MB}\n"
        f"[daemon]\nidle_seconds = {LIMIT_SECONDS}\n"
    )


def _end_processes(home: Home) -> None:
    """End any hook that is under way, and then the scratch folder's own daemon."""
    os.killpg(os.getpid(), signal.SIGTERM)
    for process in psutil.process_iter():
        with suppress(psutil.Error):  # it has ended, or is another user's
            if process.cmdline()[-2:] == ["turntree.core.daemon", str(home.path)]:
                daemon = identify(process)
                process.kill()
                daemon.wait(LIMIT_SECONDS)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Home(Path(sys.argv[2])))
