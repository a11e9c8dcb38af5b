"""The main screen. It holds the panes; the controllers give them their behaviour."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen

from turntree.core.api import Project
from turntree.core.db.listing import Listing

from ..controllers.bisecting import Bisecting
from ..controllers.checkpoint import SelectedCheckpoint
from ..controllers.detail import Detail
from ..controllers.driving import Driving
from ..controllers.exploring import Exploring
from ..controllers.history import History
from ..controllers.live import Live
from ..controllers.navigation import Navigation
from ..controllers.panes import PaneOrder, Panes
from ..controllers.past import Past
from ..controllers.rework import Rework
from ..controllers.runs import Runs
from ..controllers.sessions import Sessions
from ..controllers.sharing import Sharing
from ..controllers.upkeep import Upkeep
from ..look import app_of
from ..widgets.bars import Banner, Caption, TopBar
from ..widgets.keybar import KeyBar
from ..widgets.lines import LineList
from ..widgets.sessions import SessionList
from ..widgets.timeline import Timeline


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "#timeline"

    def __init__(self, project: Project, listing: Listing, trouble: str = "") -> None:
        super().__init__()
        # Textual would add these only after a first layout, and then lay out and paint again.
        self.add_class(*app_of(self).size_classes(), "-in-timeline", update=False)
        self.project = project
        self.navigation = Navigation(self, listing)
        self.sessions = Sessions(self)
        self.checkpoint = SelectedCheckpoint(self)
        self.detail = Detail(self)
        self.history = History(self)
        self.rework = Rework(self)
        self.past = Past(self)
        self.panes = Panes(self)
        self.live = Live(self)
        self.driving = Driving(self)
        self.exploring = Exploring(self)
        self.bisecting = Bisecting(self, trouble)
        self.top_bar = TopBar(project.root)
        self.session_list = SessionList(project.root, self.sessions.moved)
        self.timeline = Timeline(listing, self.navigation.moved)
        self.caption = Caption(self.detail.caption, id="caption")
        self.banner = Banner()
        self.key_bar = KeyBar()

    def compose(self) -> ComposeResult:
        yield self.top_bar
        with Container(id="panes"):
            with Vertical(id="lists"):
                yield Vertical(self.session_list, id="sessions-pane", classes="pane")
                yield Vertical(self.timeline, id="timeline-pane", classes="pane")
            with Vertical(id="detail"):
                yield Vertical(self.caption, id="diff-pane", classes="pane")
                yield Vertical(id="conversation-pane", classes="pane")
        yield from (self.driving.stream.pane, self.driving.stream.bar)
        yield self.bisecting.banner
        yield self.banner
        yield self.key_bar

    def delegates(self) -> Iterator[object]:
        """The controllers whose keys work now, in order of precedence."""
        if self.focused is self.session_list:
            yield from (self.sessions, self.panes, self.history)
        elif self.focused is self.timeline:
            yield from self.history.report.owners()
            yield from self.driving.first_owners()
            yield from [self.bisecting] * self.bisecting.showing
            yield from (self.history, self.rework, self.navigation, self.checkpoint)
            yield from (self.panes, self.detail)
            yield from self.detail.shown()
        else:
            yield from (self.panes, self.history, self.rework, self.checkpoint)
        yield self.driving
        yield self.past
        yield Sharing(self)
        yield Runs(self)
        yield Upkeep(self)
        yield self.exploring
        yield PaneOrder(self)

    def on_mount(self) -> None:
        self.set_focus(self.timeline)
        self.navigation.start()
        self.panes.start()
        self.bisecting.start()
        self.call_after_refresh(self._after_first_paint)

    async def _after_first_paint(self) -> None:
        self.sessions.reload()
        self.live.start()
        await self.detail.start()
        self.past.start()

    def on_resize(self) -> None:
        self.call_later(self.panes.retitle)

    def on_unmount(self) -> None:
        self.live.stop()
        self.driving.stream.stop()

    def on_line_list_chosen(self, _: LineList.Chosen) -> None:
        if self.focused is self.session_list:
            self.sessions.action_open()
        else:
            self.navigation.action_open()
