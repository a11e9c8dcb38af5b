import random
import subprocess

import pytest

from support.contents import numbered
from turntree.core.model.reports import Resolution
from turntree.core.objects.merge import OVERLAP, TOUCH, merge_text

MINE, THEIRS, MARKERS = Resolution.MINE, Resolution.THEIRS, Resolution.MARKERS


def test_agrees_with_git_on_results_and_on_conflicts(root):
    chance = random.Random(1)
    outcomes = set()
    for _ in range(150):
        base = [b"line %d \xff\r\n" % n for n in range(14)]
        sides = {"mine": list(base), "base": base, "theirs": list(base)}
        for name in ("mine", "theirs") * 2:
            at, new = chance.randrange(15), [chance.randbytes(6).hex().encode() + b"\r\n"]
            sides[name][at : at + chance.randrange(3)] = new * chance.randrange(2)
        for name, lines in sides.items():
            (root / name).write_bytes(b"".join(lines))
        git = subprocess.run(["git", "merge-file", "-p", *sides], capture_output=True)
        texts = (b"".join(sides[name]) for name in ("base", "mine", "theirs"))
        merged, conflict = merge_text(*texts, MARKERS, "theirs")
        assert bool(conflict) == bool(git.returncode)
        assert conflict or merged == git.stdout
        outcomes.add(conflict)
    assert outcomes == {None, OVERLAP, TOUCH}


@pytest.mark.parametrize(("resolution", "winner"), [(MINE, "m"), (THEIRS, "t")])
def test_a_side_wins_only_where_they_overlap(resolution, winner):
    mine, theirs = numbered(12, _2="m", _6="m"), numbered(12, _2="t", _7="t", _12="t")
    assert merge_text(numbered(12), mine, theirs, resolution, "") == (
        numbered(12, _2=winner, _6="m", _7="t", _12="t"),
        OVERLAP,
    )


def test_markers_take_the_files_line_endings_and_end_every_line():
    merged, _ = merge_text(b"a\r\nb", b"a\r\nm", b"a\r\nt", MARKERS, "pick")
    assert (
        merged == b"a\r\n<<<<<<< mine\r\nm\r\n||||||| base\r\nb\r\n=======\r\nt\r\n>>>>>>> pick\r\n"
    )
