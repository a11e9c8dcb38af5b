"""Reverting and picking the difference of two checkpoints, and the hunks that a diff shows."""

import random

import pytest

from support.accidents import git, make_repository, work
from support.contents import numbered, snapshot_of
from support.recording import run, run_json, settled_log
from turntree.core.api import ConflictError, Extent, Kind, RefusedError
from turntree.core.features.revert.ranges import with_edits
from turntree.core.features.revert.steps import pieces_between
from turntree.core.model.reports import ShownDiff
from turntree.core.objects.diff import hunks_between
from turntree.core.objects.store import ObjectStore
from turntree.core.workspace.names import folding_of
from turntree.tui.widgets.diff.state import edits_in


def test_a_range_goes_whoever_made_it_and_later_work_stays(project, agent, root):
    text = root / "f"
    text.write_bytes(numbered(40))
    start = project.checkpoint("start").checkpoint.id
    with agent.turn("first"):
        agent.bash("sed -i 's/^line 5$/five/; s/^line 30$/thirty/' f; echo 1 > new")
    (root / "mine").write_text("mine\n")
    end = project.checkpoint("to..here").checkpoint.id
    with agent.turn("second"):
        agent.edit("f", "line 20\n", "later\n")
    span, everything = f"{start[:8]}..{end[:8]}", text.read_bytes()

    done = run_json("revert", span, "--yes")
    assert text.read_bytes() == numbered(40, _20="later")
    assert not (root / "new").exists() and not (root / "mine").exists()
    assert done["warnings"] == ["This may take out changes made outside the agent to mine."]
    with pytest.raises(RefusedError, match="do not hold"):
        project.revert(span)
    project.pick(span, "new")
    assert (root / "new").exists() and not (root / "mine").exists()
    project.undo()
    project.undo()
    assert (text.read_bytes(), (root / "mine").read_text()) == (everything, "mine\n")

    run_json("revert", span, "f", "--hunk", "2", "--yes")
    assert text.read_bytes() == numbered(40, _5="five", _20="later")
    text.write_bytes(numbered(40, _5="mine now"))
    with pytest.raises(ConflictError):
        project.revert(span)
    assert (root / "new").exists()

    for name in (f"{start}..", f"..{end}", f"{start}...{end}"):
        with pytest.raises(RefusedError, match="two checkpoints"):
            project.revert(name)
    with pytest.raises(RefusedError, match="two checkpoints"):
        project.revert(end, extent=Extent.RANGE)
    with pytest.raises(RefusedError, match="nothing to revert"):
        project.revert(f"{end}..{end}")
    assert "not part of one turn" in run("revert", span, "--turn", "--yes", status=1).stderr


def test_a_range_brings_back_guarded_files_and_git(project, agent, root):
    make_repository(root)
    work(
        agent, project, "rm -rf data", "git branch -D topic", "echo two > app.py", "rm notes.local"
    )
    prompt, steps = settled_log(project, Kind.PROMPT)[-1], settled_log(project, Kind.STEP)
    project.revert(f"{prompt.id}..{steps[2].id}", git=True)
    assert [(root / name).read_text() for name in ("data/a.csv", "app.py")] == ["a\n", "one\n"]
    assert "topic" in git(root, "branch") and not (root / "notes.local").exists()


def test_a_hunk_is_exactly_its_own_lines_whatever_the_options(root, sandbox):
    store, chance = ObjectStore.create(sandbox / "store"), random.Random(1)
    words = [b"a\n", b" a\n", b"b\n", b"b \n", b"c\n", b"d\n", b"\n"]
    for _ in range(60):
        old = chance.choices(words, k=14)
        new = [
            x for line in old for x in chance.choice([[line]] * 5 + [[], chance.sample(words, 2)])
        ]
        old, new = (b"".join(lines) + chance.choice([b"", b"z", b"z\n"]) for lines in (old, new))
        sides = [snapshot_of(store, {"f": data}) for data in (old, new)]
        pieces = pieces_between(store, folding_of(root), *sides)
        for hunk in hunks_between(old, new, chance.choice([0, 1, 3]), chance.random() < 0.5):
            shown = ShownDiff(*sides, "", edits_in(hunk))
            for backwards, start, own, number in (
                (True, new, "+", "new"),
                (False, old, "-", "old"),
            ):
                lines = start.splitlines()
                span = getattr(hunk, number)
                lines[span.start : span.stop] = [
                    lines[getattr(each, number) - 1]
                    if each.sign == " "
                    else each.data.rstrip(b"\n")
                    for each in hunk.lines
                    if each.sign != own
                ]
                chosen = [piece.reversed() for piece in pieces] if backwards else pieces
                result = with_edits(store, chosen, shown, backwards).after.entry
                assert store.read_blob(result.blob).splitlines() == lines
