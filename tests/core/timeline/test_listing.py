import pytest

from support.history import FOLDER, SESSION, identifier, seed, session, turns
from turntree.core.db.listing import PAGE, Listing, latest_listing
from turntree.core.db.reader import Reader
from turntree.core.db.row_facts import View
from turntree.core.model.records import Change, Conversation, Folder, Kind, Status
from turntree.core.model.row_layout import TRUNK, key_of


def uncounted(old, new):
    return None


@pytest.fixture
def reader(home):
    return Reader(home.database)


@pytest.fixture
def listed(reader):
    return lambda **view: Listing(reader, reader.get(Folder, FOLDER), View(**view), uncounted)


def seqs(listing):
    return [listing.row(index).checkpoint.seq for index in range(len(listing))]


def test_a_project_with_nothing_recorded_has_no_rows(reader):
    assert len(latest_listing(reader, None, uncounted)) == 0


def test_only_the_pages_that_are_looked_at_are_read(home, root, reader, listed, monkeypatch):
    seed(home, root, [{}] * (PAGE * 5))
    listing, read, query = listed(), [], reader.query
    monkeypatch.setattr(reader, "query", lambda *a: read.extend(found := query(*a)) or found)
    assert [listing.row(index).checkpoint.seq for index in (PAGE - 1, 0, PAGE)] == [
        PAGE,
        1,
        PAGE + 1,
    ]
    assert len(read) == 2 * PAGE


def test_a_session_shows_the_checkpoints_that_carry_its_conversation(home, root, reader, listed):
    by_hand = {"session": "own", "kind": Kind.MANUAL}
    seed(
        home,
        root,
        [by_hand, {"conversation": "c"}, {"session": "other"}, by_hand | {"conversation": "c"}],
        session("own", agent="none"),
        session("other"),
        Conversation(id="c", session=SESSION, agent="claude", native_id="n"),
    )
    assert seqs(listed(session=SESSION)) == [2, 4]
    assert seqs(listed()) == [1, 2, 3, 4]
    assert latest_listing(reader, reader.get(Folder, FOLDER), uncounted).view.session == SESSION


def test_a_folded_turn_is_its_last_row_with_the_sums(home, root, listed):
    seed(home, root, list(turns(3))[:-1])
    listing = listed(folded=True, toggled=frozenset({"run-1"}))
    assert seqs(listing) == [4, 5, 6, 7, 8, 11]
    under_way = listing.row(5)
    assert (under_way.turn.prompt, under_way.tally.lines_added) == ("Prompt 2", 6)
    assert listing.row(2).turn is None


@pytest.mark.parametrize("mark", [{"gap": "x"}, {"name": "x"}, {"pinned": 1}, {"compacted": 1}])
def test_a_fold_never_hides_a_marked_row(home, root, listed, mark):
    rows = list(turns(1))
    rows[1] |= mark
    seed(home, root, rows)
    assert seqs(listed(folded=True)) == [2, 4]


@pytest.mark.parametrize(
    ("path", "found"), [("STORE", [2]), ("*.md", [3]), ("%", []), ("'", []), ("\udcff", [])]
)
def test_filtering_by_path(home, root, listed, path, found):
    changes = [
        Change(checkpoint=identifier(seq), path=name, status=Status.ADDED, author=SESSION)
        for seq, name in ((2, "src/store.py"), (3, "docs/a.md"))
    ]
    seed(home, root, [{}] * 3, *changes)
    assert seqs(listed(path=path)) == found


def test_a_branch_leaves_from_its_nearest_ancestor_in_sight(home, root, listed):
    prompt = {"kind": Kind.PROMPT}
    seed(home, root, [prompt, {}, prompt, {"parent": 2}, {}, prompt | {"parent": 4}])
    span = listed(kind=Kind.PROMPT).graph.spans["main"]
    assert (span.first, span.fork, span.parent) == (key_of(3), key_of(1), TRUNK)
