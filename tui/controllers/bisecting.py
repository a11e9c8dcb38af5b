"""A bisect: its marks on the timeline, and its banner."""

import shlex
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from turntree.core.model.errors import RefusedError, TurntreeError
from turntree.core.model.events import Event
from turntree.core.model.records import Checkpoint, short
from turntree.core.model.reports import Progress
from turntree.core.text import one_line, plural

from ..jobs import off_thread
from ..look import glyphs, ink
from ..widgets.bars import Banner
from ..widgets.lines import BOLD, PLAIN, Line, Part
from .base import Controller
from .errands import run_errand

if TYPE_CHECKING:
    from turntree.core.model.scratch import Bisection, BisectRequest, Monitor, Trial

    from ..screens.main import MainScreen

NOTES_SHOWN = 3


class Bisecting(Controller):
    SCOPES = ("bisect",)

    def __init__(self, screen: "MainScreen", trouble: str) -> None:
        super().__init__(screen)
        self.banner = Banner()
        self.command = ""
        """The one that was last run, to offer again."""
        self._along = ""
        self._suggestion = trouble
        """Why the user is invited to bisect. The invitation takes no keys."""
        self._monitor: Monitor | None = None
        self._forget()

    def _forget(self) -> None:
        self.showing = False
        self._doing = ""
        self._testing: str | None = None
        self._trials: dict[str, Trial] = {}
        self._notes: list[str] = []
        self._found: Bisection | None = None
        self._refusal: TurntreeError | None = None

    @property
    def running(self) -> bool:
        return self._monitor is not None

    def start(self) -> None:
        self.screen.timeline.taggers.append(self._tag)
        self.screen.live.listeners.append(self._hear)
        self.banner.show(self._lines)

    async def likely_command(self) -> str:
        def guess() -> str:
            from turntree.core.api.scratch import likely_test_command

            return likely_test_command(self.project)

        return self.command or await off_thread(guess)

    async def begin(self) -> None:
        """From the marked checkpoint to the selected one, or else over the current branch."""
        from ..screens.forms import Field, Form

        timeline = self.screen.timeline
        good, bad = timeline.mark, timeline.selected if timeline.mark else None
        if good and bad and good.seq >= bad.seq:
            good, bad = (good, None) if good.id == bad.id else (bad, good)
        stretch = f"from {short(good.id)} to {short(bad.id) if bad else 'now'}" if good else ""

        def run(command: str, along: str) -> None:
            from turntree.core.model.scratch import BisectRequest

            self.command, self._along = command, along
            ends = good.id if good else None, bad.id if bad else None
            self.spawn(lambda: self._run(BisectRequest([command], *ends, along=_paths(along))))

        command = "A command that fails now, and once passed. It runs in a scratch copy."
        await self.app.push_screen(
            Form(
                f"Find the step that broke it, {stretch or 'on this branch'}",
                run,
                Field(command, await self.likely_command(), "Such as: npm test"),
                Field("Files to use as they are now (optional)", self._along, "Such as a new test"),
            )
        )

    async def _run(self, request: "BisectRequest") -> None:
        from turntree.core.api.scratch import bisect
        from turntree.core.model.scratch import Monitor

        def heard(handler: Callable[..., None]) -> Callable[..., None]:
            def post(*news: object) -> None:
                if not monitor.stop.is_set():
                    self.screen.call_later(partial(self._update, handler, *news))

            return post

        self._forget()
        self.showing, self._doing, self._suggestion = True, "making a scratch copy", ""
        monitor = self._monitor = Monitor(heard(self._progress), heard(self._notes.append))
        self._redraw()
        hearers = heard(self._trying), heard(self._tried)
        try:
            self._found = await run_errand(
                monitor, partial(bisect, self.project, request, monitor, *hearers)
            )
        except TurntreeError as error:
            self._refusal = error
        finally:
            self._monitor = None
        self.showing = bool(self._found or self._refusal)
        if self._found:
            self.screen.checkpoint.set_mark(None)
            self.screen.navigation.go_to(self.project.load(self._found.first_bad))
        self._redraw()

    def _update(self, handler: Callable[..., None], *news: object) -> None:
        handler(*news)
        self._redraw()

    def _progress(self, progress: Progress) -> None:
        self._doing = progress.words

    def _trying(self, checkpoint: Checkpoint, suspects: int) -> None:
        self._testing = checkpoint.id
        self._doing = f"testing {short(checkpoint.id)}, {plural(suspects, 'suspect')} left"

    def _tried(self, trial: "Trial") -> None:
        self._trials[trial.checkpoint] = trial

    def _hear(self, event: Event) -> None:
        if event.type == "restored" and not self.running:
            self._suggestion = ""
            self.action_dismiss()

    def _redraw(self) -> None:
        self.banner.show(self._lines)
        self.screen.timeline.redraw()
        self.screen.key_bar.redraw()

    def _tag(self, checkpoint: Checkpoint) -> Part | None:
        if not self.showing:
            return None
        style, glyph = ink(self.screen), glyphs(self.screen)
        if self._found and checkpoint.id == self._found.first_bad:
            return f"{glyph.failed} first bad", style.error + BOLD
        if trial := self._trials.get(checkpoint.id):
            return {
                "pass": (f"{glyph.ok} pass", style.added),
                "fail": (f"{glyph.failed} fail", style.error),
                "skip": ("? skip", style.warning),
            }[trial.verdict]
        testing = self.running and checkpoint.id == self._testing
        return (f"{glyph.running} testing", style.warning) if testing else None

    def _lines(self) -> Sequence[Line]:
        style, glyph = ink(self.screen), glyphs(self.screen)
        if not self.showing:
            key = self.app.keymap.key("explore.bisect")
            words = [(f" {glyph.warning} {self._suggestion} ", style.warning), ("Press ", PLAIN)]
            invitation = [*words, (key, style.key), (" to find the step that broke it.", PLAIN)]
            return [(invitation, ())] * bool(self._suggestion)
        notes: list[Line] = [
            ([(f"   {one_line(note)}", style.muted)], ()) for note in self._notes[-NOTES_SHOWN:]
        ]
        if self._found:
            return [*self._finding(self._found), *notes]
        if self._refusal:
            hint = self._refusal.hint or ""
            if "--" in hint:
                mark = self.app.keymap.key("checkpoint.mark")
                hint = f"Mark ({mark}) where it passed, or take a new test along."
            return [
                ([(f" {glyph.warning} {one_line(self._refusal.message)}", style.warning)], ()),
                (
                    [(f"   {one_line(hint)}", PLAIN)],
                    self.key_hints("bisect", output="output", dismiss="dismiss"),
                ),
                *notes,
            ]
        status = [(f" {glyph.running} Bisecting: ", style.warning), (f"{self._doing} ", PLAIN)]
        return [
            (
                [*status, (one_line(self.command), style.muted)],
                self.key_hints("bisect", dismiss="stop"),
            ),
            *notes,
        ]

    def _finding(self, found: "Bisection") -> list[Line]:
        style, key = ink(self.screen), self.app.keymap.key("bisect.revert")
        culprit = self.reader.find(Checkpoint, found.first_bad)
        label = one_line(culprit.label[:200]) if culprit else ""
        verdict = [
            (f" {glyphs(self.screen).failed} ", style.error),
            (f"It first fails at {short(found.first_bad)}: {label}", BOLD),
        ]
        offer = [(f"   {key}", style.key), (" reverts it, and keeps all that came later", PLAIN)]
        doubt = (
            f"   It may have begun in the {plural(len(found.skipped), 'skipped one')} before it."
        )
        return [
            (verdict, [(f" {plural(found.tested, 'run')} ", style.muted)]),
            *[([(doubt, style.warning)], ())] * bool(found.skipped),
            (offer, self.key_hints("bisect", output="output", dismiss="dismiss")),
        ]

    def why_not_revert(self) -> str | None:
        return None if self._found else "The bisect has found nothing."

    async def action_revert(self) -> None:
        assert self._found
        await self.screen.rework.preview("revert", self.project.load(self._found.first_bad))

    def why_not_output(self) -> str | None:
        return None if self._trials else "The command has not been run."

    async def action_output(self) -> None:
        from ..screens.forms import Printed

        selected = self.screen.timeline.selected
        usual = self._found.failure if self._found else list(self._trials.values())[-1]
        trial = self._trials.get(selected.id, usual) if selected and self._found else usual
        heading = f"At {short(trial.checkpoint)}: {trial.ending}"
        await self.app.push_screen(Printed(heading, trial.output))

    def action_dismiss(self) -> None:
        if self._monitor:
            self._monitor.stop.set()
        else:
            self._forget()
            self._redraw()


def _paths(typed: str) -> list[str]:
    try:
        return shlex.split(typed)
    except ValueError as error:
        raise RefusedError(f"The list of files cannot be read: {error}.") from error
