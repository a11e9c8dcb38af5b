"""What the demo's user decides in the review."""

from ..features.access import Access
from ..features.comments import reading, sending, writing
from ..features.comments.requests import AddComment, SendComments
from ..features.record.client import snapshot_of
from ..features.review.client import reviewer_of
from ..features.review.requests import Accept
from ..features.runs.requests import Caller, Send
from ..model.records import RunOptions, new_id


def accept(access: Access, *paths: str) -> None:
    """Accept these files, or everything."""
    access.settle()
    reviewer = reviewer_of(access)
    reviewer.refresh(snapshot_of(access, None))
    access.call(Accept(reviewer.folder, new_id(), reviewer.select(paths)))


def send_comment(access: Access, path: str, code: str, text: str) -> None:
    """Comment on the line that holds `code`. It goes with the open agent's next prompt."""
    line = (access.root / path).read_text().partition(code)[0].count("\n") + 1
    snapshot = snapshot_of(access, None)
    comment = writing.new_comment(access, snapshot, path, line, line, text, None)
    access.call(AddComment(comment))
    session = access.session(access.find("@").session)
    placed = reading.placed(reading.placer_of(access, snapshot), [comment])
    prompt = sending.prompt_for(access, placed, session)
    send = Send(prompt, session.id, None, RunOptions(), Caller({}), may_wait=True)
    access.call(SendComments({comment.id: text}, send))
