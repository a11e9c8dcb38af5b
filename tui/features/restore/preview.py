"""The dialog that previews any change to the folder before it is made."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from textwrap import wrap
from typing import TypeVar

from msgspec.structs import replace
from textual.widget import Widget

from turntree.core.api import browsing
from turntree.core.api.restoring import Choices
from turntree.core.model.authors import GIT, OUTSIDE, TURNTREE
from turntree.core.model.errors import RefusedError, TurntreeError
from turntree.core.model.open_agents import switch_lines
from turntree.core.model.records import Session, Status, short
from turntree.core.model.reports import OnProgress, Restoration, Skipped
from turntree.core.text import legible_name, one_line, plural

from ...base.app import app_of, background, glyphs, ink
from ...widgets.bars import Caption
from ...widgets.dialogs import Dialog
from ...widgets.diff.guarded import GuardedList, GuardedTicks
from ...widgets.lines import BOLD, PLAIN, Line, Page, Part, joined, width_of
from ..controller import Services
from ..viewer.diff import DiffPane
from .effects import guarded_effects
from .git_choice import GitChoice

Plan = Callable[..., Restoration]
"""A function that previews or makes a change. Its keywords are `dry_run`, `force`, `progress`."""

Option = TypeVar("Option", bound=str)

AUTHORS = {OUTSIDE: "you", TURNTREE: "an earlier restore", GIT: "git"}


class PreviewScreen(Dialog):
    """The base of the dialogs that preview and confirm a change to the files."""

    SCOPES: tuple[str, ...] = ("restore", "dialog", "rework")
    DEFAULT_CLASSES = "large"

    def __init__(self, services: Services, heading: str, plan: Plan | None = None) -> None:
        """With no fixed `plan`, things can be ticked, and `plan_for` has to be overridden."""
        selectable = plan is None
        self.diff = DiffPane(services.project, selectable=selectable)
        self._caption = Caption(self._summary, id="summary")
        self._kept = Page(id="kept")
        super().__init__(heading, self._caption, self._kept, self.diff)
        self.services = services
        self.confirmed = services.signals.confirmed
        self._plan = plan
        self.preview: Restoration | None = None
        self.delegates = [self.diff]
        self.git = GitChoice(self, self._git_chosen, can_include=selectable)
        self._guarded_ticks = GuardedTicks() if selectable else None
        self.guarded = GuardedList((), None)
        self._checked: list[str] = []
        """The ticked guarded files that `preview.blocked` takes account of."""
        self._failure: TurntreeError | None = None
        self._confirmed_early = False

    @property
    def overriding(self) -> Iterator[object]:
        """git's keys, as `g` otherwise moves to the top of the diff."""
        is_loading = self.diff.selectable and not (self.preview or self._failure)
        if is_loading or self.git.is_offered or self.git.included:
            yield self.git

    def _git_chosen(self) -> None:
        if self.diff.selectable:
            self.load()
        self._redraw()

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

    async def _look(self, choices: Choices) -> Restoration:
        plan = _bind(self.plan_for(choices), dry_run=True)
        return await self.services.work.on_files("Looking", plan)

    async def _load(self) -> None:
        try:
            preview = await self._look(Choices(git=bool(self.git.included)))
        except TurntreeError as error:
            self._failure = error
            self.diff.show_message("")
        else:
            self.preview, self.git.git = preview, preview.git
            self._show(preview)
        paths = list(map(self._kept_line, self.preview.kept if self.preview else ()))
        self._kept.display = bool(paths)
        self._kept.styles.height = len(paths) + 1
        self._kept.show(paths)
        self._redraw()
        if self._confirmed_early and not self.why_not_confirm():
            self.action_confirm()
        self._confirmed_early = False

    def _show(self, preview: Restoration) -> None:
        self.guarded, self._checked = GuardedList(preview.guarded, self._guarded_ticks), []
        self.guarded.hint = f"{app_of(self).keymap.key('tick.tick_differing')} ticks them all"
        guarded, preface = self.guarded if preview.guarded else None, self.git.preface()
        if preview.changes or guarded or preface:
            old, new = (preview.before, preview.after) if preview.changes else (None, None)
            self.diff.show(old, new, notes=self._notes(preview), preface=preface, guarded=guarded)
        else:
            self.diff.show_message("No files will change.")
        self._check_ticked()

    @background("ticked")
    async def _check_ticked(self) -> None:
        """A ticked guarded file can block the change, as an open database does."""
        preview, ticked = self.preview, self.guarded.overwritten()
        if preview is None or ticked == self._checked:
            return
        found = await self._look(Choices(bool(self.git.included), tuple(ticked)))
        if self.preview is preview:
            self.preview = replace(preview, blocked=found.blocked, warnings=found.warnings)
            self._checked = ticked
            self._redraw()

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
            hint = self._wrapped((self._failure.hint or "", PLAIN))
            git = self.git.lines(self.app.size.width - 3) if self.git.included else ()
            return [*git, *self.options(), *cause, *hint]
        if preview is None:
            looking = f" Looking at the files{glyph.ellipsis}"
            return [*self.options(), ([(looking, style.muted)], ())]
        lines = list(self.git.lines(self.app.size.width - 3))
        lines += [([(f" {one_line(self.subject(preview))}", BOLD)], ()), *self.options()]
        lines += self._effect_lines(preview)
        if own := sum(OUTSIDE in change.authors for change in preview.changes):
            words = f"This takes back changes made outside the agent to {plural(own, 'file')}."
            lines += self._wrapped((f"{glyph.warning} {words}", style.warning))
        for warning in preview.warnings:
            if not (preview.git and warning == preview.git.moved):
                lines += self._wrapped((f"{glyph.warning} {warning}", style.warning))
        agents = preview.open_agents if self.diff.selection() is None else ()
        for switch, words in zip(agents, switch_lines(agents, done=False), strict=True):
            sign, colour = (
                (glyph.ok, style.info) if switch.follows else (glyph.warning, style.warning)
            )
            lines += self._wrapped((f"{sign} {words}", colour))
        if preview.blocked:
            way = f"{app_of(self).keymap.key('restore.force')} goes ahead anyway."
            if preview.pausable:
                way = f"{app_of(self).keymap.key('restore.pause')} pauses it first; {way}"
            lines += self._wrapped((f"{glyph.failed} {preview.blocked} {way}", style.error))
        return lines

    def subject(self, preview: Restoration) -> str:
        return preview.summary

    def _effect_lines(self, preview: Restoration) -> list[Line]:
        ticks = len(self.guarded.overwritten()), len(self.guarded.left_out())
        guarded = guarded_effects(preview.guarded, *ticks, ink(self))
        rows: list[list[Part]] = [[]]
        for effect in (*guarded, *self._effects(preview)):
            if width_of(joined(self, [*rows[-1], effect])) > self.app.size.width - 3:
                rows.append([])
            rows[-1].append(effect)
        return [([(" ", PLAIN), *joined(self, row)], ()) for row in rows]

    def _effects(self, preview: Restoration) -> list[Part]:
        style = ink(self)
        if self.diff.selection() is not None:
            return [
                ("restores only what is ticked", style.warning),
                ("the conversation stays", PLAIN),
            ]
        deleted = sum(change.status is Status.REMOVED for change in preview.changes)
        written = len(preview.changes) - deleted
        moves = preview.moves_conversation and not preview.changes_nothing
        return [
            (f"writes {plural(written, 'file')}" * bool(written), style.added),
            (f"deletes {plural(deleted, 'file')}" * bool(deleted), style.error),
            (f"keeps {len(preview.kept):,}" * bool(preview.kept), style.warning),
            ("moves the conversation" * moves, style.info),
            ("can be undone", style.muted),
        ]

    def on_diff_pane_selection_changed(self) -> None:
        self._check_ticked()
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

    def plan_for(self, choices: Choices) -> Plan:
        assert self._plan is not None
        return self._plan

    def why_not_yet(self) -> str | None:
        """The choice that the user has to make first, even to force the change."""
        if self.preview and self.git.included and self.diff.selection() is not None:
            key = app_of(self).keymap.key("git.leave")
            return (
                f"git goes back only with all of the files. Tick them, or press {key} to leave git."
            )
        return self.git.undecided() if self.preview else None

    def changes_nothing(self, preview: Restoration) -> bool:
        """Whether no file and nothing in git would change, with what is ticked now."""
        in_git = preview.git and preview.git.included and preview.git.changes
        return not (preview.changes or preview.conflicts or in_git or self.guarded.taken())

    def why_not_confirm(self) -> str | None:
        if self._failure:
            return self._failure.message
        return self.why_not_yet() or (self.preview.blocked if self.preview else None)

    def action_confirm(self) -> None:
        if self.preview is None:
            self._confirmed_early = True
        else:
            self._go_ahead(force=False)

    def why_not_revert(self) -> str:
        key = app_of(self).keymap.key
        untick = f" {key('tick.tick')} leaves out a hunk or a file." * self.diff.selectable
        return f"This is a preview, so none of it has happened yet.{untick}"

    why_not_pick = why_not_revert

    def footer_revert(self) -> str:
        return ""

    def action_revert(self) -> None:
        """Never available. It is offered so that its key says why."""

    action_pick = action_revert

    def why_not_pause(self) -> str | None:
        return None if self.preview and self.preview.pausable else "No agent is running here."

    @background()
    async def action_pause(self) -> None:
        for session in self.preview.pausable if self.preview else ():
            await self.services.work.pause(session)
        self.load()

    def why_not_force(self) -> str | None:
        blocked = self.preview and self.preview.blocked
        return self.why_not_yet() or (None if blocked else "Nothing is in the way.")

    def action_force(self) -> None:
        self._go_ahead(force=True)

    def _go_ahead(self, *, force: bool) -> None:
        assert self.preview is not None
        if self.diff.missed_ticks and (self.preview.changes or self.preview.guarded):
            self.diff.missed_ticks = False
            words = "Some keys came before the diff did. Check what is ticked, and confirm again."
            app_of(self).tell(words, warning=True)
            return
        parts, guarded = self.diff.selection(), self.guarded
        ticked = guarded.overwritten() if parts is None else guarded.taken()
        if parts is not None and not (any(parts) or ticked):
            raise RefusedError("Nothing is ticked.")
        chosen = bool(self.git.included), tuple(ticked), tuple(guarded.left_out())
        plan = self.plan_for(Choices(*chosen, parts, self.preview.before))
        self.action_close()
        self.confirmed.emit(_bind(plan, dry_run=False, force=force))


def _bind(plan: Plan, dry_run: bool, force: bool = False) -> Callable[[OnProgress], Restoration]:
    return lambda progress: plan(dry_run=dry_run, force=force, progress=progress)
