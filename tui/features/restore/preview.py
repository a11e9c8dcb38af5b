"""The dialog that previews any change to the folder before it is made."""

from collections.abc import Callable, Mapping, Sequence
from textwrap import wrap
from typing import TypeVar

from textual.widget import Widget

from turntree.core.api import browsing
from turntree.core.model.authors import GIT, OUTSIDE, TURNTREE
from turntree.core.model.errors import RefusedError, TurntreeError
from turntree.core.model.records import Session, Status, short
from turntree.core.model.reports import OnProgress, Restoration, Skipped
from turntree.core.text import legible_name, one_line, plural

from ...base.app import app_of, background, glyphs, ink
from ...widgets.bars import Caption
from ...widgets.dialogs import Dialog
from ...widgets.lines import BOLD, PLAIN, Line, Page, Part, joined
from ..controller import Services
from ..viewer.diff import DiffPane

Plan = Callable[..., Restoration]
"""A function that previews or makes a change. Its keywords are `dry_run`, `force`, `progress`."""

Hunks = dict[str, list[int]]
Option = TypeVar("Option", bound=str)

AUTHORS = {OUTSIDE: "you", TURNTREE: "an earlier restore", GIT: "git"}


class PreviewScreen(Dialog):
    """The base of the dialogs that preview and confirm a change to the files."""

    SCOPES: tuple[str, ...] = ("restore", "dialog")
    DEFAULT_CLASSES = "large"

    def __init__(
        self, services: Services, heading: str, plan: Plan, *, selectable: bool = False
    ) -> None:
        self.diff = DiffPane(services.project, selectable=selectable)
        self._caption = Caption(self._summary, id="summary")
        self._kept = Page(id="kept")
        super().__init__(heading, self._caption, self._kept, self.diff)
        self.services = services
        self.plan = plan
        self.preview: Restoration | None = None
        self.delegates = [self.diff]
        self._failure: TurntreeError | None = None
        self._confirmed_early = False

    def on_mount(self) -> None:
        self.load()

    def first_focus(self) -> Widget | None:
        return next((w for w in self.focus_chain if w is not self._kept), None)

    def on_resize(self) -> None:
        self._redraw()

    def load(self) -> None:
        self.preview = self._failure = None
        self._redraw()
        app_of(self).spawn(self, self._load, "preview")

    async def _load(self) -> None:
        try:
            preview = await self.services.work.on_files("Looking", _bind(self.plan, dry_run=True))
        except TurntreeError as error:
            self._failure = error
            self.diff.show_message("")
        else:
            self.preview = preview
            if preview.changes:
                self.diff.show(preview.before, preview.after, notes=self._notes(preview))
            else:
                self.diff.show_message("No files will change.")
        paths = list(map(self._kept_line, self.preview.kept if self.preview else ()))
        self._kept.display = bool(paths)
        self._kept.styles.height = len(paths) + 1
        self._kept.show(paths)
        self._redraw()
        if self._confirmed_early and not self.why_not_confirm():
            self.action_confirm()
        self._confirmed_early = False

    def _redraw(self) -> None:
        self._caption.styles.height = len(self._summary())
        self._caption.redraw()

    def options(self) -> Sequence[Line]:
        return ()

    def option_row(self, scope: str, options: Mapping[Option, str], chosen: Option | None) -> Line:
        """A row of options with their keys. Each option's value is the name of its action."""
        style, key = ink(self), app_of(self).keymap.key
        parts: list[Part] = []
        for option, words in options.items():
            parts.append((f" {key(f'{scope}.{option}')} ", style.key))
            parts.append((f" {words} ", style.badge if option is chosen else style.muted))
            parts.append((" ", PLAIN))
        return parts, ()

    def _summary(self) -> Sequence[Line]:
        style, glyph, preview = ink(self), glyphs(self), self.preview
        if self._failure:
            cause = self._wrapped((f"{glyph.failed} {self._failure.message}", style.error))
            return [*self.options(), *cause, *self._wrapped((self._failure.hint or "", PLAIN))]
        if preview is None:
            looking = f" Looking at the files{glyph.ellipsis}"
            return [*self.options(), ([(looking, style.muted)], ())]
        lines: list[Line] = [([(f" {one_line(self.subject(preview))}", BOLD)], ()), *self.options()]
        lines.append(([(" ", PLAIN), *joined(self, self._effects(preview))], ()))
        if own := sum(OUTSIDE in change.authors for change in preview.changes):
            words = f"This takes back changes made outside the agent to {plural(own, 'file')}."
            lines += self._wrapped((f"{glyph.warning} {words}", style.warning))
        for warning in preview.warnings:
            lines += self._wrapped((f"{glyph.warning} {warning}", style.warning))
        if preview.blocked:
            way = f"{app_of(self).keymap.key('restore.force')} goes ahead anyway."
            if preview.pausable:
                way = f"{app_of(self).keymap.key('restore.pause')} pauses it first; {way}"
            lines += self._wrapped((f"{glyph.failed} {preview.blocked} {way}", style.error))
        return lines

    def subject(self, preview: Restoration) -> str:
        return preview.summary

    def _effects(self, preview: Restoration) -> list[Part]:
        style = ink(self)
        if self.diff.selection() is not None:
            return [
                ("restores only what is ticked", style.warning),
                ("the conversation stays", PLAIN),
            ]
        deleted = sum(change.status is Status.REMOVED for change in preview.changes)
        written = len(preview.changes) - deleted
        return [
            (f"writes {plural(written, 'file')}" * bool(written), style.added),
            (f"deletes {plural(deleted, 'file')}" * bool(deleted), style.error),
            (f"keeps {len(preview.kept):,}" * bool(preview.kept), style.warning),
            ("moves the conversation" * preview.moves_conversation, style.info),
            ("can be undone", style.muted),
        ]

    def on_diff_pane_selection_changed(self) -> None:
        self._redraw()

    def _wrapped(self, part: Part) -> list[Line]:
        rows = wrap(one_line(part[0]), max(20, self.app.size.width - 12), subsequent_indent="  ")
        return [([(f" {row}", part[1])], ()) for row in rows]

    def _notes(self, preview: Restoration) -> dict[str, str]:
        """A note for each path, naming the authors whose changes would be lost."""
        authors = {author for change in preview.changes for author in change.authors}
        names = {author: self._author(author) for author in authors}

        def whose(authors: Sequence[str]) -> str:
            return " and ".join(names[a] for a in sorted(authors, key=lambda a: a != OUTSIDE))

        return {c.path: f"changed by {whose(c.authors)}" for c in preview.changes if c.authors}

    def _kept_line(self, kept: Skipped) -> Line:
        path = [("keeps ", ink(self).warning), (legible_name(kept.path), PLAIN)]
        return [*path, (f"  {one_line(kept.reason)}", ink(self).muted)], ()

    def _author(self, author: str) -> str:
        if author in AUTHORS:
            return AUTHORS[author]
        session = browsing.find(self.services.project, Session, author)
        if session and author == self.services.selection.view.session:
            return one_line(session.agent)
        return f"{one_line(session.agent) if session else 'session'} {short(author)}"

    def plan_for_ticked(self, paths: list[str], hunks: Hunks, previewed: str | None) -> Plan:
        """The plan for only the ticked files and hunks. Override it if the diff is `selectable`."""
        raise NotImplementedError

    def why_not_confirm(self) -> str | None:
        if self._failure:
            return self._failure.message
        return self.preview.blocked if self.preview else None

    def action_confirm(self) -> None:
        if self.preview is None:
            self._confirmed_early = True
        else:
            self._go_ahead(force=False)

    def why_not_pause(self) -> str | None:
        return None if self.preview and self.preview.pausable else "No agent is running here."

    @background()
    async def action_pause(self) -> None:
        for session in self.preview.pausable if self.preview else ():
            await self.services.work.pause(session)
        self.load()

    def why_not_force(self) -> str | None:
        return None if self.preview and self.preview.blocked else "Nothing is in the way."

    def action_force(self) -> None:
        self._go_ahead(force=True)

    def _go_ahead(self, *, force: bool) -> None:
        if self.diff.missed_ticks and self.preview and self.preview.changes:
            self.diff.missed_ticks = False
            words = "Some keys came before the diff did. Check what is ticked, and confirm again."
            app_of(self).tell(words, warning=True)
            return
        plan = self.plan
        if self.preview and (ticked := self.diff.selection()):
            if not any(ticked):
                raise RefusedError("Nothing is ticked.")
            plan = self.plan_for_ticked(*ticked, self.preview.before)
        self.action_close()
        self.services.signals.confirmed.emit(_bind(plan, dry_run=False, force=force))


def _bind(plan: Plan, dry_run: bool, force: bool = False) -> Callable[[OnProgress], Restoration]:
    return lambda progress: plan(dry_run=dry_run, force=force, progress=progress)
