"""One changed file of a diff: its heading, notes and hunks."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial

from rich.segment import Segment
from rich.style import Style

from turntree.core.api.files import HUGE, Contents, edits, hunks_between
from turntree.core.model.errors import TurntreeError
from turntree.core.model.files import Entry, EntryKind, FileChange, Hunk
from turntree.core.model.records import Status
from turntree.core.text import byte_size, legible_name, one_line

from ..lines import width_of
from ..pager import Block, Canvas, Row, Stop
from ..pager.document import LAST
from ..pager.spans import Part, breaks, readable, shorten, spread
from .lines import HunkLines, Sides
from .state import DiffPosition, Options, Ticks


class FileDiff(Block):
    estimate = 12
    sticky = True

    def __init__(
        self, contents: Contents, change: FileChange, options: Options, ticks: Ticks | None
    ) -> None:
        self.key = self.path = change.path
        self.change = change
        self.folded = False
        self.note = ""
        self.if_hidden: Callable[[FileChange], str] = lambda _: ""
        """Gives the text that replaces a private file's lines. Called only for visible files."""
        self.hunk_count = 0
        """The number of hunks in the latest layout."""
        self._contents, self._options, self._ticks = contents, options, ticks

    @cached_property
    def counts(self) -> tuple[int, int]:
        try:
            return self._contents.line_counts(self.change)
        except TurntreeError:
            return 0, 0  # its body reports the damage

    @cached_property
    def _sides(self) -> Sides | None:
        if self.change.skipped:
            return None
        texts = self._contents.texts(self.change.old, self.change.new)
        return texts and Sides(self.path, *texts)

    @property
    def _kinds(self) -> set[EntryKind]:
        return {entry.kind for entry in (self.change.old, self.change.new) if entry}

    @property
    def hidden(self) -> bool:
        return not self._options.show_private and bool(self.if_hidden(self.change))

    @property
    def divisible(self) -> bool:
        """Whether the file's hunks can be ticked separately."""
        return self.change.status is Status.MODIFIED and self._kinds == {EntryKind.FILE}

    def first_changed_line(self) -> int | None:
        found = edits(self._sides.old, self._sides.new) if self._sides else []
        return found[0][1].start + 1 if found else None

    def may_hold(self, pattern: re.Pattern[str]) -> bool:
        if pattern.search(self.path):
            return True
        if self.hidden:
            return False
        try:
            texts = self._contents.texts(self.change.old, self.change.new) or ()
        except TurntreeError:
            return False
        return any(pattern.search(readable(text)) for text in texts)

    def rows(self, canvas: Canvas) -> Iterator[Row]:
        here = DiffPosition(self.path)
        fold = canvas.glyphs.folded if self.folded else canvas.glyphs.unfolded
        title = partial(self.title, canvas, (f"{fold} ", canvas.ink.faint), canvas.ink.heading)
        yield Row(title, self.path, 0, Stop.MAJOR, here)
        if self.folded:
            return
        try:
            hunks = self._hunks()
            remarks = [(remark, canvas.ink.muted) for remark in self._remarks(canvas, bool(hunks))]
        except TurntreeError as error:
            hunks, remarks = [], [(error.message, canvas.ink.error)]
        for remark, style in remarks:
            for start, end in breaks(remark, canvas.width - 2):
                paint = partial(spread, canvas, [(f"  {remark[start:end]}", style)])
                yield Row(paint, remark[start:end], 1, target=here)
        self.hunk_count = len(hunks)
        for index, hunk in enumerate(hunks):
            yield from self._hunk_rows(canvas, index, hunk)
        yield Row(list, order=LAST, target=here)

    def title(
        self, canvas: Canvas, lead: Part, base: Style | None, tail: tuple[Part, ...] = ()
    ) -> list[Segment]:
        """The file's status, name and line counts, for its heading and the file list."""
        ink, change = canvas.ink, self.change
        left = [lead, *self._tick(canvas, None), self.status_letter(canvas)]
        right = [*counted(canvas, *self.counts), *tail, (" ", None)]
        name = legible_name(self.path) + ("/" if self._kinds == {EntryKind.FOLDER} else "")
        spare = canvas.width - width_of((*left, (name, None), *right)) - 1
        note = shorten(self.note, max(spare, canvas.width // 3), canvas.glyphs.ellipsis)
        right.insert(0, (f" {note}" if note else "", ink.muted))
        room = canvas.width - width_of((*left, *right))
        name = shorten(name, room, canvas.glyphs.ellipsis, keep_end=True)
        cut = name.rstrip("/").rfind("/") + 1
        own = ink.removed if change.status is Status.REMOVED else None
        return spread(canvas, [*left, (name[:cut], ink.muted), (name[cut:], own)], right, base)

    def status_letter(self, canvas: Canvas) -> Part:
        return {
            Status.ADDED: ("A ", canvas.ink.added),
            Status.MODIFIED: ("M ", canvas.ink.warning),
            Status.REMOVED: ("D ", canvas.ink.removed),
            Status.RENAMED: ("R ", canvas.ink.info),
            Status.SKIPPED: ("S ", canvas.ink.warning),
        }[self.change.status]

    def _tick(self, canvas: Canvas, hunk: int | None) -> list[Part]:
        if self._ticks is None or not (hunk is None or self.divisible):
            return []
        if self._ticks.has(self.path, hunk):
            return [(f"{canvas.glyphs.ticked} ", canvas.ink.accent)]
        if hunk is None and self.path in self._ticks.partly:
            return [(f"{canvas.glyphs.partly_ticked} ", canvas.ink.warning)]
        return [(f"{canvas.glyphs.unticked} ", canvas.ink.muted)]

    def _hunks(self) -> list[Hunk]:
        if EntryKind.FILE not in self._kinds or self.hidden or self._sides is None:
            return []
        sides, options = self._sides, self._options
        return hunks_between(sides.old, sides.new, options.context, options.ignore_whitespace)

    def _remarks(self, canvas: Canvas, has_hunks: bool) -> Iterator[str]:
        if self.change.skipped:
            yield f"no longer covered: {one_line(self.change.skipped)}"
            return
        old, new = self.change.old, self.change.new
        entries = [entry for entry in (old, new) if entry]
        arrow = f" {canvas.glyphs.arrow} "
        if self.change.old_path:
            yield f"renamed from {legible_name(self.change.old_path)}"
        if self._kinds != {EntryKind.FILE}:
            yield arrow.join(dict.fromkeys(map(self._describe, entries)))
        if old and new and old.kind is new.kind and old.mode != new.mode:
            yield f"mode {old.mode:03o}{arrow}{new.mode:03o}"
        elif new and not old and new.kind is EntryKind.FILE and new.mode & 0o100:
            yield "executable"
        if EntryKind.FILE not in self._kinds or (old and new and old.blob == new.blob):
            return
        if self.hidden:
            yield self.if_hidden(self.change)
        elif self._sides is None:
            sizes = [self._contents.size(entry) for entry in entries]
            kind = "too large to show" if max(sizes) > HUGE else "binary"
            yield f"{kind}, {arrow.join(map(byte_size, sizes))}"
        elif not (self._sides.old or self._sides.new):
            yield "empty file"
        else:
            if self._sides.endings not in ([], ["LF"]):
                yield f"line endings: {arrow.join(self._sides.endings)}"
            if not has_hunks and self._options.ignore_whitespace:
                yield "only whitespace differs"

    def _describe(self, entry: Entry) -> str:
        if entry.kind is EntryKind.SYMLINK:
            target = self._contents.content(entry).decode(errors="surrogateescape")
            return f"symlink to {legible_name(target)}"
        came_or_went = not (self.change.old and self.change.new)
        return "empty folder" if entry.kind is EntryKind.FOLDER and came_or_went else entry.kind

    def _hunk_rows(self, canvas: Canvas, index: int, hunk: Hunk) -> Iterator[Row]:
        assert self._sides is not None
        two_sided = bool(self._sides.old and self._sides.new)
        first = hunk.new.start + 1
        stop = Stop.MINOR
        if two_sided:
            header = partial(self._hunk_header, canvas, index, hunk)
            yield Row(header, "", first * 2, stop, DiffPosition(self.path, index, first, hunk))
            stop = Stop.NONE
        lines = HunkLines(self._sides, canvas)
        layout = lines.side_by_side if self._options.side_by_side and two_sided else lines.unified
        for paint, text, line in layout(hunk):
            yield Row(paint, text, line * 2 + 1, stop, DiffPosition(self.path, index, line, hunk))
            stop = Stop.NONE

    def _hunk_header(self, canvas: Canvas, index: int, hunk: Hunk) -> list[Segment]:
        ink, rule = canvas.ink, canvas.glyphs.horizontal
        heading = readable(hunk.heading[:200])
        left = [
            (f"{rule} ", ink.faint),
            *self._tick(canvas, index),
            (f"line {hunk.new.start + 1} ", ink.info),
            (f"{heading} " if heading else "", ink.muted),
        ]
        count = f" {index + 1}/{self.hunk_count} " if self.hunk_count > 1 else ""
        return spread(canvas, left, [(count, ink.faint)], filler=(rule, ink.faint))


def counted(canvas: Canvas, added: int, removed: int) -> list[Part]:
    return [
        (f" +{added:,}" if added else "", canvas.ink.added),
        (f" -{removed:,}" if removed else "", canvas.ink.removed),
    ]
