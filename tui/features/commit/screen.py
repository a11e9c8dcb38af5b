"""The preview of a commit: choose what goes in, edit the messages, and commit."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from textwrap import wrap
from typing import NamedTuple

from rich.text import Text

from turntree.core.api import commit as committing
from turntree.core.model.errors import (
    CommitError,
    InseparableError,
    NothingToCommitError,
    TurntreeError,
)
from turntree.core.model.records import NO_AGENT
from turntree.core.model.review import Commits
from turntree.core.text import legible_name, one_line, plural, some

from ...base.app import app_of, background, glyphs, ink
from ...base.terminal import call_in_terminal
from ...base.threads import off_thread
from ...widgets.bars import Caption
from ...widgets.dialogs import Choice, Dialog, Picker
from ...widgets.forms import CommandOutput
from ...widgets.lines import PLAIN, Line, Part
from ...widgets.sessions import title_of
from ..controller import Services
from .listing import CommitList
from .messages import MessageBox, draft_keys

MOST_LINES_EACH = 4


class Choices(NamedTuple):
    session: str | None
    accepted: bool = True
    by_turn: bool = False
    with_mine: bool = False


class CommitScreen(Dialog):
    SCOPES = ("commit", "dialog")
    DEFAULT_CLASSES = "large"

    def __init__(
        self,
        services: Services,
        session: str | None = None,
        then: Callable[[Commits], object] = lambda _: None,
    ) -> None:
        """`then` is called once the commits are made."""
        self._options, self._notes = Caption(self._option_lines), Caption(self._note_lines)
        self._list = CommitList()
        super().__init__("Commit", self._options, self._list, self._notes)
        self._services, self._typed = services, services.work.commit_messages
        self._choices, self._then = Choices(session), then
        self._session_title = title_of(services.project.session(session)) if session else ""
        self._scope_is_settled = False
        """Until it is, a preview that finds nothing accepted goes on to all changes."""
        self._preview: Commits | None = None
        self._failure: TurntreeError | None = None
        self._confirmed_early = self._committing = False
        self._loaded = asyncio.Event()

    def on_mount(self) -> None:
        self._options.styles.margin = (0, 0, 1, 0)
        self._choose()

    def on_resize(self) -> None:
        self._redraw()

    def _choose(self, choices: Choices | None = None) -> None:
        if self._committing:
            return
        self._choices = choices or self._choices
        self._preview = self._failure = None
        self._confirmed_early = False
        self._loaded = asyncio.Event()
        self._redraw()
        self._load(self._loaded)

    @background("preview")
    async def _load(self, loaded: asyncio.Event) -> None:
        try:
            self._preview = await self._look()
        except TurntreeError as error:
            self._failure = error
        finally:
            loaded.set()
        if self._confirmed_early and not (self._scope_is_settled or self._choices.accepted):
            self._confirmed_early = False
            words = "Nothing is accepted. Check what would be committed, and confirm again."
            app_of(self).tell(words, warning=True)
        self._scope_is_settled = True
        self._show_commits()
        if self._confirmed_early and self._preview:
            self.action_confirm()
        self._confirmed_early = False

    async def _look(self) -> Commits:
        look = partial(committing.preview, self._services.project, **self._choices._asdict())
        try:
            return await self._services.work.on_files("Looking", lambda _: look())
        except NothingToCommitError:
            if self._scope_is_settled or not self._choices.accepted:
                raise
        self._choices = self._choices._replace(accepted=False)
        return await self._look()

    def _messages(self, preview: Commits) -> list[str]:
        keys = draft_keys(preview, self._choices.by_turn)
        drafts = zip(keys, preview.commits, strict=True)
        return [self._typed.get(key, commit.message) for key, commit in drafts]

    def _show_commits(self) -> None:
        preview = self._preview or Commits(commits=())
        self._list.show_commits(preview.commits, self._messages(preview))
        self._redraw()

    def _redraw(self) -> None:
        for caption in (self._options, self._notes):
            caption.styles.height = len(caption.words())
            caption.redraw()

    def _option_lines(self) -> Sequence[Line]:
        choices, one = self._choices, self._session_title or "one session"
        lines = [
            self._switch("accepted", "accepted changes", "all changes", not choices.accepted),
            self._switch("by_turn", "one commit", "one for each turn", choices.by_turn),
            self._switch("session", "all sessions", one, bool(choices.session)),
        ]
        if not self.why_not_with_mine():
            mine = "also mine, where they cannot be separated"
            lines.append(self._switch("with_mine", "only agents' lines", mine, choices.with_mine))
        return lines

    def _switch(self, action: str, off: str, on: str, is_on: bool) -> Line:
        style, key = ink(self), app_of(self).keymap.key(f"commit.{action}")
        sides = [(f" {off} ", not is_on), (f" {on} ", is_on)]
        shown = [(words, style.badge if chosen else style.muted) for words, chosen in sides]
        return [(f" {key} ", style.key), *shown], ()

    def _note_lines(self) -> Sequence[Line]:
        width, ellipsis = max(20, self.app.size.width - 5), glyphs(self).ellipsis
        return [
            ([(f" {row}", style)], ())
            for words, style in self._note_parts()
            for row in wrap(
                one_line(words),
                width,
                subsequent_indent="  ",
                max_lines=MOST_LINES_EACH,
                placeholder=ellipsis,
                break_on_hyphens=False,
            )
        ]

    def _note_parts(self) -> Iterator[Part]:
        style, glyph = ink(self), glyphs(self)
        if self._failure:
            yield f"{glyph.failed} {self._failure.message}", style.error
            yield self._way_out(self._failure), PLAIN
        elif self._committing or self._preview is None:
            doing = "Committing" if self._committing else "Looking at the files"
            yield f"{doing}{glyph.ellipsis}", style.muted
        else:
            for warning in self._preview.warnings:
                yield f"{glyph.warning} {warning}", style.warning
            if left := self._preview.uncommitted:
                yield f"Agents' changes stay uncommitted in {some(left)}.", PLAIN
            yield f"Makes {_described(self._preview)}. It can be undone.", style.muted

    def _way_out(self, failure: TurntreeError) -> str:
        key = app_of(self).keymap.key
        match failure:
            case InseparableError() if self._choices.with_mine:
                return "Commit the other changes first, or with these."
            case InseparableError():
                return f"{key('commit.with_mine')} commits your own lines there too."
            case CommitError():
                again = f"{key('commit.confirm')} tries again"
                return f"{key('commit.output')} shows the output, and {again}."
            case NothingToCommitError() if self._choices.accepted:
                return f"{key('commit.accepted')} switches to all changes."
        return failure.hint if failure.hint and "--" not in failure.hint else ""

    def action_accepted(self) -> None:
        self._scope_is_settled = True
        self._choose(self._choices._replace(accepted=not self._choices.accepted))

    def action_by_turn(self) -> None:
        self._choose(self._choices._replace(by_turn=not self._choices.by_turn))

    def why_not_with_mine(self) -> str | None:
        offered = self._choices.with_mine or isinstance(self._failure, InseparableError)
        return None if offered else "Your own changes can all be left out."

    def action_with_mine(self) -> None:
        self._choose(self._choices._replace(with_mine=not self._choices.with_mine))

    async def action_session(self) -> None:
        def choose(session: str | None, title: str) -> None:
            self._session_title = title
            self._choose(self._choices._replace(session=session))

        project = self._services.project
        choices = [
            Choice(title_of(each), partial(choose, each.id, title_of(each)), each.agent)
            for each in await off_thread(project.sessions)
            if each.root == str(project.root) and each.agent != NO_AGENT
        ]
        everything = Choice("All sessions", partial(choose, None, ""))
        await self.app.push_screen(Picker("Commit the changes of", [everything, *choices]))

    def why_not_edit(self) -> str | None:
        return self.why_not_confirm()

    async def action_edit(self) -> None:
        await self._loaded.wait()  # or a message typed ahead would be taken for keys
        if self._preview is None:
            return
        key = draft_keys(self._preview, self._choices.by_turn)[self._list.selected]

        def keep(message: str) -> None:
            self._typed[key] = message
            self._show_commits()

        text = self._messages(self._preview)[self._list.selected]
        await self.app.push_screen(MessageBox(text, keep))

    def why_not_output(self) -> str | None:
        return None if isinstance(self._failure, CommitError) else "No commit has failed."

    def action_output(self) -> None:
        assert isinstance(self._failure, CommitError)
        self.app.push_screen(CommandOutput(self._failure.message, self._failure.output))

    def why_not_confirm(self) -> str | None:
        if self._committing:
            return "git is still committing."
        return self._failure.message if self._failure and not self._preview else None

    def action_confirm(self) -> None:
        if self._preview is None:
            self._confirmed_early = True
        else:
            self._committing, self._failure = True, None
            self._redraw()
            self._commit(self._preview)

    def why_not_confirm_by_turn(self) -> str | None:
        return self.why_not_confirm() if self._choices.by_turn or self._committing else None

    def action_confirm_by_turn(self) -> None:
        if not self._choices.by_turn:
            self.action_by_turn()
        self.action_confirm()

    def action_close(self) -> None:
        if not self._committing:
            super().action_close()

    @background()
    async def _commit(self, preview: Commits) -> None:
        app, services = app_of(self), self._services

        def commit(show: Callable[[str], None]) -> Commits:
            return committing.commit(
                services.project,
                **self._choices._asdict(),
                messages=self._messages(preview),
                previewed=preview.previewed,
                on_output=lambda line: show(Text.from_ansi(line.rstrip("\r\n")).plain),
            )

        try:
            # Any hook or signing program may ask a question at the terminal.
            async with services.work.files_lock:
                made = await call_in_terminal(app, commit, "Committing...")
        except CommitError as error:
            self._committing, self._failure = False, error
            self._redraw()
            self.action_output()
            return
        except TurntreeError as error:
            self._committing = False
            app.report(error)
            self._choose()
            return
        finally:
            self._committing = False
        self._typed.clear()
        self.action_close()
        done = f"Made {_described(made)}. {app.keymap.key('history.undo')} undoes it."
        news = [warning for warning in made.warnings if warning not in preview.warnings]
        app.tell("\n".join([done, *news]), warning=bool(news))
        self._then(made)
        services.signals.refresh.emit()


def _described(commits: Commits) -> str:
    where = legible_name(commits.branch) if commits.branch else "a detached HEAD"
    return f"{plural(len(commits.commits), 'commit')} on {where}"
