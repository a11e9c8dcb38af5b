"""A released version's history reads well in this version's timeline."""

import json
import re
import tarfile
from pathlib import Path

import pytest

from support.recording import run
from turntree.core.api import Kind, Project
from turntree.core.api.browsing import View, listing_of
from turntree.core.model.timeline_rows import RowKind

RELEASES = sorted(Path(__file__).parent.glob("schema-*"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_restores_are_markers_that_name_a_prompt(release, root, home):
    with tarfile.open(release / "store.tar.xz") as archive:
        archive.extractall(home.path, filter="data")
    run("moved", json.loads((release / "expected.json").read_text())["root"])
    listing = listing_of(Project(), View())
    rows = [listing.row(index) for index in range(len(listing))]
    markers = [row.words for row in rows if row.kind is RowKind.MARKER]
    assert markers and all(re.fullmatch(r'Restored .*to .*".+".*', words) for words in markers)
    assert any(row.kind is RowKind.BRANCH and row.prompts for row in rows)
    own = [row.checkpoint for row in rows if row.kind is RowKind.CHECKPOINT]
    assert listing.current is not None and all(each.kind is not Kind.SAFETY for each in own)
