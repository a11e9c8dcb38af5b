"""The helper processes that share the `stat` calls of a large folder's sweep or first scan."""

import logging
import marshal
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from . import stat_helper
from .stat_helper import Job

LEAST_FILES = 10_000
"""Fewer files than this take so little time that helpers are not worth their memory."""
MOST_HELPERS = 4

T = TypeVar("T")


class StatPool:
    def __init__(self) -> None:
        self._helpers: list[subprocess.Popen[bytes]] = []

    def run(
        self, task: Callable[[bytes, list[Job]], list[T]], root: bytes, jobs: list[Job], files: int
    ) -> list[T]:
        """Call one of `stat_helper`'s functions, for a folder that has this many files in all."""
        count = min(os.cpu_count() or 1, MOST_HELPERS)
        if files >= LEAST_FILES and count > 1:
            try:
                return self._share(task.__name__, root, jobs, count)
            except (OSError, EOFError, ValueError) as error:
                logging.warning("A scan's helper failed, so the daemon does its work: %r", error)
                self.close()
        return task(root, jobs)

    def close(self) -> None:
        while self._helpers:
            with suppress(BrokenPipeError), self._helpers.pop() as helper:
                helper.kill()

    def _share(self, task: str, root: bytes, jobs: list[Job], count: int) -> list[Any]:
        command, pipe = [sys.executable, "-I", "-S", stat_helper.__file__], subprocess.PIPE
        while len(self._helpers) < count:
            self._helpers.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd="/"))
        for number, helper in enumerate(self._helpers):
            assert helper.stdin
            marshal.dump(marshal.dumps((task, root, jobs[number::count])), helper.stdin)
            helper.stdin.flush()
        answers: list[Any] = [None] * len(jobs)
        for number, helper in enumerate(self._helpers):
            assert helper.stdout
            answers[number::count] = marshal.loads(marshal.load(helper.stdout))
        return answers
