"""The report of what a restore did, and resuming the agent from there."""

from collections.abc import Iterator, Sequence

from turntree.core.model.reports import Restoration
from turntree.core.text import one_line, plural

from ..look import glyphs, ink
from ..widgets.lines import BOLD, PLAIN, Line
from .base import Controller


class Report(Controller):
    """The banner after a restore."""

    SCOPES = ("restored",)
    showing = False
    done: Restoration | None = None

    def show(self, done: Restoration | None) -> None:
        self.done = done
        self._set_showing(done is not None)

    @property
    def resumption(self) -> "Resumption":
        return Resumption(self.screen)

    def owners(self) -> Iterator[object]:
        """While it shows, its keys come before the timeline's."""
        if self.showing and self.done:
            yield self
            if self.done.resume:
                yield self.resumption

    def _set_showing(self, showing: bool) -> None:
        self.showing = showing
        self.screen.banner.show(self._lines if showing else tuple)
        self.screen.key_bar.redraw()

    def _lines(self) -> Sequence[Line]:
        style, glyph, key = ink(self.screen), glyphs(self.screen), self.app.keymap.key
        if (done := self.done) is None:
            return []
        outcome = [plural(len(done.changes), "file") + " changed"]
        outcome += [f"{len(done.kept):,} kept"] * bool(done.kept)
        summary = [(f" {glyph.ok} ", style.added), (one_line(done.summary), BOLD)]
        lines: list[Line] = [(summary, [(f" {', '.join(outcome)} ", style.muted)])]
        lines += [([(f" {glyph.warning} {one_line(w)}", style.warning)], ()) for w in done.warnings]
        if done.prompt:
            prompt = [("   Next you said: ", style.muted), (one_line(done.prompt[:500]), PLAIN)]
            copy = self.key_hints("restored", copy_prompt="copy")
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


class Resumption(Controller):
    SCOPES = ("restored",)

    def why_not_resume(self) -> str | None:
        done = self.screen.history.report.done
        return None if done and done.resume else "Restore a conversation first."

    def action_resume(self) -> None:
        report = self.screen.history.report
        assert report.done and report.done.resume
        note = report.done.prompt and f"At this point you said:\n\n{report.done.prompt}\n"
        self.screen.navigation.following = True
        if self.run_turntree(*report.done.resume[1:], note=note).returncode == 0:
            report.show(None)
