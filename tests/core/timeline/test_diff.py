import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.contents import EMPTY_FOLDER, Link, Mode, entry_of, numbered, snapshot_of
from turntree.core.model.errors import RefusedError
from turntree.core.objects import diff
from turntree.core.objects.snapshots import Difference
from turntree.core.objects.store import ObjectStore


@pytest.fixture
def store(sandbox):
    return ObjectStore.create(sandbox / "store.git")


def changes(store, old, new):
    return diff.file_changes(store, snapshot_of(store, old), snapshot_of(store, new))


def listed(store, old, new):
    return [(each.status, each.old_path, each.path) for each in changes(store, old, new)]


def test_lists_each_kind_of_change_in_order_of_path(store):
    old = {"same": "s", "edited": "1", "gone": "g", "from": "moved", "run": b"x"}
    new = {"same": "s", "edited": "2", "new": "n", "to": "moved", "run": Mode(b"x", 0o755)}
    assert listed(store, old, new | {"hollow": EMPTY_FOLDER}) == [
        ("modified", None, "edited"),
        ("removed", None, "gone"),
        ("added", None, "hollow"),
        ("added", None, "new"),
        ("modified", None, "run"),
        ("renamed", "from", "to"),
    ]


def test_no_snapshot_is_an_empty_folder(store):
    [change] = diff.file_changes(store, None, snapshot_of(store, {"a": "1"}))
    assert (change.status, change.old) == ("added", None)


def test_an_edited_file_is_renamed_to_its_closest_match(store):
    new = {"far": numbered(20, _1="a", _2="b", _3="c"), "near": numbered(20, _1="a")}
    assert listed(store, {"old": numbered(20)}, new) == [
        ("added", None, "far"),
        ("renamed", "old", "near"),
    ]


def test_identical_files_keep_their_names_when_a_folder_moves(store):
    assert listed(store, {"a/x": "1", "a/y": "1"}, {"b/w": "1", "b/x": "1"}) == [
        ("renamed", "a/y", "b/w"),
        ("renamed", "a/x", "b/x"),
    ]


def test_a_symlink_is_no_rename_of_a_file(store):
    assert listed(store, {"a": "x"}, {"b": Link("x")}) == [
        ("removed", None, "a"),
        ("added", None, "b"),
    ]


def test_among_many_files_only_namesakes_are_compared(store, monkeypatch):
    old = {f"a/{n}": f"old {n}" for n in range(60)} | {"a/kept": numbered(9)}
    new = {f"b/n{n}": f"new {n}" for n in range(60)} | {"b/kept": numbered(10)}
    read, read_blob = [], store.read_blob
    monkeypatch.setattr(store, "read_blob", lambda blob: read.append(blob) or read_blob(blob))
    assert ("renamed", "a/kept", "b/kept") in listed(store, old, new)
    assert len(read) == 2


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        (b"a\nb\n", b"a\nc\nd\n", (2, 1)),
        (None, b"a\nb", (2, 0)),
        (b"a\r\n", b"a\n", (1, 1)),
        (b"a\rb\n", None, (0, 1)),
        (b"a\n", b"\0\n", (0, 0)),
        (None, EMPTY_FOLDER, (0, 0)),
        pytest.param(None, b"a\n" * diff.HUGE, (0, 0), id="huge"),
    ],
)
def test_line_counts(store, old, new, counts):
    change = Difference("f", old and entry_of(store, old), new and entry_of(store, new))
    assert diff.line_counts(store, change) == counts


def test_hunks_follow_context_and_whitespace(store):
    [change] = changes(store, {"f": numbered(30)}, {"f": numbered(30, _5="x", _20=" line  20")})
    sides = diff.texts(store, change.old, change.new)
    first, second = diff.hunks_between(*sides)
    assert (first.old, second.old, second.heading) == (range(1, 8), range(16, 23), b"line 19")
    assert first.lines[3:5] == (
        diff.Line("-", b"line 5\n", 5, None),
        diff.Line("+", b"x\n", None, 5),
    )
    assert len(diff.hunks_between(*sides, context=10)) == 1
    assert diff.hunks_between(*sides, ignore_whitespace=True) == [first]


def test_applies_only_the_chosen_hunks():
    new = numbered(30, _2="two\r\nmore", _15="fifteen", _30="end").rstrip()
    assert diff.apply_hunks(numbered(30), new, [2, 0]) == new.replace(b"fifteen", b"line 15")


@pytest.mark.parametrize("index", [-1, 1])
def test_refuses_a_hunk_that_is_not_there(index):
    with pytest.raises(RefusedError, match="no hunk"):
        diff.apply_hunks(b"a", b"b", [index])


TEXTS = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"c\r\n", b"\r", b"\xff", b"d\n" * 8]))


@settings(derandomize=True, database=None, deadline=None)
@given(TEXTS.map(b"".join), TEXTS.map(b"".join))
def test_all_hunks_give_the_new_bytes(old, new):
    assert diff.apply_hunks(old, new, range(len(diff.hunks_between(old, new)))) == new


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, 5000), st.integers(0, 2000), TEXTS.map(b"".join))
def test_quick_edits_find_the_same_lines(start, length, inserted):
    old = numbered(550)
    new = old[:start] + inserted + old[start + length :]
    assert diff.quick_edits(old, new) == diff.edits(old, new)
