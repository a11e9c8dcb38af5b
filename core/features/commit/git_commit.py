"""Running one `git commit`, with the user's terminal, environment and hooks."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from ...model.errors import CommitError
from ...processes import Process, identify
from ...text import clip
from .journal import REFLOG_ACTION, Workplace
from .repository import Repository

OnOutput = Callable[[str], None]

POLL_SECONDS = 0.05
STOP_SECONDS = 5
CAUSE_WIDTH = 200
_GITS_ERROR = re.compile(r"^fatal: (.*)\Z", re.M)
# A gc would see only the temporary index, and could prune what the user has staged.
_SETTINGS = "gc.auto=0", "maintenance.auto=false", "i18n.commitEncoding=UTF-8"
_DRAFTS = "SQUASH_MSG", "MERGE_MSG"
"""Messages for what the user has staged, which git deletes after any commit."""


def run_git_commit(
    repository: Repository,
    place: Workplace,
    message: str,
    on_start: Callable[[Process], None],
    on_output: OnOutput | None,
) -> None:
    (file := place.folder / "message").write_bytes(os.fsencode(f"{message}\n"))
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    command = ["git", *settings, "commit", "--quiet", "--cleanup=whitespace", f"--file={file}"]
    own = {"GIT_INDEX_FILE": str(place.commit_index), "GIT_REFLOG_ACTION": REFLOG_ACTION}
    drafts = {p: p.read_bytes() for name in _DRAFTS if (p := repository.folder / name).is_file()}
    # A file, since a pipe stays open for as long as anything that a hook leaves in the background.
    with tempfile.NamedTemporaryFile(prefix="turntree-") as log:
        process = subprocess.Popen(
            command,
            cwd=repository.top,
            env={**repository.git.env, **own},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            with suppress(psutil.NoSuchProcess):
                on_start(identify(psutil.Process(process.pid)))
            output = _follow(process, Path(log.name), on_output)
        finally:
            _stop(process)
            for path in (path for path in drafts if not path.exists()):
                path.write_bytes(drafts[path])
    if process.returncode:
        said = _GITS_ERROR.search(output)
        cause = f"git failed: {clip(said[1], CAUSE_WIDTH)}" if said else "a hook or git failed"
        raise CommitError(f"Nothing was committed, as {cause.rstrip('.:')}.", output=output)


def _follow(process: subprocess.Popen[bytes], log: Path, on_output: OnOutput | None) -> str:
    lines, rest, is_running = [], b"", True
    with open(log, "rb") as file:
        while is_running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
            is_running = process.returncode is None
            *whole, rest = (rest + file.read()).split(b"\n")
            for line in (*whole, *([rest] if rest and not is_running else ())):
                lines.append(line.decode(errors="replace"))
                if on_output:
                    on_output(lines[-1])
    return "\n".join(lines)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """git must not commit after its commits are taken back. A hook is left to tidy up."""
    if process.poll() is None:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
