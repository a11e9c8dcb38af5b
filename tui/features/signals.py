"""The typed messages that controllers and the main screen send one another."""

from collections.abc import Callable
from typing import Generic, ParamSpec

from turntree.core.api import Event, Project, Restoration
from turntree.core.api.browsing import Listing
from turntree.core.model.reports import OnProgress

Arguments = ParamSpec("Arguments")


class Signal(Generic[Arguments]):
    """A list of callbacks. Unlike a Textual message, it is handled before any queued key."""

    def __init__(self) -> None:
        self._handlers: list[Callable[Arguments, object]] = []
        self.connect, self.disconnect = self._handlers.append, self._handlers.remove

    def emit(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        for handler in self._handlers:
            handler(*args, **kwargs)


class Signals:
    def __init__(self) -> None:
        self.event = Signal[[Event]]()  # from the daemon, about this project
        self.any_event = Signal[[Event]]()  # about any project
        self.agents_changed = Signal[[]]()  # which are open, or what one is doing
        self.list_agents = Signal[[]]()
        self.visit_session = Signal[[str]]()  # show it, even if it is another project's
        self.refresh = Signal[[]]()  # something has changed, so read everything again
        self.selection_changed = Signal[[]]()  # the timeline's cursor, mark or rows
        self.rows_shown = Signal[[]]()
        self.session_shown = Signal[[str | None]]()
        self.confirmed = Signal[[Callable[[OnProgress], Restoration]]]()  # a previewed change
        self.confirmed_in_place = Signal[[Callable[[OnProgress], Restoration]]]()  # no cursor moves
        # The main screen handles the rest.
        self.redraw = Signal[[]]()  # the top bar, the panes' titles and the footer
        self.activity = Signal[[str]]()  # long work to name in the top bar
        self.unreviewed = Signal[[int | None]]()  # how many hunks, or None if that is unknown
        self.focus = Signal[[str]]()  # a pane's name, or "detail" for the one that is shown
        self.show_conversation = Signal[[bool]]()  # or else the diff
        self.show_output = Signal[[bool]]()
        self.back = Signal[[]]()
        self.open_project = Signal[[Project, Listing]]()
