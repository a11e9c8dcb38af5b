"""libgit2's diff of two texts.

pygit2 holds the GIL while it runs, which for a long, reordered file stops every thread for
seconds. `python -m turntree.core.objects.line_diff` makes such a diff in a process of its own.
"""

import json
import os
import subprocess
import sys

import pygit2
from pygit2.enums import DiffOption

from ..model.errors import StoreError

Spans = list[tuple[range, range]]
"""The old and new line ranges of each hunk, counted from 0."""


def compare(old: bytes, new: bytes, context: int, ignore_whitespace: bool = False) -> pygit2.Patch:
    """The patch points into `old` and `new`, so the caller must keep both while it reads it."""
    flags = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    if ignore_whitespace:
        flags |= DiffOption.IGNORE_WHITESPACE
    return pygit2.Patch.create_from(old, new, flag=flags, context_lines=context)


def span_of(hunk: pygit2.DiffHunk) -> tuple[range, range]:
    # An empty side is numbered by the line before it.
    old, new = hunk.old_start - bool(hunk.old_lines), hunk.new_start - bool(hunk.new_lines)
    return range(old, old + hunk.old_lines), range(new, new + hunk.new_lines)


def spans(old: bytes, new: bytes, context: int) -> Spans:
    return [span_of(hunk) for hunk in compare(old, new, context).hunks]


def spans_from_process(old: bytes, new: bytes, context: int) -> Spans:
    command = [sys.executable, "-P", "-m", __name__, str(len(old)), str(context)]
    try:
        done = subprocess.run(command, input=old + new, capture_output=True, cwd="/")
    except OSError as error:
        raise StoreError(f"Two long files cannot be compared: {error}") from error
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise StoreError(f"Two long files cannot be compared: {cause or 'the process was killed'}")
    return [(range(a, b), range(c, d)) for a, b, c, d in json.loads(done.stdout)]


def _main(old_size: int, context: int) -> None:
    os.nice(10)  # Hooks come first.
    both = sys.stdin.buffer.read()
    found = spans(both[:old_size], both[old_size:], context)
    json.dump([(was.start, was.stop, now.start, now.stop) for was, now in found], sys.stdout)


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
