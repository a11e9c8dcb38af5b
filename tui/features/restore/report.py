"""The banner that says what a restore, revert or pick did."""

from collections.abc import Iterator, Sequence
from textwrap import wrap
from typing import TYPE_CHECKING

from turntree.core.model.events import Event, RunStarted
from turntree.core.model.guarded import GuardedAction
from turntree.core.model.reports import Restoration
from turntree.core.text import one_line, plural

from ...base.app import glyphs, ink
from ...widgets.keybar import key_hints
from ...widgets.lines import BOLD, PLAIN, Line, Part
from ..controller import Controller, Services

if TYPE_CHECKING:
    from .resuming import Resuming

MOST_LINES_EACH = 3


class Report(Controller):
    showing = False
    done: Restoration | None = None

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.signals.agents_changed.connect(self._follow_agents)
        self.signals.event.connect(self._on_event)

    @property
    def _has_banner(self) -> bool:
        return self.showing and self.services.banner.words == self._lines

    def _follow_agents(self) -> None:
        if self._has_banner:
            self._set_showing(True)

    def _on_event(self, event: Event) -> None:
        """Once the user has prompted an open agent, the advice about it is out of date."""
        advised = {each.session for each in self.done.open_agents} if self.done else set()
        if isinstance(event, RunStarted) and event.session in advised and self._has_banner:
            self.show(None)

    @property
    def resuming(self) -> "Resuming":
        from .resuming import Resuming

        assert self.done is not None
        return Resuming(self.services, self.done)

    def show(self, done: Restoration | None) -> None:
        self.done = done
        self._set_showing(done is not None)

    def _set_showing(self, showing: bool) -> None:
        self.showing = showing
        self.services.banner.show(self._lines if showing else tuple)
        self.signals.redraw.emit()

    def _lines(self) -> Sequence[Line]:
        style, glyph, key = ink(self.app), glyphs(self.app), self.app.keymap.key
        if (done := self.done) is None:
            return []
        changed = len(done.changes) + sum(each.action.changes for each in done.guarded)
        in_git = bool(done.git and done.git.included and done.git.changes)
        what = [plural(changed, "file")] * bool(changed or not in_git) + ["git"] * in_git
        outcome = [f"{' and '.join(what)} changed"]
        outcome += [f"{len(done.kept):,} kept"] * bool(done.kept)
        lost = any(each.action is GuardedAction.LOST for each in done.guarded)
        sign = (f" {glyph.warning} ", style.warning) if lost else (f" {glyph.ok} ", style.added)
        summary = [sign, (one_line(done.summary), BOLD)]
        lines: list[Line] = [(summary, [(f" {', '.join(outcome)} ", style.muted)])]
        for lead, (words, colour) in self._details(done):
            rows = wrap(
                words,
                max(self.app.size.width - 4, 20),
                max_lines=MOST_LINES_EACH,
                placeholder=glyph.ellipsis,
                break_on_hyphens=False,
            )
            lines += [
                ([(f" {' ' if n else lead} {row}", colour)], ()) for n, row in enumerate(rows)
            ]
        if line := self.resuming.line_to_type:
            copy = key_hints(self.app, "restored", copy_line="copy")
            lines.append(([(f"     {one_line(line)}", BOLD)], copy))
        if done.prompt:
            prompt = [("   Next you said: ", style.muted), (one_line(done.prompt[:500]), PLAIN)]
            copy = key_hints(self.app, "restored", copy_prompt="copy")
            lines.append((prompt, copy))
        if step := self.resuming.step:
            words = f" {step.words}"
            lines.append(([(f"   {key('restored.resume')}", style.key), (words, PLAIN)], ()))
        return lines

    def _details(self, done: Restoration) -> Iterator[tuple[str, Part]]:
        """What happened to guarded files, git and open agents, and the warnings, with signs."""
        from .effects import guarded_outcome  # the diff's modules are slow to import

        style, glyph, git = ink(self.app), glyphs(self.app), done.git
        for action, words in guarded_outcome(done.guarded):
            if action is GuardedAction.LOST:
                yield glyph.failed, (words, style.error)
            elif action is GuardedAction.REBUILD:
                yield " ", (words, style.muted)
            elif action.changes:
                yield glyph.ok, (words, style.added)
            else:
                yield glyph.warning, (words, style.warning)
        if git and git.included:
            if git.changes:
                yield glyph.git, (one_line(f"Done in git: {'; '.join(git.changes)}"), style.keyword)
            if git.left:
                yield glyph.warning, (one_line(" ".join(git.left)), style.warning)
        elif git and (git.moved or git.changes):
            words = f"git was left as it is. {git.moved or ''}"
            yield glyph.git, (one_line(words), style.warning)
        for warning in done.warnings:
            if not (git and warning == git.moved):
                yield glyph.warning, (one_line(warning), style.warning)
        for needs_user, words in self.resuming.notes():
            sign, colour = (glyph.warning, style.warning) if needs_user else (glyph.ok, style.added)
            yield sign, (one_line(words), colour)

    def why_not_copy_prompt(self) -> str | None:
        return None if self.done and self.done.prompt else "No prompt came next."

    def action_copy_prompt(self) -> None:
        assert self.done and self.done.prompt
        self.app.copy(self.done.prompt, "the prompt")

    def action_dismiss(self) -> None:
        self._set_showing(False)
