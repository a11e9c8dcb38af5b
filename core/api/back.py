"""Finding the checkpoint that `back` restores."""

from itertools import islice

from ..db.prompts import prompts_leading_to, sessions_before
from ..model.errors import NotFoundError, RefusedError
from ..model.records import Checkpoint
from ..text import plural
from .access import Connected, access


def before_prompt(project: Connected, n: int = 1, session: str | None = None) -> Checkpoint:
    """The checkpoint from just before the nth last prompt that led to the present files.

    Restore it by id after a preview, since another prompt may have come meanwhile.
    """
    if n < 1:
        raise RefusedError(f"Cannot go back {n} prompts.", "1 is the last prompt.")
    here = access(project)
    head, folder = here.current(), here.folder
    sessions = None if session is None else sessions_before(here.reader, here.session(session).id)
    prompts = (
        each
        for each in (prompts_leading_to(here.reader, head) if head else ())
        if sessions is None or each.session in sessions
        # A worktree's branch starts from the main checkout, whose files it never had.
        if not (folder and folder.worktree) or each.folder == folder.id
    )
    found = list(islice(prompts, min(n, head.seq if head else 0)))
    if len(found) == n:
        return found[-1]
    where = "this folder" if session is None else "this session"
    hint = "`turntree log` lists the checkpoints, and `turntree restore` goes to any of them."
    if not found:
        raise NotFoundError(f"There is no prompt to go back to in {where}.", hint)
    raise NotFoundError(f"Only {plural(len(found), 'prompt')} led here in {where}, not {n}.", hint)
