"""The main screen. It builds the controllers, lays out their widgets and passes keys to them."""

from collections import defaultdict
from collections.abc import Iterator

from textual.app import ComposeResult
from textual.containers import Container, Vertical

from turntree.core.api import Project
from turntree.core.api.browsing import Listing

from ..base.actions import Scoped
from ..base.app import app_of
from ..features.controller import Services
from ..features.history.tracing import TracingController
from ..features.open_agents import OpenAgents
from ..features.revert.reverting import RevertController
from ..features.selection import Selection
from ..features.signals import Signals
from ..features.timeline.detail import DetailController
from ..features.timeline.live import LiveUpdates
from ..features.timeline.sessions import SessionsController
from ..features.work import Work
from ..widgets.bars import Banner, TopBar
from ..widgets.keybar import KeyBar
from .panes import PaneScreen
from .registry import CONTROLLERS, GLOBAL_SCOPES, PANE_SCOPES


class MainScreen(PaneScreen):
    AUTO_FOCUS = "#timeline"

    def __init__(self, project: Project, listing: Listing, failure: str = "") -> None:
        super().__init__()
        signals = Signals()
        selection = Selection(project, listing, signals)
        self.timeline, self.session_list = selection.timeline, selection.session_list
        self._top_bar, self._key_bar = TopBar(project.root), KeyBar()
        work = Work(self.timeline, project, signals)
        app = app_of(self)
        agents = OpenAgents(app, project, signals, work)
        services = Services(app, project, selection, signals, work, agents, Banner(), failure)
        self.services = services
        self.sessions = SessionsController(services)
        self.detail = DetailController(services)
        self.live = LiveUpdates(services)
        self.features = {name: controller(services) for name, controller in CONTROLLERS.items()}
        self._reverting = RevertController(services, self.detail)
        on_diff = TracingController(services, self.detail), self._reverting
        self._controllers = self.sessions, self.detail, self.live, *on_diff, *self.features.values()
        signals.selection_changed.connect(self.on_viewport_moved)
        signals.redraw.connect(self._redraw)
        signals.rows_shown.connect(self._redraw)
        signals.activity.connect(self._top_bar.show_activity)
        signals.unreviewed.connect(self._top_bar.show_unreviewed)
        signals.agents_changed.connect(lambda: self._top_bar.show_waiting(agents.waiting))
        signals.focus.connect(self.focus_pane)
        signals.show_conversation.connect(self.show_conversation)
        signals.show_output.connect(lambda shown: self.set_class(shown, "-streaming"))
        signals.back.connect(self.action_back)
        signals.open_project.connect(lambda *opened: self.app.switch_screen(MainScreen(*opened)))

    def compose(self) -> ComposeResult:
        yield self._top_bar
        with Container(id="panes"):
            with Vertical(id="lists"):
                yield Vertical(self.session_list, id="sessions-pane", classes="pane")
                yield Vertical(self.timeline, id="timeline-pane", classes="pane")
            yield Vertical(self.detail.diff_frame, self.detail.conversation_frame, id="detail")
        for controller in self._controllers:
            yield from controller.widgets
        yield from (self.services.banner, self._key_bar)

    @property
    def overriding(self) -> Iterator[object]:
        """Reverting comes first in the diff's footer, where a narrow one still has room for it."""
        if self.focused_pane == "diff":
            yield self._reverting

    def before_focus(self) -> None:
        self.detail.catch_up()

    def on_viewport_moved(self) -> None:
        """The footer names what would be reverted."""
        if not self._is_replaced:
            self._key_bar.show_change(self._reverting.footer_revert())

    @property
    def delegates(self) -> Iterator[object]:
        """The owners whose keys work now, in order of precedence."""
        owners = defaultdict[str, list[object]](list, panes=[self])
        for controller in self._controllers:
            for scope, owner in controller.owners():
                owners[scope].append(owner)
        pane = self.focused_pane or "detail"
        for scope in PANE_SCOPES.get(pane, PANE_SCOPES["detail"]).split():
            yield Scoped(scope, owners[scope])
        if pane == "timeline":
            yield self.detail.conversation if self.conversation_shown else self.detail.diff
        placed = " ".join(PANE_SCOPES.values()).split()
        for scope in dict.fromkeys((*GLOBAL_SCOPES.split(), *owners)):
            if scope not in placed:
                yield Scoped(scope, owners[scope])
        yield Scoped("app", [self])

    @property
    def _is_replaced(self) -> bool:
        """By another project's screen. Its jobs go on while its widgets are being removed."""
        return self not in self.app.screen_stack

    def _redraw(self) -> None:
        if self._is_replaced:
            return
        listing = self.timeline.listing
        self.set_class(not (listing or listing.head), "-empty")
        self.set_titles({"sessions": self.sessions.filters(), "timeline": self.timeline.filters()})
        self._top_bar.session, self._top_bar.health = listing.session, self.live.health
        self._top_bar.git = self.live.git
        self._top_bar.redraw()
        self._key_bar.redraw()

    def on_mount(self) -> None:
        self.set_focus(self.timeline)
        self.services.selection.start()
        self.call_after_refresh(self._after_first_paint)

    async def _after_first_paint(self) -> None:
        self.sessions.reload()
        self.live.start()
        await self.detail.mount_panes()
        for controller in self.features.values():
            controller.start()

    def on_resize(self) -> None:
        self.call_later(self._redraw)

    def on_unmount(self) -> None:
        for controller in self._controllers:
            controller.stop()

    def on_line_list_chosen(self) -> None:
        if self.focused is self.session_list:
            self.sessions.action_open()
        else:
            self.focus_pane("detail")
