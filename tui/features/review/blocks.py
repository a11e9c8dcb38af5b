"""One file of the review: its heading, its hunks under their prompts, and its comments."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from rich.segment import Segment
from rich.style import Style

from turntree.core.model.errors import TurntreeError
from turntree.core.model.records import Status
from turntree.core.model.review import Comment, ReviewHunk
from turntree.core.text import legible_name, one_line
from turntree.styles.themes import Ink

from ...base.glyphs import Glyphs
from ...widgets.diff.files import counted
from ...widgets.lines import width_of
from ...widgets.pager import Block, Canvas, Row, Stop
from ...widgets.pager.spans import breaks, shorten, spread
from .comment_rows import comment_rows
from .file_text import FileText
from .state import END, Position, RowKind, ShownFile

_ROWS_AROUND_CHANGES = 7


def status_sign(shown: ShownFile, ink: Ink, glyphs: Glyphs) -> tuple[str, Style]:
    if not (shown.file and shown.hunks):
        return glyphs.ok, ink.added
    if not shown.undecided:
        return glyphs.failed, ink.warning
    signs = {
        Status.ADDED: ("A", ink.added),
        Status.REMOVED: ("D", ink.removed),
        Status.RENAMED: ("R", ink.info),
    }
    return signs.get(shown.file.status, ("M", ink.warning))


class FileBlock(Block):
    """It never changes, since threads lay it out. A changed file gets a new block."""

    sticky = True

    def __init__(
        self, shown: ShownFile, text: FileText | None, if_hidden: Callable[[ShownFile], str]
    ) -> None:
        """`if_hidden` gives the words that replace a private file's lines."""
        self.key, self.shown, self.text, self._if_hidden = shown.path, shown, text, if_hidden
        lines = sum(hunk.added + hunk.removed + _ROWS_AROUND_CHANGES for hunk in shown.hunks)
        self.estimate = 1 if shown.folded else 1 + lines
        self.failed = False
        """Whether its lines could not be read, as when the file has changed again."""
        self._laid_out: tuple[Canvas, list[Row]] | None = None

    def draws(self, shown: ShownFile) -> bool:
        """Whether this block looks as that file should."""
        own, file = self.shown, shown.file
        if own == shown:
            return not self.failed
        if self.failed or own._replace(file=None) != shown._replace(file=None):
            return False
        if not shown.hunks:
            return True
        same_status = own.file is not None and file is not None and own.file.status is file.status
        return bool(same_status and self.text and file and self.text.still_holds(file))

    def may_hold(self, pattern: re.Pattern[str]) -> bool:
        return bool(self.shown.hunks or self.shown.comments or pattern.search(self.shown.path))

    def rows(self, canvas: Canvas) -> list[Row]:
        kept = self._laid_out
        if kept is None or kept[0] != canvas:
            kept = self._laid_out = canvas, list(self._rows(canvas))
        return kept[1]

    def _rows(self, canvas: Canvas) -> Iterator[Row]:
        shown = self.shown
        at = Position.of(shown.path)
        yield Row(partial(self._heading, canvas), shown.path, stop=Stop.MAJOR, target=at)
        if not (shown.hunks or shown.comments):
            return
        hidden = self._if_hidden(shown)
        comments = sorted(shown.comments, key=lambda each: each.last_line or each.line or 0)
        for hunk in () if shown.folded else shown.hunks:
            yield from self._hunk_rows(canvas, hunk, comments, hidden)
        for comment in comments:
            yield from comment_rows(canvas, comment, None, private=bool(hidden))
        if not shown.folded:
            yield Row(list, target=Position(RowKind.OTHER, shown.path))

    def _hunk_rows(
        self, canvas: Canvas, hunk: ReviewHunk, comments: list[Comment], hidden: str
    ) -> Iterator[Row]:
        """A hunk, with the comments before it and in it, which it takes from `comments`."""
        at = Position(RowKind.HUNK, self.shown.path, hunk, hunk.line)
        note, style = hunk.summary or hidden, canvas.ink.muted
        try:
            lines = self.text.rows(hunk, canvas) if self.text and not note else []
        except TurntreeError as error:
            lines, note, style = [], error.message, canvas.ink.error
            self.failed = True

        def take(until: int, inside: ReviewHunk | None) -> Iterator[Row]:
            while comments and (comments[0].last_line or comments[0].line or 0) <= until:
                yield from comment_rows(canvas, comments.pop(0), inside, private=bool(hidden))

        positions = [row.target for row in lines if isinstance(row.target, Position)]
        yield from take(max((positions[0].number if positions else hunk.line) - 1, 0), None)
        prompt = one_line(hunk.prompts[-1][:400]) if hunk.prompts else ""
        yield Row(partial(self._hunk_header, canvas, hunk, prompt), prompt, 0, Stop.MINOR, at)
        note = one_line(note)
        for start, end in breaks(note, canvas.width - 2) if note else ():
            paint = partial(spread, canvas, [(f"  {note[start:end]}", style)])
            yield Row(paint, note[start:end], target=at._replace(kind=RowKind.OTHER))
        for index, (row, here) in enumerate(zip(lines, positions, strict=True)):
            yield row
            following = positions[index + 1] if index + 1 < len(positions) else None
            if following is None or following.number > here.number:
                yield from take(here.number, hunk)

    def _heading(self, canvas: Canvas) -> list[Segment]:
        ink, glyphs, shown = canvas.ink, canvas.glyphs, self.shown
        fold = (glyphs.folded if shown.folded else glyphs.unfolded) if shown.hunks else " "
        sign, style = status_sign(shown, ink, glyphs)
        left = [(f"{fold} ", ink.faint), (f"{sign} ", style)]
        added, removed = sum(h.added for h in shown.hunks), sum(h.removed for h in shown.hunks)
        generated = bool(shown.hunks and shown.file and shown.file.generated)
        right = [(" generated" * generated, ink.muted), *counted(canvas, added, removed)]
        right.append((" ", None))
        room = canvas.width - width_of((*left, *right))
        name = shorten(legible_name(shown.path), room, glyphs.ellipsis, keep_end=True)
        cut = name.rfind("/") + 1
        parts = [*left, (name[:cut], ink.muted), (name[cut:], None if shown.hunks else ink.muted)]
        return spread(canvas, parts, right, ink.heading if shown.hunks or shown.comments else None)

    def _hunk_header(self, canvas: Canvas, hunk: ReviewHunk, prompt: str) -> list[Segment]:
        ink, glyphs = canvas.ink, canvas.glyphs
        right: list[tuple[str, Style | None]] = []
        if len(hunk.prompts) > 1:
            right.append((f" +{len(hunk.prompts) - 1} earlier", ink.muted))
        if hunk.uncertain:
            right.append((f" {glyphs.warning} may be yours", ink.warning))
        if hunk.id in self.shown.waiting:
            right = [(f" {glyphs.failed} rejected when the turn ends", ink.error)]
        elif hunk.id in self.shown.rejecting:
            right = [(f" {glyphs.failed} rejecting{glyphs.ellipsis}", ink.error)]
        words = (f"{prompt} ", ink.info) if prompt else ("no prompt is recorded ", ink.muted)
        left = [(f"{glyphs.prompt} ", ink.info), words]
        return spread(canvas, left, [*right, (" ", None)], filler=(glyphs.horizontal, ink.faint))


@dataclass
class Ending(Block):
    """The lines below the last file, which say what is left to do."""

    lines: Sequence[Sequence[tuple[str, Style]]]
    key: None = None

    def rows(self, canvas: Canvas) -> list[Row]:
        gap = Row(list, target=END._replace(number=-1))
        return [gap, *(Row(partial(spread, canvas, line), target=END) for line in self.lines)]
