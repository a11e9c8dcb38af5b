"""What the daemon tells its subscribers. An event about stored data follows its commit."""

from functools import reduce
from operator import or_
from typing import Any

from msgspec import Struct

from .states import RunState, SessionState


class Event(Struct, frozen=True, kw_only=True, tag_field="type"):
    """`type`, `id` and `text` read any event without knowing its class."""

    project: str | None = None
    session: str | None = None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def id(self) -> str | None:
        return getattr(self, "run", None) or getattr(self, "checkpoint", None)

    @property
    def text(self) -> str | None:
        return getattr(self, "state", None) or getattr(self, "cause", None)


class RunStarted(Event, frozen=True, tag="started"):
    run: str
    state: RunState = RunState.RUNNING


class RunStopped(Event, frozen=True, tag="stopped"):
    run: str
    state: RunState


class CheckpointTaken(Event, frozen=True, tag="checkpoint"):
    checkpoint: str


class SessionChanged(Event, frozen=True, tag="session"):
    """A session's state, name, activity or measurements changed. No `session` means several."""

    state: SessionState | None = None


class StartedWaiting(Event, frozen=True, tag="waiting"):
    """An agent has begun to wait for a permission or an answer."""

    cause: str


class ConversationGrew(Event, frozen=True, tag="conversation"):
    pass


class Restored(Event, frozen=True, tag="restored"):
    """turntree has changed a folder's files or its position."""


class TimelineChanged(Event, frozen=True, tag="changed"):
    """Checkpoints or branches were edited, removed or imported."""


class StoreChanged(Event, frozen=True, tag="stored"):
    """The store was packed, or could not be."""


class ProtectionChanged(Event, frozen=True, tag="protection"):
    """What is not protected has changed, in a folder whose health a client has asked for."""


class ReviewChanged(Event, frozen=True, tag="review"):
    """Changes were accepted, or a comment or a waiting rejection changed."""


class ContextStored(Event, frozen=True, tag="context"):
    pass


class Problem(Event, frozen=True, tag="problem"):
    cause: str


AnyEvent: Any = reduce(or_, Event.__subclasses__())
EVENT_TYPES = tuple(str(kind.__struct_config__.tag) for kind in Event.__subclasses__())
