"""Rules that hold after any edits by agents and the user, on a real store with no daemon."""

import random
from itertools import count

import pytest

from turntree.core.db.review import Authored, Recorded
from turntree.core.features.review.contents import Content, Contents
from turntree.core.features.review.patches import hunks_of, sides
from turntree.core.features.review.pending import pending_in, pending_test
from turntree.core.features.review.rejection import without
from turntree.core.features.review.replay import Replay
from turntree.core.features.review.separation import Selection, separate
from turntree.core.model.authors import OUTSIDE, TURNTREE
from turntree.core.model.errors import InseparableError
from turntree.core.model.files import Entry, EntryKind
from turntree.core.objects.snapshots import edit
from turntree.core.objects.store import ObjectStore

SEEDS = range(50)
COMMON = [b"\n", b"}\n"]


class Folder:
    """One file, whose distinctive lines each name their author and are never repeated."""

    def __init__(self, store, seed):
        self.store, self.random, self.numbers = store, random.Random(seed), count(seed * 1000 + 1)
        self.contents = Contents(store)
        self.replay, self.accepted = Replay(self.contents, [], None), set()
        self.save(self.new_lines("first", 40), OUTSIDE)
        self.first = self.head = self.lines

    def new_lines(self, author, many):
        own = (f"{author} {next(self.numbers)}\n".encode() for _ in range(many))
        return [self.random.choice(COMMON) if self.random.random() < 0.3 else x for x in own]

    def save(self, lines, author):
        self.lines, seq = lines, next(self.numbers)
        entry = Entry(EntryKind.FILE, self.store.write_blob(b"".join(lines)))
        snapshot, by = edit(self.store, None, {"f": entry}), Authored(author, False, f"run {seq}")
        self.replay.apply(Recorded(str(seq), seq, "", None, snapshot, 0, {}, by), False)

    def change(self, author):
        lines = list(self.lines)
        for _ in range(self.random.randint(1, 2)):
            at, old = self.random.randint(0, len(lines)), self.random.choice([0, 0, 1, 1, 3])
            lines[at : at + old] = self.new_lines(author, self.random.choice([0, 1, 1, 2, 4]))
        self.save([*lines, f"{author} {next(self.numbers)}\n".encode()], author)

    def move_and_trim(self):
        lines = list(self.lines)
        at, to = (self.random.randrange(len(lines) - 3) for _ in range(2))
        block = [lines.pop(at) for _ in range(3)]
        lines[to:to] = block
        self.save([x[:-1] + b" \n" if self.random.random() < 0.1 else x for x in lines], OUTSIDE)

    @property
    def file(self):
        (history,) = self.replay.histories
        return pending_in(history, pending_test(history, self.accepted, None))

    @property
    def base(self):
        return sides(self.contents, self.file)[0] if self.file else self.lines

    def reject(self, *hunks):
        marks = {mark for hunk in hunks for mark in hunk.shown + hunk.unshown}
        result = without(self.contents, self.replay.histories[0], marks)
        self.save(result.data.splitlines(True) if result else self.lines, TURNTREE)

    def commit(self, **selection):
        """The lines of each new commit."""
        head = Content(EntryKind.FILE, 0o644, b"".join(self.head))
        selection, (history,) = Selection(**selection), self.replay.histories
        histories = [(history, selection.test(history, self.accepted, ()))]
        batches = separate(self.contents, histories, selection, {"f": head}.get, bool, str)
        made = [each.files["f"].data.splitlines(True) for each in batches]
        self.head = made[-1] if made else self.head
        return made


@pytest.fixture
def folders(tmp_path):
    store = ObjectStore.create(tmp_path / "store")
    return (Folder(store, seed) for seed in SEEDS)


def by(author, lines):
    return [line for line in lines if line.startswith(author.encode())]


def test_the_hunks_lead_from_the_accepted_text_to_the_file(folders):
    for folder in folders:
        for _ in range(4):
            folder.change("a")
        assert folder.base == folder.first
        patched = list(folder.base)
        for hunk in reversed(hunks_of(folder.contents, folder.file)):
            old, new = ([x.data for x in hunk.lines if x.sign != other] for other in "+-")
            assert patched[hunk.old.start : hunk.old.stop] == old
            patched[hunk.old.start : hunk.old.stop] = new
        assert patched == folder.lines


def test_a_decision_removes_its_hunk_and_changes_no_other(folders):
    for folder in folders:
        for _ in range(5):
            folder.change(folder.random.choice(["a", "a", "b", OUTSIDE]))
        folder.change("a")
        mine = by(OUTSIDE, folder.lines)
        assert not by("a ", folder.base) + by("b ", folder.base)
        while folder.file:
            hunks = list(folder.file.hunks)
            hunk = hunks.pop(folder.random.randrange(len(hunks)))
            if folder.random.random() < 0.5:
                folder.accepted.update(hunk.shown + hunk.unshown)
            else:
                base = folder.base
                folder.reject(hunk)
                assert folder.base == base
            assert [x.id for x in (folder.file.hunks if folder.file else [])] == [
                x.id for x in hunks
            ]
        assert set(mine) <= set(folder.lines)


def test_rejecting_after_moves_and_trims_gives_the_text_that_was_shown(folders):
    for folder in folders:
        for _ in range(2):
            folder.change("a")
            earlier = folder.lines
            folder.move_and_trim()
            folder.change(OUTSIDE)
            if folder.random.random() < 0.3:
                folder.save(earlier, TURNTREE)
        before = folder.lines
        folder.accepted.update(m for x in folder.file.hunks for m in x.shown + x.unshown)
        folder.change("a")
        assert folder.base == before
        folder.reject(*folder.file.hunks)
        assert (folder.lines, folder.file) == (before, None)


def test_commits_by_turn_end_at_the_accepted_text_and_hold_nothing_rejected(folders):
    for folder in folders:
        for _ in range(2):
            for _ in range(4):
                folder.change("a")
            before, rejected = folder.lines, folder.random.choice(folder.file.hunks)
            history = folder.file.history
            added = [x for x in rejected.shown + rejected.unshown if x in history.digests]
            unwanted = set(by("a ", history.texts(folder.contents, added)))
            folder.reject(rejected)
            for hunk in folder.file.hunks[::2] if folder.file else ():
                folder.accepted.update(hunk.shown + hunk.unshown)
            made = folder.commit(accepted=True, by_turn=True)
            assert folder.head == folder.base
            made += folder.commit(by_turn=True)
            assert folder.head == folder.lines
            assert not unwanted & {line for lines in made for line in lines}
            assert not (set(by("a ", before)) - set(folder.lines)) & {
                line for lines in made for line in lines
            }
            assert folder.commit(by_turn=True) == []
            folder.accepted.update(history.digests, history.removed.values())


def test_a_commit_holds_one_authors_lines_or_is_refused(folders):
    outcomes = []
    for folder in folders:
        folder.change("a")
        for _ in range(3):
            folder.change(folder.random.choice(["a", "b", OUTSIDE]))
        try:
            folder.commit(session="a")
            assert not by("b ", folder.head) + by(OUTSIDE, folder.head)
            assert set(by("a ", folder.lines)) <= set(folder.head)
            folder.commit()
            assert not by(OUTSIDE, folder.head)
            assert by("b ", folder.head) == by("b ", folder.lines)
            assert by("a ", folder.head) == by("a ", folder.lines)
            if not by(OUTSIDE, folder.lines):
                assert folder.head == folder.lines
            outcomes.append(True)
        except InseparableError:
            outcomes.append(False)
            folder.commit(with_mine=True)
            assert by("a ", folder.head) == by("a ", folder.lines)
    assert 0.5 < sum(outcomes) / len(outcomes) < 1
