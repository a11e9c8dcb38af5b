"""A snapshot's folders and files. A folder is read when it is opened."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from turntree.core.api.files import join
from turntree.core.model.files import Entry, EntryKind
from turntree.core.model.records import Status
from turntree.core.text import legible_name

from ..base.app import glyphs, ink
from .lines import BOLD, PLAIN, Line, LineList, Part, width_of


class Item(NamedTuple):
    path: str
    entry: Entry

    @property
    def is_folder(self) -> bool:
        return self.entry.kind is EntryKind.FOLDER


class FileTree(LineList):
    def __init__(self) -> None:
        super().__init__()
        self.listings: dict[str, dict[str, Entry]] = {}
        self.opened = {""}
        self.changed: Mapping[str, Status] = {}
        """What the checkpoint did to each path, and to the folders above it."""
        self.rebuilt: Callable[[], object] = lambda: None
        self._items: list[Item] = []

    @property
    def item(self) -> Item | None:
        return self._items[self.cursor] if self._items else None

    def widest(self) -> int:
        """The width that shows every row whole, with the cursor's margins and the scroll bar."""
        lines = (line for index in range(self.count) for line in self.row(index, 0))
        return max((width_of((*left, *right)) for left, right in lines), default=0) + 3

    def rebuild(self, select: str | None) -> None:
        self._items, self.if_empty = self._below(""), "No files."
        paths = [item.path for item in self._items]
        self.set_rows(len(paths), paths.index(select) if select in paths else 0)
        self.rebuilt()
        self.moved()

    def _below(self, folder: str) -> list[Item]:
        entries = self.listings.get(folder, {}) if folder in self.opened else {}
        items = (Item(join(folder, name), entry) for name, entry in entries.items())
        ordered = sorted(items, key=lambda item: (not item.is_folder, item.path.casefold()))
        return [each for item in ordered for each in (item, *self._below(item.path))]

    def row(self, index: int, width: int) -> Sequence[Line]:
        item, style, glyph = self._items[index], ink(self), glyphs(self)
        name = legible_name(item.path.rpartition("/")[2])
        left: list[Part] = [("  " * item.path.count("/"), PLAIN)]
        if item.is_folder:
            fold = glyph.unfolded if item.path in self.opened else glyph.folded
            left += [(f"{fold} ", style.faint), (f"{name}/", style.info + BOLD)]
        elif item.entry.kind is EntryKind.SYMLINK:
            left += [(f"  {name}", style.accent), (f" {glyph.arrow}", style.faint)]
        else:
            left += [(f"  {name}", PLAIN), ("*" if item.entry.mode & 0o100 else "", style.added)]
        right = [(" private" if item.entry.private else "", style.faint)]
        if status := self.changed.get(item.path):
            added = status is Status.ADDED
            mark = glyph.separator if item.is_folder else "A" if added else "M"
            right.append((f" {mark}", style.added if added else style.warning))
        return [(left, right)]
