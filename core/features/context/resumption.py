"""What a new run is told when it cannot continue the agent's own conversation."""

from ...db.reader import Reader
from ...db.runs import request_of, started_runs
from ...model.context import SessionContext
from ...model.records import Checkpoint
from .prompt import prompt_for
from .sessions import context_at, lineage_of, read_session


def resumption_prompt(reader: Reader, session_id: str, at: Checkpoint | None = None) -> str:
    """The work so far or, given `at`, that which led there. Empty if no run had started."""
    if at is not None:
        return prompt_for(context_at(reader, session_id, at))
    contexts = (read_session(reader, each).context for each in lineage_of(reader, session_id))
    return prompt_for(next((each for each in contexts if each.tasks), SessionContext()))


def original_request(reader: Reader, session_id: str) -> str:
    """The prompt that began the latest task. Empty if no run has started."""
    for session in lineage_of(reader, session_id):
        if runs := started_runs(reader, session):
            return request_of(reader, runs[-1])
    return ""
