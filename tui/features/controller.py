"""The base class of the features' controllers, and what each of them is given."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from textual.widget import Widget

from turntree.core.api import Checkpoint, Project

from ..base.app import BaseApp
from ..widgets.bars import Banner
from .open_agents import OpenAgents
from .selection import Selection
from .signals import Signals
from .work import Work


class Services(NamedTuple):
    app: BaseApp
    project: Project
    selection: Selection
    signals: Signals
    work: Work
    agents: OpenAgents
    banner: Banner
    """The banner above the footer, which shows the latest report."""
    failure: str
    """What was known to be broken when the app was opened, if anything."""

    @property
    def is_demo(self) -> bool:
        """Only the demo opens with a known failure."""
        return bool(self.failure)


class Controller:
    SCOPES: tuple[str, ...] = ()
    widgets: Sequence[Widget] = ()
    """Widgets to mount below the main screen's panes."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self.app, self.project, self.selection, self.signals, self.work, *_ = services
        self.timeline = self.job_owner = self.selection.timeline

    def owners(self) -> Iterator[tuple[str, object]]:
        """Each scope whose keys work now, and the object that has its actions."""
        return ((scope, self) for scope in self.SCOPES)

    def start(self) -> None:
        """Called once the main screen is drawn."""

    def stop(self) -> None:
        """Called as the main screen closes."""

    @property
    def selected(self) -> Checkpoint:
        """The selected checkpoint. Only for actions whose `why_not` is `needs_checkpoint`."""
        assert self.timeline.selected is not None
        return self.timeline.selected

    def needs_checkpoint(self) -> str | None:
        if self.timeline.selected:
            return None
        if self.timeline.selected_row:
            return "These changes came during a turn, and have no checkpoint of their own."
        return "No checkpoint is selected."

    def needs_files(self) -> str | None:
        if reason := self.needs_checkpoint():
            return reason
        return None if self.selected.snapshot else "Only the conversation is known here."

    def needs_history(self) -> str | None:
        listing = self.timeline.listing
        return None if listing or listing.head else "Nothing has been recorded yet."

    def needs_head(self) -> str | None:
        if self.timeline.listing.head:
            return None
        return self.needs_history() or "No checkpoint is current here until one is restored."

    async def ask(self, heading: str, then: Callable[[str], object], value: str, hint: str) -> None:
        from ..widgets.dialogs import Ask

        await self.app.push_screen(Ask(heading, then, value, hint))

    async def confirm(self, heading: str, question: str, then: Callable[[], object]) -> None:
        from ..widgets.dialogs import Confirm

        await self.app.push_screen(Confirm(heading, question, then))

    async def notice(self, heading: str, lines: Iterable[str]) -> None:
        from ..widgets.dialogs import Notice

        await self.app.push_screen(Notice(heading, "\n".join(lines)))

    def typed_path(self, typed: str) -> Path:
        """Resolve a typed path against the project's root, expanding `~`."""
        return Path(os.path.abspath(self.project.root / os.path.expanduser(typed)))
