"""The banner that says what a restore, revert or pick did."""

from collections.abc import Sequence

from turntree.core.model.reports import Restoration
from turntree.core.text import one_line, plural

from ...base.app import glyphs, ink
from ...widgets.keybar import key_hints
from ...widgets.lines import BOLD, PLAIN, Line
from ..controller import Controller


class Report(Controller):
    showing = False
    done: Restoration | None = None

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
        outcome = [plural(len(done.changes), "file") + " changed"]
        outcome += [f"{len(done.kept):,} kept"] * bool(done.kept)
        summary = [(f" {glyph.ok} ", style.added), (one_line(done.summary), BOLD)]
        lines: list[Line] = [(summary, [(f" {', '.join(outcome)} ", style.muted)])]
        lines += [([(f" {glyph.warning} {one_line(w)}", style.warning)], ()) for w in done.warnings]
        if done.prompt:
            prompt = [("   Next you said: ", style.muted), (one_line(done.prompt[:500]), PLAIN)]
            copy = key_hints(self.app, "restored", copy_prompt="copy")
            lines.append((prompt, copy))
        if done.resume:
            words = " resumes the agent from this moment"
            lines.append(([(f"   {key('restored.resume')}", style.key), (words, PLAIN)], ()))
        return lines

    def why_not_copy_prompt(self) -> str | None:
        return None if self.done and self.done.prompt else "No prompt came next."

    def action_copy_prompt(self) -> None:
        assert self.done and self.done.prompt
        self.app.copy(self.done.prompt, "the prompt")

    def action_dismiss(self) -> None:
        self._set_showing(False)
