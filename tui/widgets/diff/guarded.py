"""The guarded files of a preview: grouped by what happens to them, and by folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from rich.segment import Segment

from turntree.core.model.guarded import GuardedAction, GuardedChange
from turntree.core.model.guarded_groups import GuardedGroup, by_folder
from turntree.core.text import legible_name, one_line, plural

from ..lines import width_of
from ..pager import Block, Canvas, Row, Stop
from ..pager.spans import Part, shorten, spread
from .preface import numbered, wrapped_rows

DIFFERS = GuardedAction.KEEP, True
HEADINGS = {
    (GuardedAction.LOST, False): "Cannot come back",
    DIFFERS: "Differs, and stays unless ticked",
    (GuardedAction.CREATE, False): "Comes back",
    (GuardedAction.OVERWRITE, False): "Is overwritten",
    (GuardedAction.DELETE, False): "Is deleted",
    (GuardedAction.KEEP, False): "Stays as it is",
    (GuardedAction.REBUILD, False): "To rebuild",
}


def counted_paths(paths: Sequence[str]) -> str:
    """Such as `3 guarded files and 1 folder`."""
    folders = sum(path.endswith("/") for path in paths)
    counts = (len(paths) - folders, "guarded file"), (folders, "folder")
    return " and ".join(plural(*each) for each in counts if each[0])


@dataclass
class GuardedTicks:
    """Where the user has departed from a plain restore. It outlasts a reload of the preview."""

    ticked: set[str] = field(default_factory=set)
    """The files that differ, and are taken all the same."""
    unticked: set[str] = field(default_factory=set)
    """The files that would come back, and are left out."""


class GuardedRow(NamedTuple):
    section: tuple[GuardedAction, bool]
    files: Sequence[str]
    group: GuardedGroup | None = None
    """Set for a row that can be unfolded."""


class GuardedList:
    def __init__(self, changes: Sequence[GuardedChange], ticks: GuardedTicks | None) -> None:
        """With no `ticks`, nothing can be ticked."""
        self._ticks = ticks
        self._changes: dict[tuple[GuardedAction, bool], list[GuardedChange]] = {}
        for each in changes:
            section = each.action, each.action is GuardedAction.KEEP and each.can_take
            self._changes.setdefault(section, []).append(each)
        self._groups = cache(lambda section: by_folder(self._changes[section]))
        self.differing = self._paths(DIFFERS)
        self.returning = self._paths((GuardedAction.CREATE, False))
        self._unfolded: set[tuple[str, str | None]] = set()
        self.hint = ""
        """Words for the heading of the files that differ."""

    def _paths(self, section: tuple[GuardedAction, bool]) -> list[str]:
        return [each.path for each in self._changes.get(section, ())]

    def overwritten(self) -> list[str]:
        return [path for path in self.differing if self._ticks and path in self._ticks.ticked]

    def left_out(self) -> list[str]:
        return [path for path in self.returning if self._ticks and path in self._ticks.unticked]

    def taken(self) -> list[str]:
        """Every ticked file."""
        left_out = set(self.left_out())
        return [path for path in self.returning if path not in left_out] + self.overwritten()

    def can_tick(self, row: GuardedRow) -> bool:
        tickable = row.section == DIFFERS or row.section[0] is GuardedAction.CREATE
        return tickable and self._ticks is not None

    def _departures(self, row: GuardedRow) -> set[str]:
        assert self._ticks is not None
        return self._ticks.ticked if row.section == DIFFERS else self._ticks.unticked

    def _count_ticked(self, row: GuardedRow) -> int:
        departed = len(self._departures(row).intersection(row.files))
        return departed if row.section == DIFFERS else len(row.files) - departed

    def toggle(self, row: GuardedRow) -> None:
        tick = self._count_ticked(row) < len(row.files)
        if tick == (row.section == DIFFERS):
            self._departures(row).update(row.files)
        else:
            self._departures(row).difference_update(row.files)

    def toggle_differing(self) -> None:
        self.toggle(GuardedRow(DIFFERS, self.differing))

    def tick_returning(self, ticked: bool) -> None:
        """Ticking everything never overwrites a guarded file. Unticking it leaves none ticked."""
        assert self._ticks is not None
        self._ticks.unticked = set() if ticked else set(self.returning)
        if not ticked:
            self._ticks.ticked = set()

    def fold(self, group: GuardedGroup) -> None:
        self._unfolded ^= {(group.files[0], group.reason)}

    def blocks(self) -> list[Block]:
        return [_Section(self, section) for section in HEADINGS if section in self._changes]

    def rows(self, section: tuple[GuardedAction, bool], canvas: Canvas) -> Iterator[Row]:
        ink, glyphs = canvas.ink, canvas.glyphs
        whole = GuardedRow(section, self._paths(section))
        yield Row(partial(self._heading, canvas, whole), HEADINGS[section], 0, Stop.MAJOR, whole)
        for group in self._groups(section):
            is_folder = list(group.files) != [group.path]
            unfolded = is_folder and (group.files[0], group.reason) in self._unfolded
            row = GuardedRow(section, group.files, group if is_folder else None)
            lead = f"{(glyphs.unfolded if unfolded else glyphs.folded) if is_folder else ' '} "
            name, reason = legible_name(group.path), one_line(group.reason or "")
            notes = [plural(len(group.files), "file")] * is_folder + [reason] * bool(reason)
            fits = width_of([(name + ", ".join(notes), None)]) + 9 <= canvas.width
            note = ", ".join(notes if fits else notes[:is_folder])
            hidden = "" if unfolded else "\n".join(group.files)
            paint = partial(self._entry, canvas, row, lead, name, note)
            yield Row(paint, name, target=row, hidden=hidden)
            if reason and not fits:
                yield from wrapped_rows(canvas, (" " * 6, ink.muted), reason, ink.muted)
            for path in group.files if unfolded else ():
                row, name = GuardedRow(section, [path]), legible_name(path)
                yield Row(partial(self._entry, canvas, row, "    ", name, ""), name, target=row)

    def _mark(self, canvas: Canvas, row: GuardedRow) -> Part:
        ink, glyphs = canvas.ink, canvas.glyphs
        if row.section[0] is GuardedAction.LOST:
            return f"{glyphs.failed} ", ink.error
        if not self.can_tick(row):
            return "", None
        if (count := self._count_ticked(row)) == len(row.files):
            return f"{glyphs.ticked} ", ink.warning if row.section == DIFFERS else ink.accent
        if count:
            return f"{glyphs.partly_ticked} ", ink.warning
        return f"{glyphs.unticked} ", ink.muted

    def _heading(self, canvas: Canvas, row: GuardedRow) -> list[Segment]:
        words = f"{HEADINGS[row.section]}: {counted_paths(row.files)}"
        hint = f" {self.hint} " if row.section == DIFFERS and self.can_tick(row) else ""
        colour = canvas.ink.error if row.section[0] is GuardedAction.LOST else None
        return spread(canvas, [(words, colour)], [(hint, canvas.ink.accent)], canvas.ink.heading)

    def _entry(
        self, canvas: Canvas, row: GuardedRow, lead: str, name: str, note: str
    ) -> list[Segment]:
        left = [(lead, canvas.ink.faint), self._mark(canvas, row)]
        after = f"  {note}" if note else "", canvas.ink.muted
        room = canvas.width - width_of((*left, after))
        name = shorten(name, room, canvas.glyphs.ellipsis, keep_end=True)
        return spread(canvas, [*left, (name, None), after])


class _Section(Block):
    sticky = True
    estimate = 2

    def __init__(self, files: GuardedList, section: tuple[GuardedAction, bool]) -> None:
        self.key, self._rows = section, partial(files.rows, section)

    def rows(self, canvas: Canvas) -> Iterator[Row]:
        return numbered(self._rows(canvas))
