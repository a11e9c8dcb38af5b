"""Running the user's test command, and leaving nothing of it running."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ...model.scratch import Outcome, Stop, Verdict

OUTPUT_KEPT = 16_000
_POLL_SECONDS = 0.05
_VERDICTS: dict[int | None, Verdict] = {0: Verdict.PASS, 125: Verdict.SKIP}


def run_command(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], timeout: float, stop: Stop
) -> Outcome:
    started = time.monotonic()
    with tempfile.TemporaryFile() as printed:
        try:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                start_new_session=True,
            )
        except OSError as error:
            output = f"{argv[0]}: {error.strerror}"
            return Outcome(verdict=Verdict.FAIL, status=127, seconds=0, output=output)
        try:
            while process.returncode is None and time.monotonic() - started < timeout:
                stop.check()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            status = process.returncode
        finally:
            _end(process)
        printed.seek(max(0, printed.seek(0, os.SEEK_END) - OUTPUT_KEPT))
        output = printed.read().decode(errors="replace")
    verdict = _VERDICTS.get(status, Verdict.FAIL)
    seconds = round(time.monotonic() - started, 3)
    return Outcome(verdict=verdict, status=status, seconds=seconds, output=output)


def _end(process: subprocess.Popen[bytes]) -> None:
    """Kill the whole tree, or a leftover server would answer the next run with old code."""
    descendants = []
    if process.returncode is None:
        with suppress(psutil.Error):
            descendants = psutil.Process(process.pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):  # the group is already empty
        os.killpg(process.pid, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
    process.wait()
