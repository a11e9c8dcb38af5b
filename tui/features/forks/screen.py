"""The forks side by side: what each changed, what it cost, and how it does on a check."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from rich.cells import set_cell_size
from textual.containers import Horizontal, Vertical
from textual.content import Content

from turntree.core.api import forks
from turntree.core.model.events import Event
from turntree.core.model.records import short
from turntree.core.model.remarks import remarks
from turntree.core.model.reports import Extent, ShownDiff, Transfer
from turntree.core.model.scratch import ForkSummary, Monitor, Outcome
from turntree.core.text import cost, legible_name, one_line, plural

from ...base.app import app_of, glyphs, ink
from ...base.threads import off_thread
from ...widgets.bars import Banner
from ...widgets.diff.preface import Preface
from ...widgets.forms import CommandOutput, Field, Form
from ...widgets.full_screen import FullScreen
from ...widgets.keybar import KeyBar, key_hints
from ...widgets.lines import BOLD, PLAIN, Line, LineList, Part, Parts
from ..controller import Services
from ..revert.reading import name_of_part, narrowed, part_read
from ..revert.screen import TransferScreen
from ..runs.permission import show_request
from ..scratch.jobs import run_in_scratch, test_command
from ..viewer.diff import DiffPane

Checks = dict[tuple[str, str], Outcome]
"""Check results by folder and snapshot, so that a result is not shown once the files change."""

NewFork = Callable[[Callable[[], object]], Awaitable[None]]
"""Asks where to make a fork, makes it, and then calls its argument."""

MOST_DIFFS, DIFF_WIDTH, MOST_ROWS = 4, 46, 6
GATHER_SECONDS = 0.2


class ForkList(LineList):
    def __init__(self, owner: "ForksScreen") -> None:
        super().__init__()
        self._owner = owner
        self.moved = owner.show_diffs
        self.if_empty = f"Looking at the forks{glyphs(self).ellipsis}"

    def row(self, index: int, width: int) -> Sequence[Line]:
        owner, style, glyph = self._owner, ink(self), glyphs(self)
        each = owner.summaries[index]
        tick = glyph.ticked if owner.is_ticked(each) else glyph.unticked
        name = [(f"{tick} ", style.muted), (legible_name(each.name), BOLD)]
        added, removed = each.lines
        busy = each.state in ("running", "queued", "paused", "failed")
        doing = "waiting" if each.waiting else each.state if busy else None
        facts = [
            (f" {doing or plural(each.turns, 'turn'):>8}", style.warning if doing else style.muted),
            (f" {plural(len(each.files), 'file'):>8}", PLAIN),
            (f" {f'+{added}':>5}", style.added),
            (f" {f'-{removed}':<5}", style.removed),
            (f" {cost(each.cost_usd, each.cost_estimated):>8}", PLAIN),
        ]
        words, colour = self._check(each)
        place = [(f" {each.kind}".rstrip(), style.muted)]
        return [([*name, *place], [*facts, (f"  {set_cell_size(words, 11)}", colour)])]

    def _check(self, each: ForkSummary) -> Part:
        style, glyph = ink(self), glyphs(self)
        if each.directory == self._owner.checking:
            return f"{glyph.running} checking", style.warning
        if (outcome := self._owner.outcome(each)) is None:
            return "unchecked", style.faint
        if outcome.status == 0:
            return f"{glyph.ok} pass", style.added
        return f"{glyph.failed} {outcome.ending}", style.error


class ForksScreen(FullScreen):
    SCOPES = ("forks", "dialog", "rework")
    DEFAULT_CSS = "ForksScreen #forks { height: 4; }"

    def __init__(self, services: Services, checks: Checks, new_fork: NewFork) -> None:
        self._services, self.project = services, services.project
        self._checks, self._new_fork = checks, new_fork
        self.summaries: Sequence[ForkSummary] = ()
        self.checking: str | None = None
        self._toggled: set[str] = set()
        self._stale = self._reading = False
        self._list = ForkList(self)
        self._list_frame = Vertical(self._list, id="forks", classes="pane")
        self._banner = Banner()
        self._diffs = [DiffPane(self.project) for _ in range(MOST_DIFFS)]
        self._frames = [Vertical(diff, classes="pane") for diff in self._diffs]
        super().__init__("forks", self._list_frame, Horizontal(*self._frames), self._banner)

    def subject(self) -> Parts:
        return [(" What each has done since they parted", ink(self).muted)]

    def _waiting(self) -> list[ForkSummary]:
        """The forks that are waiting, the selected one first."""
        waiting = [each for each in self.summaries if each.waiting]
        return sorted(waiting, key=lambda each: each is not self._selected)

    def _banner_lines(self) -> Sequence[Line]:
        if not (waiting := self._waiting()):
            return []
        who = f" {glyphs(self).warning} {legible_name(waiting[0].name)} waits for "
        words = [(who, ink(self).warning + BOLD), (one_line(waiting[0].waiting or ""), PLAIN)]
        return [(words, key_hints(self, "forks", answer="answer" if self._asking() else ""))]

    @property
    def delegates(self) -> Iterator[object]:
        yield from self._diffs[self._list.cursor - self._shown().start :][:1]

    def _being_read(self) -> tuple[ForkSummary, DiffPane]:
        """The fork whose diff has the focus, or else the selected one."""
        shown = self._shown()
        focused = (place for place in range(len(shown)) if self._diffs[place] is self.focused)
        place = next(focused, self._list.cursor - shown.start)
        return self.summaries[shown[place]], self._diffs[place]

    def on_viewport_moved(self) -> None:
        self.query_one(KeyBar).redraw()

    def on_mount(self) -> None:
        self.set_focus(self._list)
        self._services.signals.event.connect(self._on_event)
        self.reload()

    def on_unmount(self) -> None:
        self._services.signals.event.disconnect(self._on_event)

    def on_resize(self) -> None:
        self.show_diffs()

    def _on_event(self, _: Event) -> None:
        self.reload()

    def reload(self) -> None:
        self._stale = True
        if not self._reading:
            self._reading = True
            app_of(self).spawn(self, self._keep_reading)

    async def _keep_reading(self) -> None:
        try:
            while self._stale:
                self._stale = False
                found = await off_thread(forks.summaries, self.project)
                self.summaries = sorted(found, key=lambda each: (each.deleted, each.original))
                self._list_frame.styles.height = min(len(found), MOST_ROWS) + 2
                self._list.set_rows(len(found))
                self.show_diffs()
                await asyncio.sleep(GATHER_SECONDS * self._stale)
        finally:
            self._reading = False

    def _shown(self) -> range:
        """The indexes of the forks whose diffs fit on screen, including the selected one."""
        fitting = max(1, min(self.size.width // DIFF_WIDTH, MOST_DIFFS, len(self.summaries)))
        first = max(0, self._list.cursor - fitting + 1)
        return range(first, min(first + fitting, len(self.summaries)))

    def show_diffs(self) -> None:
        self._banner.show(self._banner_lines)
        shown = self._shown()
        for place, (frame, diff) in enumerate(zip(self._frames, self._diffs, strict=True)):
            frame.display = place < len(shown)
            if frame.display:
                each = self.summaries[shown[place]]
                pointer = f"{glyphs(self).folded} " * (shown[place] == self._list.cursor)
                frame.border_title = Content(pointer + legible_name(each.name))
                found = tuple(remarks(each.losses, each.git_events))
                diff.show(each.base, each.snapshot, preface=Preface(found) if found else None)

    @property
    def _selected(self) -> ForkSummary:
        return self.summaries[self._list.cursor]

    def is_ticked(self, each: ForkSummary) -> bool:
        is_fork = not (each.original or each.worktree)
        return is_fork != (each.directory in self._toggled) and not each.deleted

    def outcome(self, each: ForkSummary) -> Outcome | None:
        return self._checks.get((each.directory, each.snapshot))

    def why_not_tick(self) -> str | None:
        return None if self.summaries else "There is no fork to choose."

    def action_tick(self) -> None:
        self._toggled ^= {self._selected.directory}
        self._list.redraw()

    async def action_new(self) -> None:
        await self._new_fork(self.reload)

    def why_not_send(self) -> str | None:
        return None if any(map(self.is_ticked, self.summaries)) else "Tick a fork first."

    async def action_send(self) -> None:
        chosen = [each.directory for each in self.summaries if self.is_ticked(each)]

        def send(prompt: str, allowed: str) -> None:
            tools = re.findall(r"(?:[^\s,(]|\([^)]*\))+", allowed)
            for directory in chosen:
                work = partial(forks.send, self.project, directory, prompt, allow=tools)
                self._services.work.spawn(partial(off_thread, work))

        await self.app.push_screen(
            Form(
                f"Send a prompt to {plural(len(chosen), 'folder')}",
                send,
                Field("The prompt. Each continues its own conversation."),
                Field("Tools that need not ask (optional)", hint="Such as: Edit Write"),
            )
        )

    def _asking(self) -> str | None:
        return next((each.session for each in self._waiting() if each.state != "queued"), None)

    def why_not_answer(self) -> str | None:
        return None if self._asking() else "No fork is waiting for a permission."

    async def action_answer(self) -> None:
        session = await off_thread(self.project.session, self._asking() or "")
        await show_request(self._services, session)

    def why_not_check(self) -> str | None:
        return "A check is running." if self.checking else self.why_not_tick()

    async def action_check(self) -> None:
        def check(command: str) -> None:
            self._services.work.test_command = command
            app_of(self).spawn(self, partial(self._check, command))

        label = "A command, such as the tests. It runs in a scratch copy of each."
        field = Field(label, await test_command(self._services), "Such as: npm test")
        await self.app.push_screen(Form("Check every fork", check, field))

    async def _check(self, command: str) -> None:
        checks, monitor, notes = self._checks, Monitor(), dict[str, None]()
        monitor.note = notes.setdefault
        checks.clear()
        self._list_frame.border_title = Content(f"Check: {one_line(command)}")
        try:
            for each in self.summaries:
                self.checking = each.directory
                self._list.redraw()
                work = partial(forks.check, self.project, each, [command], monitor)
                if outcome := await run_in_scratch(monitor, work):
                    checks[each.directory, each.snapshot] = outcome
        finally:
            self.checking = None
            self._list.redraw()
        if notes:
            app_of(self).tell("\n".join(notes))

    def why_not_output(self) -> str | None:
        return self.why_not_tick() or (None if self.outcome(self._selected) else "Check it first.")

    async def action_output(self) -> None:
        if outcome := self.outcome(self._selected):
            heading = f"In {self._selected.name}: {outcome.ending}"
            await self.app.push_screen(CommandOutput(heading, outcome.output))

    def why_not_pick(self) -> str | None:
        if reason := self.why_not_tick():
            return reason
        fork = self._being_read()[0]
        if fork.original or fork.directory == str(self.project.root):
            return "Choose a fork other than this folder."
        return None if fork.files else "This fork has changed nothing."

    def footer_pick(self) -> str:
        return f"pick {name_of_part(self._being_read()[1])}".strip() if self.summaries else "pick"

    async def action_pick(self) -> None:
        fork, diff = self._being_read()
        part = await part_read(diff)
        final = await off_thread(forks.final_checkpoint, self.project, fork.directory)
        request = Transfer("pick", final.id, Extent.FORK)
        if part:
            request = narrowed(request, ShownDiff(*diff.snapshots, f"fork {fork.name}"), diff, part)
        await self._preview(request)

    def why_not_revert(self) -> str | None:
        if reason := self.why_not_tick():
            return reason
        fork = self._being_read()[0]
        if fork.directory != str(self.project.root):
            return f"These changes are in {legible_name(fork.name)}. Open turntree there to revert."
        return None if fork.files and fork.base else "Nothing has changed here since they parted."

    def footer_revert(self) -> str:
        if self.why_not_revert():
            return ""
        return f"revert {name_of_part(self._being_read()[1]) or 'all'}"

    async def action_revert(self) -> None:
        diff = self._being_read()[1]
        part = await part_read(diff)
        head = await off_thread(self.project.load, "@")
        shown = ShownDiff(*diff.snapshots, "the changes since the forks parted")
        request = Transfer("revert", head.id, Extent.RANGE, shown=shown)
        await self._preview(narrowed(request, shown, diff, part) if part else request)

    async def _preview(self, request: Transfer) -> None:
        self.action_close()
        await self.app.push_screen(TransferScreen(self._services, request))

    def why_not_open(self) -> str | None:
        return self.why_not_tick() or (None if self._selected.session else "It has no agent yet.")

    def action_open(self) -> None:
        selection = self._services.selection
        self.action_close()
        selection.show(selection.view._replace(session=self._selected.session))

    def on_line_list_chosen(self) -> None:
        if not self.why_not_open():
            self.action_open()

    def why_not_agent(self) -> str | None:
        if reason := self.why_not_open():
            return reason
        if self._selected.deleted:
            return "This worktree has been deleted. Fork its last checkpoint."
        busy = self._selected.state in ("running", "queued", "paused")
        return f"Session {short(self._selected.session or '')} is at work." if busy else None

    async def action_agent(self) -> None:
        fork, agents = self._selected, self._services.agents
        await agents.read()
        if agent := agents.find(fork.session):
            await agents.go_to(agent)
        else:
            arguments = forks.resume_arguments(self.project, fork.directory)
            agents.start(*arguments, folder=Path(fork.directory))
