"""Which rows the timeline has, and what they say, for histories written to the database."""

import random

import pytest

from support.history import AT, FOLDER, PROJECT, identifier, insert, seed, session, turns
from turntree.core.db.listing import Listing
from turntree.core.db.reader import Reader
from turntree.core.db.row_facts import _UNUSUAL, View
from turntree.core.model.graph import UNICODE
from turntree.core.model.records import Change, Folder, Kind, Operation, Status
from turntree.core.model.row_layout import key_of
from turntree.core.model.row_words import operation_words, outside_words
from turntree.core.model.timeline_rows import RowKind

EMPTY_SAFETY = {"kind": Kind.SAFETY, "base": "a", "snapshot": "a"}


@pytest.fixture
def listed(home):
    reader = Reader(home.database)  # one for each listing would pass a Mac's limit on open files

    def listing(**view):
        return Listing(reader, reader.get(Folder, FOLDER), View(**view), lambda *_: None)

    return listing


def rows(listing):
    return [listing.row(index) for index in range(len(listing))]


def outline(listing):
    """A checkpoint's own row is its `seq`, and any other is its kind."""
    return [r.checkpoint.seq if r.is_checkpoints_own else r.kind.name for r in rows(listing)]


def operation(number, kind, summary, safety, head=None):
    ends = {"safety": identifier(safety), "head": identifier(head or safety)}
    named = {"id": f"op-{number}", "folder": FOLDER, "kind": kind, "summary": summary}
    return Operation(**named, **ends, created_at=AT, moves_head=bool(head), done=True)


def test_a_prompt_that_was_gone_back_to_folds_with_its_turn(home, root, listed):
    again = {"kind": Kind.PROMPT, "parent": 5, "run": "again"}
    restore = operation(1, "restore", f"Restore {identifier(5)[:8]}", 13, 5)
    seed(home, root, [*turns(3), EMPTY_SAFETY, again], restore)
    listing = listed()
    assert outline(listing) == [1, 2, 3, 4, "BRANCH", "MARKER", 14]
    heading, marker = listing.row(4), listing.row(5)
    assert (heading.prompts, heading.words, heading.checkpoint.seq) == (2, "Prompt 1", 12)
    assert (marker.words, marker.before.seq) == ('Restored to before "Prompt 1"', 13)
    assert listing.nearest(key_of(7)) == 4
    among_folded_turns = listed(folded=True).row(1)
    assert (among_folded_turns.prompts, among_folded_turns.words) == (2, "Prompt 1")
    assert outline(listed(opened={key_of(7)}))[4:] == ["BRANCH", *range(5, 13), "MARKER", 14]
    assert outline(listed(kind=Kind.SAFETY)) == [13]


@pytest.mark.parametrize(
    "kept", [{"pinned": True}, {"name": "good"}, EMPTY_SAFETY | {"snapshot": "unsaved"}]
)
def test_a_folded_branch_keeps_what_must_be_found(home, root, listed, kept):
    seed(home, root, [{}, {}, kept, {}, {"parent": 1}])
    assert outline(listed()) == [1, "BRANCH", 3, 5]


def test_another_folders_position_and_a_left_session_are_not_abandoned(home, root, listed):
    other = {"session": "other"}
    fork = Folder(id="fork", project=PROJECT, root="/fork", origin=FOLDER, head=identifier(3))
    history = [{}, {}, {}, {}, {}, other | {"parent": 1}, other, {"parent": 1}]
    seed(home, root, history, fork, session("other"))
    assert outline(listed()) == [1, 2, 3, "BRANCH", "BRANCH", 8]
    assert outline(listed(session="other")) == [6, 7]


def test_each_undo_and_redo_has_a_row_though_they_share_safety_checkpoints(home, root, listed):
    summary = f"Restore the files of {identifier(1)[:8]}"
    seed(
        home,
        root,
        [
            {"kind": Kind.MANUAL, "label": "good"},
            {},
            EMPTY_SAFETY | {"parent": 1},
            EMPTY_SAFETY | {"parent": 2},
        ],
        operation(1, "restore", summary, 4, 1),
        operation(2, "undo", f"Undo: {summary}", 3, 4),
        operation(3, "redo", f"Redo: {summary}", 4, 3),
        operation(4, "undo", f"Undo: {summary}", 3, 4),
    )
    listing = listed()
    undid, redid = (f'{verb}: restore files to "good"' for verb in ("Undid", "Redid"))
    assert [row.words for row in rows(listing)] == [
        "",
        "Edit 2",
        'Restored files to "good"',
        undid,
        redid,
        undid,
    ]
    assert listing.current == 5


def test_a_run_of_rejections_folds_and_stands_for_the_current_position(home, root, listed):
    history, operations = [{}], []
    for number, kind in enumerate(["reject", "revert", "reject", "reject", "reject"]):
        summary = f"{kind.capitalize()} a hunk of a.py"
        history += EMPTY_SAFETY, {"kind": Kind.MANUAL, "label": summary, "lines_removed": 2}
        operations.append(operation(number, kind, summary, len(history) - 1))
    seed(home, root, history, *operations)
    listing = listed()
    assert outline(listing) == [1, 3, 5, "REJECTIONS"]
    assert listing.row(1).words == "Rejected a hunk of a.py"
    folded = listing.row(listing.current)
    assert (folded.words, folded.tally.lines_removed, folded.extent) == ("3 rejections", 6, None)
    opened = listed(opened={key_of(9)})
    assert (outline(opened), opened.current) == ([1, 3, 5, "REJECTIONS", 7, 9, 11], 6)


def test_a_filter_by_path_finds_the_outside_change_and_not_the_prompt_after_it(home, root, listed):
    history = list(turns(2))
    history[4] |= {"base": "a", "snapshot": "b", "lines_added": 40}
    change = Change(checkpoint=identifier(5), path="mine", status=Status.ADDED, author="outside")
    seed(home, root, history, change)
    outside, prompt = rows(listed())[4:6]
    assert (outside.words, outside.tally.lines_added, outside.extent) == (
        "Your edits: mine",
        40,
        "step",
    )
    assert (prompt.tally.lines_added, prompt.extent) == (6, "turn")
    assert outline(listed(path="mine")) == ["OUTSIDE"]
    assert outline(listed(kind=Kind.PROMPT)) == [1, 5]
    assert outline(listed(folded=True)) == [4, "OUTSIDE", 8]


@pytest.mark.parametrize("seed_number", range(25))
def test_in_any_tree_every_checkpoint_can_be_reached_and_every_row_drawn(
    home, root, listed, seed_number
):
    chance, history = random.Random(seed_number), [{}]
    while len(history) < 40:
        kind = chance.choice(list(Kind))
        fields = {"kind": kind, "base": "a", "snapshot": chance.choice("aab")}
        fields |= {"pinned": chance.random() < 0.05, "run": f"run-{len(history) // 3}"}
        history.append(
            fields | ({"parent": chance.randint(1, len(history))} if chance.random() < 0.25 else {})
        )
    checkpoints = seed(home, root, history)
    for checkpoint in checkpoints:
        listing = listed(opened={key_of(checkpoint.seq)})
        assert listing.row(listing.index_of(checkpoint)).checkpoint == checkpoint
    for listing in (listed(), listed(folded=True), listed(opened={key_of(20)})):
        assert listing.current is not None
        assert all(listing.holds(each) for each in checkpoints if each.pinned)
        for row in rows(listing):
            span = listing.graph.spans[listing.line_of(row)]
            assert span.first <= row.key <= span.last
            cells = listing.graph.row(row.key, span.branch, "x", UNICODE, 99)
            assert [cell.text for cell in cells].count("x") == 1
            assert (row.kind is RowKind.BRANCH) == (row.fold is not None)


def test_unusual_rows_are_found_without_reading_every_checkpoint(home):
    insert(home)
    sql = f"EXPLAIN QUERY PLAN SELECT * FROM checkpoints WHERE project = '' AND {_UNUSUAL}"
    assert "unusual_checkpoints" in Reader(home.database).rows(sql)[0]["detail"]


@pytest.mark.parametrize(
    ("summary", "words"),
    [
        ("Roll back to 0123abcd", "Rolled back to HERE"),
        ("Restore a from b.py from 0123abcd", "Restored a from b.py to HERE"),
        ("Restore the conversation of 0123abcd", "Restored conversation to HERE"),
        ("Restore ffffffff", "Restored ffffffff"),
        ('Redo: Revert turn 0123abcd "Fix 0123abcd"', 'Redid: revert turn "Fix 0123abcd"'),
        ("Commit \x1b3 files", r"Committed \x1b3 files"),
    ],
)
def test_words_for_an_operation(summary, words):
    assert operation_words(summary, {"0123abcd": "HERE"}.get) == words


@pytest.mark.parametrize(
    ("author", "uncertain", "whose"),
    [
        ("git", False, "From git"),
        ("outside", True, "Outside the turn"),
        ("s", False, "Outside the turn"),
    ],
)
def test_only_what_is_surely_the_users_is_called_theirs(author, uncertain, whose):
    change = Change(
        checkpoint="c", path="a", status=Status.ADDED, author=author, uncertain=uncertain
    )
    assert outside_words([change]) == f"{whose}: a"
