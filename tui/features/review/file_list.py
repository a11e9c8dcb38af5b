"""The list of the review's files, each with what is left in it."""

from collections.abc import Sequence

from turntree.core.text import legible_name

from ...base.app import glyphs, ink
from ...widgets.lines import PLAIN, Line, LineList, width_of
from ...widgets.pager.spans import shorten
from .blocks import status_sign
from .state import ShownFile

SHORTEST_FOLDER = 6


class FileList(LineList):
    files: Sequence[ShownFile] = ()

    @property
    def path(self) -> str | None:
        return self.files[self.cursor].path if self.files else None

    def show(self, files: Sequence[ShownFile]) -> None:
        """Show the files, and keep the cursor on its own."""
        path, before, self.files = self.path, self.files, files
        if len(files) != len(before):
            self.set_rows(len(files))
        elif files != before:
            self._strips.clear()
            for index, (old, new) in enumerate(zip(before, files, strict=True)):
                if old != new:
                    self.refresh_line(index)
        self.select(path)

    def select(self, path: str | None) -> None:
        if path is not None and path != self.path:
            found = (index for index, shown in enumerate(self.files) if shown.path == path)
            self.place_cursor(next(found, self.cursor))

    def row(self, index: int, width: int) -> Sequence[Line]:
        style, glyph, shown = ink(self), glyphs(self), self.files[index]
        sign, colour = status_sign(shown, style, glyph)
        right = [
            (f" {glyph.bullet}" if shown.comments else "", style.keyword),
            (f" {len(shown.undecided):,}" if shown.undecided else "", style.muted),
        ]
        folder, _, name = legible_name(shown.path).rpartition("/")
        name = shorten(name, width - 2 - width_of(right), glyph.ellipsis)
        room = width - width_of([(f"{sign} {name} ", PLAIN), *right])
        fits = room >= min(len(folder), SHORTEST_FOLDER)
        folder = f" {shorten(folder, room, glyph.ellipsis, keep_end=True)}" if fits else ""
        quiet = not shown.hunks or bool(shown.file and shown.file.generated)
        own = style.muted if quiet else PLAIN
        return [([(f"{sign} ", colour), (name, own), (folder.rstrip(), style.faint)], right)]
