"""Requests that store comments, and send them."""

from ...model.comments import StoredComment
from ...model.waiting import Sent
from ...protocol.requests import Request
from ..runs.requests import Send


class AddComment(Request[None]):
    comment: StoredComment


class ChangeComments(Request[None]):
    texts: dict[str, str | None]
    """Each comment's new text, by id. None resolves it."""
    waiting: dict[str, str]
    """The new text of each waiting prompt that holds one of them. Empty if it has no others."""


class SendComments(Request[Sent]):
    texts: dict[str, str]
    """The comments that the prompt holds, by id."""
    send: Send
