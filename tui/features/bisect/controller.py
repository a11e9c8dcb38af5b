"""Running a bisect, and showing it as marks on the timeline and in a banner."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from turntree.core.api import browsing
from turntree.core.model.errors import RefusedError, TurntreeError
from turntree.core.model.events import Event, Restored
from turntree.core.model.records import Checkpoint, short
from turntree.core.model.reports import Extent, Progress, Transfer
from turntree.core.text import one_line, plural

from ...base.app import background, glyphs, ink
from ...widgets.bars import Banner
from ...widgets.keybar import key_hints
from ...widgets.lines import BOLD, PLAIN, Line, Part
from ..controller import Controller, Services
from ..scratch.jobs import run_in_scratch, test_command

if TYPE_CHECKING:
    from turntree.core.model.scratch import Bisection, Monitor, Trial

NOTES_SHOWN = 3


class BisectController(Controller):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.banner = Banner()
        self.widgets = [self.banner]
        self._command = ""
        self._along = ""
        self._suggestion = services.failure
        """The known failure that the banner suggests bisecting. That banner captures no keys."""
        self._failing_files = self._current_files()
        self._monitor: Monitor | None = None
        self._forget()
        self.timeline.taggers.append(self._tag)
        self.signals.event.connect(self._on_event)
        self.signals.rows_shown.connect(self._drop_stale_suggestion)
        self.banner.show(self._lines)

    def _current_files(self) -> str | None:
        head = self.timeline.listing.head
        return head.snapshot if head else None

    def _drop_stale_suggestion(self) -> None:
        if self._suggestion and self._current_files() != self._failing_files:
            self._suggestion = ""
            self._redraw()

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

    def owners(self) -> Iterator[tuple[str, object]]:
        yield "explore", self
        if self.showing:
            yield "bisect", self

    def why_not_bisect(self) -> str | None:
        return "A bisect is running." if self.running else self.needs_head()

    async def action_bisect(self) -> None:
        """Bisect from the marked checkpoint to the selected one, or else the current branch."""
        from ...widgets.forms import Field, Form

        timeline = self.timeline
        good, bad = timeline.mark, timeline.selected if timeline.mark else None
        if good and bad and good.seq >= bad.seq:
            good, bad = (good, None) if good.id == bad.id else (bad, good)
        span = f"from {short(good.id)} to {short(bad.id) if bad else 'now'}" if good else ""

        def run(command: str, along: str) -> None:
            self._command = self.work.test_command = command
            self._along = along
            self._run(good.id if good else None, bad.id if bad else None)

        command = "A command that fails now, and once passed. It runs in a scratch copy."
        await self.app.push_screen(
            Form(
                f"Find the step that broke it, {span or 'on this branch'}",
                run,
                Field(command, await test_command(self.services), "Such as: npm test"),
                Field("Files to use as they are now (optional)", self._along, "Such as a new test"),
            )
        )

    @background()
    async def _run(self, good: str | None, bad: str | None) -> None:
        from turntree.core.api.scratch import bisect
        from turntree.core.model.scratch import BisectRequest, Monitor

        request = BisectRequest([self._command], good, bad, along=_paths(self._along))

        def on_ui(handler: Callable[..., None]) -> Callable[..., None]:
            def post(*arguments: object) -> None:
                if not monitor.stop.is_set():
                    self.work.call_later(partial(self._update, handler, *arguments))

            return post

        self._forget()
        self.showing, self._doing, self._suggestion = True, "making a scratch copy", ""
        monitor = self._monitor = Monitor(on_ui(self._progress), on_ui(self._notes.append))
        self._redraw()
        handlers = on_ui(self._trying), on_ui(self._tried)
        work = partial(bisect, self.project, request, monitor, *handlers)
        try:
            self._found = await run_in_scratch(monitor, work)
        except TurntreeError as error:
            self._refusal = error
        finally:
            self._monitor = None
        self.showing = bool(self._found or self._refusal)
        if self._found:
            self.selection.mark(None)
            self.selection.go_to(self.project.load(self._found.first_bad), changes=True)
        self._redraw()

    def _update(self, handler: Callable[..., None], *arguments: object) -> None:
        handler(*arguments)
        self._redraw()

    def _progress(self, progress: Progress) -> None:
        self._doing = progress.words

    def _trying(self, checkpoint: Checkpoint, suspects: int) -> None:
        self._testing = checkpoint.id
        self._doing = f"testing {short(checkpoint.id)}, {plural(suspects, 'suspect')} left"

    def _tried(self, trial: "Trial") -> None:
        self._trials[trial.checkpoint] = trial

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Restored) and not self.running:
            self.action_dismiss()

    def _redraw(self) -> None:
        self.banner.show(self._lines)
        self.timeline.redraw()
        self.signals.redraw.emit()

    def _tag(self, checkpoint: Checkpoint) -> Part | None:
        if not self.showing:
            return None
        style, glyph = ink(self.app), glyphs(self.app)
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
        style, glyph = ink(self.app), glyphs(self.app)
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
            cause = f" {glyph.warning} {one_line(self._refusal.message)}", style.warning
            keys = key_hints(self.app, "bisect", output="output", dismiss="dismiss")
            return [([cause], ()), ([(f"   {one_line(hint)}", PLAIN)], keys), *notes]
        status = [(f" {glyph.running} Bisecting: ", style.warning), (f"{self._doing} ", PLAIN)]
        status.append((one_line(self._command), style.muted))
        return [(status, key_hints(self.app, "bisect", dismiss="stop")), *notes]

    def _finding(self, found: "Bisection") -> list[Line]:
        style, key = ink(self.app), self.app.keymap.key("bisect.revert")
        culprit = browsing.find(self.project, Checkpoint, found.first_bad)
        label = one_line(culprit.label[:200]) if culprit else ""
        verdict = [
            (f" {glyphs(self.app).failed} ", style.error),
            (f"It first fails at {short(found.first_bad)}: {label}", BOLD),
        ]
        offer = [(f"   {key}", style.key), (" reverts it, and keeps all that came later", PLAIN)]
        skipped = plural(len(found.skipped), "skipped one")
        doubt = f"   It may have begun in the {skipped} before it."
        return [
            (verdict, [(f" {plural(found.tested, 'run')} ", style.muted)]),
            *[([(doubt, style.warning)], ())] * bool(found.skipped),
            (offer, key_hints(self.app, "bisect", output="output", dismiss="dismiss")),
        ]

    def why_not_revert(self) -> str | None:
        return None if self._found else "The bisect has found nothing."

    async def action_revert(self) -> None:
        from ..revert.screen import TransferScreen

        assert self._found
        request = Transfer("revert", self._found.first_bad, Extent.STEP)
        await self.app.push_screen(TransferScreen(self.services, request))

    def why_not_output(self) -> str | None:
        return None if self._trials else "The command has not been run."

    async def action_output(self) -> None:
        from ...widgets.forms import CommandOutput

        selected = self.timeline.selected
        usual = self._found.failure if self._found else list(self._trials.values())[-1]
        trial = self._trials.get(selected.id, usual) if selected and self._found else usual
        heading = f"At {short(trial.checkpoint)}: {trial.ending}"
        await self.app.push_screen(CommandOutput(heading, trial.output))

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
