"""Comments, and what became of sending them."""

from typing import NamedTuple

from ..model.comments import StoredComment
from ..model.records import Dispatch, Run
from ..model.states import RunState
from ..model.waiting import WaitingPrompt
from ..text import legible_name
from .reader import Reader
from .rows import text
from .transaction import Transaction
from .waiting_prompts import model_answered


class Sending(NamedTuple):
    """With neither field, the comment is unsent."""

    waiting: WaitingPrompt | Run | None = None
    """The prompt that waits for an open agent, or the run that is queued."""
    run: Run | None = None
    """The run in which the model got it."""

    @property
    def unsent(self) -> bool:
        return not (self.waiting or self.run)


def comments_in(reader: Reader, folder: str | None) -> list[StoredComment]:
    return reader.where(StoredComment, "folder = ? ORDER BY rowid", folder)


def sending_of(reader: Reader, sent_in: str | None) -> Sending:
    """A run that failed, or was cancelled before the model answered, has sent nothing."""
    if sent_in is None:
        return Sending()
    prompt = reader.find(WaitingPrompt, sent_in)
    if prompt and prompt.run is None:
        return Sending(waiting=prompt)
    run = reader.find(Run, prompt.run if prompt else sent_in)
    if run is None or run.state is RunState.FAILED:
        return Sending()
    if run.state is RunState.PENDING:
        return Sending(waiting=run)
    stopped = run.state is RunState.CANCELLED and reader.find(Dispatch, run.id)
    return Sending() if stopped and not model_answered(reader, run.id) else Sending(run=run)


def paths_added_since(reader: Reader, folder: str, time: str, limit: int) -> list[str]:
    sql = """SELECT h.path FROM checkpoints c JOIN changes h ON h.checkpoint = c.id
             WHERE c.folder = ? AND c.created_at >= ? AND h.status = 'added'
             GROUP BY h.path ORDER BY max(c.seq) DESC LIMIT ?"""
    return [text(path) for (path,) in reader.rows(sql, folder, time, limit)]


def purge_comments(tx: Transaction, project: str, path: str) -> None:
    """Delete the comments on a path, and the text of the prompts that may quote it."""
    where = "folder IN (SELECT id FROM folders WHERE project = ?)"
    for comment in tx.where(StoredComment, where, project):
        if f"{comment.path}/".startswith(f"{path}/"):
            tx.delete(StoredComment, id=comment.id)
    quoting = "instr(text, ?) AND session IN (SELECT id FROM sessions WHERE project = ?)"
    for prompt in tx.where(WaitingPrompt, quoting, f". {legible_name(path)}", project):
        if prompt.run:
            tx.update(WaitingPrompt, prompt.id, text="")
        else:
            tx.delete(WaitingPrompt, id=prompt.id)
