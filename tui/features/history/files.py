"""Browsing all the files of a checkpoint."""

from functools import partial
from pathlib import PurePosixPath

from turntree.core.api import Checkpoint, Project, browsing, files
from turntree.core.model.records import short
from turntree.core.text import legible_name, one_line

from ...base.app import app_of, background, ink
from ...base.threads import off_thread
from ...widgets.dialogs import Ask, Choice, Picker
from ...widgets.file_tree import FileTree, Item
from ...widgets.file_view import FileText, read_file
from ...widgets.full_screen import TwoPanes
from ...widgets.lines import BOLD, Parts
from ...widgets.pager import Pager
from ..viewer.editor import open_in_editor
from .screens import BlameScreen, FileHistoryScreen, GoTo

MAX_FOUND = 500


class FilesScreen(TwoPanes):
    SCOPES = ("files", "trace", "dialog", "move")

    def __init__(self, project: Project, go_to: GoTo, checkpoint: Checkpoint) -> None:
        """The browser opens at a file that the checkpoint changed."""
        self.files = FileTree()
        self.files.moved, self.files.rebuilt = self._show_item, self._fit_list
        self.view: Pager[FileText] = Pager()
        self.delegates = [self.view]
        super().__init__("files", self.files, self.view)
        self.project, self._go_to, self.checkpoint = project, go_to, checkpoint
        self._snapshot = checkpoint.snapshot or ""
        self._private = files.private_paths(project)

    def subject(self) -> Parts:
        label = one_line(self.checkpoint.label[:400])
        return [(f" {short(self.checkpoint.id)} ", ink(self).warning), (label, BOLD)]

    @background()
    async def on_mount(self) -> None:
        changes = await off_thread(browsing.written_files, self.project, self.checkpoint)
        self.files.changed = {
            path: change.status
            for change in changes
            for path in (*_above(change.path), change.path)
        }
        await self.reveal(changes[0].path if changes else None)

    async def reveal(self, path: str | None) -> None:
        for folder in _above(path or ""):
            await self._open(folder)
        self.files.rebuild(path)

    async def _open(self, folder: str) -> None:
        if folder not in self.files.listings:
            self.files.listings[folder] = await off_thread(
                files.list_folder, self.project, self._snapshot, folder
            )
        self.files.opened.add(folder)

    def on_resize(self) -> None:
        self._fit_list()

    def _fit_list(self) -> None:
        """Widen the list for long names, up to half of the screen."""
        self._list_frame.styles.min_width = min(self.files.widest() + 2, self.size.width // 2)

    def _show_item(self) -> None:
        item = self.files.item
        self.set_titles("Files", legible_name(item.path) if item else "")
        if item is None:
            self.view.show_message("")
        elif item.is_folder:
            self.view.show_message(f"{app_of(self).keymap.key('files.open')} opens or closes it.")
        else:
            hidden = f"Private, so hidden. {app_of(self).keymap.key('files.open')} shows it."
            self.view.load(lambda: hidden if self._is_private(item) else self._read(item))

    def _is_private(self, item: Item) -> bool:
        return item.entry.private or self._private.is_sensitive(item.path)

    def _read(self, item: Item) -> FileText | str:
        return read_file(files.contents(self.project), *item)

    async def on_line_list_chosen(self) -> None:
        with app_of(self).reporting():
            await self.action_open()

    @property
    def _item(self) -> Item:
        assert self.files.item is not None
        return self.files.item

    def needs_item(self) -> str | None:
        return None if self.files.item else "There are no files here."

    why_not_open = why_not_edit = why_not_copy_path = why_not_left = why_not_right = needs_item

    async def action_open(self) -> None:
        if self._item.is_folder and self._item.path in self.files.opened:
            self.action_left()
        else:
            await self.action_right()

    async def action_right(self) -> None:
        item = self._item
        if item.is_folder:
            await self._open(item.path)
            self.files.rebuild(item.path)
        else:
            if await off_thread(self._is_private, item):
                self.view.load(partial(self._read, item))
            self.set_focus(self.view)

    def action_left(self) -> None:
        path = self._item.path
        if self.is_reading:
            self.set_focus(self.files)
        elif path in self.files.opened:
            self.files.opened.remove(path)
            self.files.rebuild(path)
        elif "/" in path:
            self.files.rebuild(path.rpartition("/")[0])

    @property
    def _line(self) -> int | None:
        return self.view.target if self.is_reading and isinstance(self.view.target, int) else None

    async def action_edit(self) -> None:
        await open_in_editor(self.app, self.project, *self._item, self._line)

    def why_not_blame(self) -> str | None:
        return self.needs_item() or ("Choose a file." if self._item.is_folder else None)

    why_not_file_history = why_not_blame

    async def action_blame(self) -> None:
        blame = BlameScreen(self.project, self._go_to, self.checkpoint, self._item.path, self._line)
        await self.app.push_screen(blame)

    async def action_file_history(self) -> None:
        versions = FileHistoryScreen(self.project, self._go_to, self.checkpoint, self._item.path)
        await self.app.push_screen(versions)

    def action_copy_path(self) -> None:
        app_of(self).copy(self._item.path, "the path")

    async def action_go_to(self) -> None:

        await self.app.push_screen(Ask("Go to a file", self._find, "", "Words in its path"))

    @background("go to")
    async def _find(self, words: str) -> None:
        def matching() -> list[str]:
            entries = files.walk(self.project, self._snapshot)
            paths = (path for path, entry in entries if entry.blob)
            wanted = words.casefold().split()
            return sorted((p for p in paths if all(w in p.casefold() for w in wanted)), key=len)

        found = await off_thread(matching)
        if not found:
            app_of(self).tell(f"No file here matches '{words}'.", warning=True)
        elif len(found) == 1:
            await self.reveal(found[0])
        else:
            choices = [Choice(path, partial(self.reveal, path)) for path in found[:MAX_FOUND]]
            await self.app.push_screen(Picker(f"{len(choices):,} of {len(found):,} files", choices))


def _above(path: str) -> list[str]:
    """The folders that hold a path, from the root down."""
    return ["", *map(str, reversed(PurePosixPath(path).parents[:-1]))]
